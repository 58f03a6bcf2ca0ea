"""Matrices between communities and between sites."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from hyperviz.figures.style import (
    DIVERGING,
    INK,
    SEQUENTIAL,
    TOWARD_CLASS,
    Trace,
    axis_id,
    figure,
    panel_title,
    panels,
    text,
    texts,
)
from hyperviz.results.communities import Attention


def _axes(
    names: Sequence[str], columns: Sequence[str], index: int = 0
) -> tuple[dict[str, Any], dict[str, Any]]:
    ticks = {
        "tickvals": list(range(len(names))),
        "showgrid": False,
        "showline": False,
        "constrain": "domain",
        "fixedrange": True,
    }
    rows = {
        "ticktext": [f"{name} " for name in texts(names)],
        "autorange": "reversed",
        "scaleanchor": f"x{axis_id(index)}",
    }
    return ticks | {"ticktext": texts(columns)}, ticks | rows


def _numbers(names: Sequence[str]) -> list[str]:
    return [str(number + 1) for number in range(len(names))]


def attention_figure(attention: Attention, selected: Sequence[int] = ()) -> go.Figure:
    """Show the mean attention, and in each cell how many fits moved it the same way."""
    fits, mean = len(attention.fits), attention.mean
    agreeing = np.round(attention.stability * fits).astype(int)

    def label(value: float, count: int) -> str:
        if fits == 1:
            return f"{value:.2f}"
        return (f"<b>{value:.2f}</b>" if count == fits else f"{value:.2f}") + f"<br>{count}/{fits}"

    labels = [list(map(label, *row)) for row in zip(mean, agreeing, strict=True)]
    names = texts(attention.names)
    cells = {
        "type": "heatmap",
        "z": mean.tolist(),
        "zmid": 1,
        "colorscale": DIVERGING,
        "xgap": 1,
        "ygap": 1,
        "text": labels,
        "texttemplate": "%{text}",
        "textfont": {"size": 10},
        "colorbar": {"thickness": 12, "len": 0.7},
        "hovertext": [[f"{a}<br>{b}" for b in names] for a in names],
        "hoverinfo": "text",
    }
    outline = [
        {
            "type": "rect",
            "x0": x - 0.5,
            "x1": x + 0.5,
            "y0": y - 0.5,
            "y1": y + 0.5,
            "line": {"color": INK, "width": 2.5},
        }
        for y, x in ([(selected[0], selected[-1])] if selected else [])
    ]
    xaxis, yaxis = _axes(attention.names, _numbers(attention.names))
    return figure(
        [cells], "Learned attention between communities", xaxis=xaxis, yaxis=yaxis, shapes=outline
    )


def side_by_side(
    matrices: dict[str, np.ndarray],
    rows: Sequence[str],
    columns: Sequence[str],
    title: str,
    colorscale: list[Any] = SEQUENTIAL,
    **scale: float,
) -> go.Figure:
    """Draw square matrices on one colour scale."""
    traces: list[Trace] = []
    layout: dict[str, Any] = {"annotations": []}
    for index, (domain, (name, matrix)) in enumerate(
        zip(panels(len(matrices), 0.05), matrices.items(), strict=True)
    ):
        number, (xaxis, yaxis) = axis_id(index), _axes(rows, columns, index)
        traces.append(
            {
                "type": "heatmap",
                "z": matrix.tolist(),
                "coloraxis": "coloraxis",
                "xaxis": f"x{number}",
                "yaxis": f"y{number}",
                "hovertemplate": "%{z:.3f}<extra></extra>",
            }
        )
        layout[f"xaxis{number}"] = xaxis | {"domain": domain, "anchor": f"y{number}"}
        layout[f"yaxis{number}"] = yaxis | {
            "anchor": f"x{number}",
            "showticklabels": index == 0,
            "constraintoward": "top",
        }
        layout["annotations"].append(panel_title(text(name), domain))
    return figure(
        traces,
        title,
        coloraxis={"colorscale": colorscale, "colorbar": {"thickness": 12}, **scale},
        margin={"t": 64},
        **layout,
    )


def community_graphs_figure(
    own: np.ndarray, means: np.ndarray, classes: Sequence[str], signed: bool
) -> go.Figure:
    """Show a person's communities beside each class's mean: `signed` evidence, or else links."""
    matrices = {"This person": own} | {
        f"Mean, {name}": mean for name, mean in zip(classes, means, strict=True)
    }
    numbers = _numbers(own.tolist())
    if signed:
        title = "Evidence between communities, after attention"
        return side_by_side(matrices, numbers, numbers, title, TOWARD_CLASS, cmid=0)
    # Self-loops would drown the links.
    between = {
        name: np.where(np.eye(len(own)), np.nan, matrix) for name, matrix in matrices.items()
    }
    return side_by_side(
        between, numbers, numbers, "Links between communities, after attention", cmin=0
    )
