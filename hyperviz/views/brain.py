"""Communities and connections on the brain, and on the gradients."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import plotly.graph_objects as go

from hyperviz.data.atlas import AXES
from hyperviz.figures.anatomy import VIEWS, cortex, glass_outline
from hyperviz.figures.style import (
    CLASS_COLOURS,
    HIDDEN_AXIS,
    MUTED,
    Trace,
    community_colour,
    figure,
    text,
    texts,
)
from hyperviz.results.communities import CommunityMap

# The three views share one pair of axes, so that they share a scale; each is moved this far.
_OFFSETS = {"x": (0, 0), "y": (165, 0), "z": (330, 28)}
_LEGEND_BELOW = {
    "orientation": "h",
    "yref": "container",
    "y": 0,
    "yanchor": "bottom",
    "x": 0,
    "font": {"size": 11},
}


_LEGEND_BESIDE = {"font": {"size": 11}, "y": 0.5}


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
    return points[:, VIEWS[view]]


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


def glass_brain(
    communities: CommunityMap, highlighted: Sequence[int] = (), only_highlighted: bool = False
) -> go.Figure:
    """Draw the regions' centres from the side, from behind and from above."""
    centres = communities.regions[AXES].to_numpy()
    traces = community_traces(communities, _in_views(partial(_seen, centres)), highlighted, size=7)
    if only_highlighted:
        traces = [traces[number] for number in dict.fromkeys(highlighted)]
    legend = _LEGEND_BELOW if only_highlighted else _LEGEND_BESIDE
    return _glass(traces, "Communities on the brain", legend)


def connections_on_brain(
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


def brain_3d(communities: CommunityMap, highlighted: Sequence[int] = ()) -> go.Figure:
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


def gradient_figure(communities: CommunityMap, highlighted: Sequence[int] = ()) -> go.Figure:
    """Draw the regions on their first two functional gradients."""
    gradients = communities.gradients
    one = gradients.shape[1] == 1
    points = np.column_stack(
        [gradients[:, 0], np.arange(len(gradients)) if one else gradients[:, 1]]
    )
    return figure(
        community_traces(communities, points, highlighted),
        "Regions on the functional gradients",
        xaxis={"title": "Gradient 1"},
        yaxis={"title": "Region" if one else "Gradient 2"},
        showlegend=False,
    )
