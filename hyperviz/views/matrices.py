"""Matrices between regions, between communities and between sites."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from hyperviz.views.style import DIVERGING, SEQUENTIAL, figure, subplots, texts


def matrix_axes(
    rows: Sequence[str], columns: Sequence[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the x and y axes of a square matrix with these labels."""
    ticks = {
        "tickvals": list(range(len(rows))),
        "showgrid": False,
        "showline": False,
        "constrain": "domain",
        "fixedrange": True,
    }
    down = {"ticktext": [f"{name} " for name in texts(rows)], "autorange": "reversed"}
    return ticks | {"ticktext": texts(columns)}, ticks | down


def numbered(count: int) -> list[str]:
    return [str(number + 1) for number in range(count)]


def side_by_side(
    matrices: dict[str, np.ndarray],
    rows: Sequence[str],
    columns: Sequence[str],
    title: str,
    colorscale: list[Any] = SEQUENTIAL,
    **scale: float,
) -> go.Figure:
    """Draw square matrices on one colour scale."""
    cells = {
        "type": "heatmap",
        "coloraxis": "coloraxis",
        "hovertemplate": "%{z:.3f}<extra></extra>",
    }
    picture = subplots(
        {name: [cells | {"z": matrix.tolist()}] for name, matrix in matrices.items()},
        title,
        gap=0.05,
        coloraxis={"colorscale": colorscale, "colorbar": {"thickness": 12}, **scale},
        margin={"t": 64},
    )
    xaxis, yaxis = matrix_axes(rows, columns)
    picture.update_xaxes(xaxis).update_yaxes(yaxis, constraintoward="top")
    for axis in picture.select_yaxes():
        axis.update(scaleanchor=axis.anchor, showticklabels=axis.anchor == "x")
    return picture


def region_matrix(
    matrix: np.ndarray, names: Sequence[str], title: str, rows: str, columns: str
) -> go.Figure:
    """Draw a (regions, regions) matrix, on a scale that its extreme cells do not set."""
    low, high = np.nanpercentile(matrix, [1, 99]).tolist()
    reach = max(-low, high)
    scale: dict[str, Any] = {"colorscale": SEQUENTIAL, "zmin": low, "zmax": high}
    if low < 0:
        scale = {"colorscale": DIVERGING, "zmin": -reach, "zmax": reach}
    labels = [f"{number}. {name}" for number, name in enumerate(texts(names), start=1)]
    cells = {
        "type": "heatmap",
        "z": matrix.astype(np.float32),
        "x": labels,
        "y": labels,
        "colorbar": {"thickness": 12},
        "hovertemplate": "%{y}<br>%{x}<br>%{z:.3g}<extra></extra>",
    }
    ticks = range(0, len(names), max(1, len(names) // 6))
    axis = {
        "type": "category",
        "tickvals": list(ticks),
        "ticktext": [str(n + 1) for n in ticks],
        "showgrid": False,
        "constrain": "domain",
    }
    return figure(
        [cells | scale],
        title,
        xaxis=axis | {"title": columns},
        yaxis=axis | {"title": rows, "autorange": "reversed", "scaleanchor": "x"},
    )
