"""Regions and connections on the brain. Its outlines ship with nilearn: nothing is downloaded."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, cast

import numpy as np
import plotly.graph_objects as go

from hyperviz.data.atlas import AXES
from hyperviz.views.results import CommunityMap
from hyperviz.views.style import (
    CLASS_COLOURS,
    HIDDEN_AXIS,
    LEGEND_BELOW,
    MUTED,
    Trace,
    community_colour,
    figure,
    text,
    texts,
)

NO_COORDINATES = (
    "This atlas has no coordinates, so the brain cannot be drawn. Give a region table with x, y "
    "and z as the `atlas` setting."
)
# nilearn's name for each glass-brain view, and the two MNI axes that it shows.
_PROJECTIONS = {"x": (1, 2), "y": (0, 2), "z": (0, 1)}
# The three views share one pair of axes, so that they share a scale; each is moved this far.
_OFFSETS = {"x": (0, 0), "y": (165, 0), "z": (330, 28)}
_LEGEND_BELOW = LEGEND_BELOW | {"font": {"size": 11}}
_LEGEND_BESIDE = {"font": {"size": 11}, "y": 0.5}


@cache
def glass_outline(view: str) -> np.ndarray:
    """Return (n, 2) millimetre coordinates of the glass brain's lines, with NaN between lines."""
    from matplotlib.figure import Figure
    from nilearn.plotting.glass_brain import plot_brain_schematics

    axes = Figure().add_subplot()
    plot_brain_schematics(axes, view)
    lines = []
    for patch in axes.patches:
        path = (patch.get_transform() - axes.transData).transform_path(patch.get_path())
        for curve, _ in cast(Any, path).iter_bezier():
            lines.append(
                curve(np.linspace(0, 1, 5)[1:])
                if curve.degree
                else [[np.nan] * 2, *curve.control_points]
            )
    return np.concatenate(lines).astype(np.float32)


@cache
def cortex() -> Trace:
    """Return the fsaverage5 cortex as a faint mesh."""
    from nilearn.datasets import load_fsaverage

    left, right = load_fsaverage("fsaverage5")["pial"].parts.values()
    points = np.concatenate([left.coordinates, right.coordinates]).astype(np.float32)
    faces = np.concatenate([left.faces, right.faces + len(left.coordinates)]).astype(np.uint16)
    return {
        "type": "mesh3d",
        **dict(zip("xyz", points.T.copy(), strict=True)),
        **dict(zip("ijk", faces.T.copy(), strict=True)),
        "color": "#b8c0c8",
        "opacity": 0.12,
        "hoverinfo": "skip",
    }


def community_traces(
    communities: CommunityMap, points: np.ndarray, highlighted: Sequence[int], size: int = 9
) -> list[Trace]:
    """Return a trace per community of (regions, 2 or 3) points, or of several copies of them."""
    regions = communities.regions.iloc[np.arange(len(points)) % len(communities.regions)]
    traces = []
    for number, name in enumerate(communities.names):
        members = (regions["community"] == number).to_numpy()
        marker = {
            "size": size,
            "color": community_colour(number),
            "line": {"color": "white", "width": 0.5},
        }
        traces.append(
            {
                "type": "scatter3d" if points.shape[1] == 3 else "scatter",
                "mode": "markers",
                **dict(zip(AXES, points[members].T, strict=False)),
                "name": text(name),
                "marker": marker,
                "opacity": 0.12 if highlighted and number not in highlighted else 1,
                "customdata": [number] * members.sum(),
                "hovertext": texts(regions["name"][members]),
                "hoverinfo": "text",
            }
        )
    return traces


def _seen(points: np.ndarray, view: str) -> np.ndarray:
    return points[:, _PROJECTIONS[view]]


def _in_views(project: Callable[[str], np.ndarray]) -> np.ndarray:
    return np.concatenate(
        [project(view) + np.array(offset, np.float32) for view, offset in _OFFSETS.items()]
    )


def _glass(traces: list[Trace], title: str, legend: dict[str, Any]) -> go.Figure:
    x, y = _in_views(glass_outline).T
    outline = {
        "type": "scatter",
        "mode": "lines",
        "x": x,
        "y": y,
        "line": {"color": "#aab2ba", "width": 0.8},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    sides = [
        {
            "x": _OFFSETS[view][0] + shift,
            "y": 78,
            "text": side,
            "showarrow": False,
            "font": {"color": MUTED},
        }
        for view in "yz"
        for side, shift in (("L", -62), ("R", 62))
    ]
    return figure(
        [outline, *traces],
        title,
        xaxis=HIDDEN_AXIS,
        yaxis=HIDDEN_AXIS | {"scaleanchor": "x"},
        annotations=sides,
        legend=legend,
    )


def glass_brain_figure(
    communities: CommunityMap, highlighted: Sequence[int] = (), only_highlighted: bool = False
) -> go.Figure:
    """Draw the regions' centres from the side, from behind and from above."""
    centres = communities.regions[AXES].to_numpy()
    traces = community_traces(communities, _in_views(partial(_seen, centres)), highlighted, size=7)
    if only_highlighted:
        traces = [traces[number] for number in dict.fromkeys(highlighted)]
    legend = _LEGEND_BELOW if only_highlighted else _LEGEND_BESIDE
    return _glass(traces, "Communities on the brain", legend)


def connectome_figure(
    centres: np.ndarray,
    pairs: np.ndarray,
    toward_positive: np.ndarray,
    names: Sequence[str],
    title: str,
) -> go.Figure:
    """Draw (n, 2) pairs of regions as lines, in the colour of the class that each belongs with."""
    ends = np.concatenate([centres[pairs], np.full((len(pairs), 1, 3), np.nan)], axis=1)
    traces = []
    for positive, (name, colour) in enumerate(zip(names, CLASS_COLOURS, strict=True)):
        path = ends[toward_positive == positive].reshape(-1, 3)
        x, y = _in_views(partial(_seen, path)).T
        traces.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "x": x,
                "y": y,
                "name": text(name),
                "line": {"color": colour, "width": 1.5},
                "marker": {"size": 5},
                "hoverinfo": "skip",
            }
        )
    return _glass(traces, title, _LEGEND_BELOW)


def cortex_figure(communities: CommunityMap, highlighted: Sequence[int] = ()) -> go.Figure:
    """Draw the regions' centres inside a cortex that can be turned."""
    traces = community_traces(
        communities, communities.regions[AXES].to_numpy(), highlighted, size=4
    )
    scene = {f"{axis}axis": HIDDEN_AXIS for axis in AXES} | {
        "aspectmode": "data",
        "camera": {"eye": {"x": -1.5, "y": 0.5, "z": 0.4}},
    }
    return figure(
        [cortex(), *traces],
        "Drag to turn the brain",
        scene=scene,
        showlegend=False,
        uirevision="camera",
    )
