"""Sites before and after alignment."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from hyperviz.figures.matrices import side_by_side
from hyperviz.figures.style import (
    INK,
    Trace,
    axis_id,
    figure,
    identities,
    panel_title,
    panels,
    site_colour,
    text,
)
from hyperviz.results.alignment import Alignment

# The Mahalanobis radius within which 80% of a two-dimensional Gaussian lies.
_RADIUS = np.sqrt(-2 * np.log(1 - 0.8))


def ellipse(points: np.ndarray) -> np.ndarray:
    """Return the outline that would hold 80% of (n, 2) points, were they Gaussian."""
    values, vectors = np.linalg.eigh(np.cov(points.T))
    angles = np.linspace(0, 2 * np.pi, 49)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    outline: np.ndarray = (
        points.mean(axis=0) + _RADIUS * (circle * np.sqrt(values.clip(0))) @ vectors.T
    )
    return outline


def alignment_figure(
    alignment: Alignment, method: str, selected: int | None = None, named: bool = False
) -> go.Figure:
    """Draw each stage's UMAP or t-SNE picture by site."""
    traces: list[Trace] = []
    layout: dict[str, Any] = {"annotations": []}
    frame = {"showticklabels": False, "showgrid": False, "showline": True, "mirror": True}
    for index, (domain, stage) in enumerate(
        zip(panels(len(alignment.stages)), alignment.stages, strict=True)
    ):
        number, picture = axis_id(index), stage.pictures[method]
        shared = {
            "type": "scatter",
            "xaxis": f"x{number}",
            "yaxis": f"y{number}",
            "showlegend": False,
            "hoverinfo": "skip",
        }
        for site in alignment.sites:
            here, colour = (
                (stage.people["site"] == site).to_numpy(),
                site_colour(site, alignment.sites),
            )
            points, own = picture[here], shared | {"name": text(site), "legendgroup": site}
            dots = {
                "mode": "markers",
                "x": points[:, 0],
                "y": points[:, 1],
                "marker": {"color": colour, "size": 5, "opacity": 0.8},
            }
            hover = identities(stage.people[here], named)
            traces.append(own | dots | hover | {"showlegend": index == 0})
            if len(points) >= 3:
                x, y = ellipse(points).T
                traces.append(
                    own | {"mode": "lines", "x": x, "y": y, "line": {"color": colour, "width": 2}}
                )
        x, y = picture[stage.people.index == selected].T
        traces.append(
            shared
            | {
                "mode": "markers",
                "x": x,
                "y": y,
                "marker": {"symbol": "circle-open", "size": 14, "color": INK, "line": {"width": 2}},
            }
        )
        layout[f"xaxis{number}"] = frame | {"domain": domain, "anchor": f"y{number}"}
        layout[f"yaxis{number}"] = frame | {"anchor": f"x{number}"}
        layout["annotations"].append(panel_title(text(stage.title), domain))
    return figure(
        traces, f"Sites before and after alignment ({method})", margin={"t": 64}, **layout
    )


def discrepancy_figure(alignment: Alignment) -> go.Figure:
    matrices = {stage.title.split(" (")[0]: stage.discrepancy for stage in alignment.stages}
    return side_by_side(
        matrices, alignment.sites, alignment.sites, "Discrepancy between each pair of sites", cmin=0
    )
