"""One person's score, and the connections behind it."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from hyperviz.figures.style import CLASS_COLOURS, FAINT, HIDDEN_AXIS, INK, figure, text


def probability_figure(
    probability: float, band: tuple[float, float], classes: Sequence[str]
) -> go.Figure:
    """Mark a probability on a scale that shows the inconclusive band."""
    zones = zip(
        [0, *band],
        [*band, 1],
        [CLASS_COLOURS[0], FAINT, CLASS_COLOURS[1]],
        [text(classes[0]), "inconclusive", text(classes[1])],
        strict=True,
    )
    shapes = [
        {
            "type": "rect",
            "x0": start,
            "x1": end,
            "y0": 0,
            "y1": 1,
            "fillcolor": colour,
            "line": {"width": 0},
            "layer": "below",
            "label": {
                "text": name if end - start > 0.14 else "",
                "font": {"color": INK if colour == FAINT else "white"},
            },
        }
        for start, end, colour, name in zones
    ]
    marker = {
        "type": "scatter",
        "mode": "markers",
        "x": [probability],
        "y": [1.15],
        "cliponaxis": False,
        "hovertemplate": "%{x:.0%}<extra></extra>",
        "marker": {"symbol": "triangle-down", "size": 17, "color": INK},
    }
    return figure(
        [marker],
        f"Probability of {text(classes[1])}",
        shapes=shapes,
        xaxis={"range": [0, 1], "tickformat": ".0%", "showgrid": False, "fixedrange": True},
        yaxis=HIDDEN_AXIS | {"range": [0, 1.5], "fixedrange": True},
        margin={"l": 16, "r": 22},
    )


def connections_figure(
    connections: pd.DataFrame, classes: Sequence[str], most: int = 10
) -> go.Figure:
    """Show the connections that moved a score most, by the class that they moved it toward."""
    shown = connections.head(most)
    labels = [
        f"{text(a)} –<br>{text(b)} <i>({how})</i> " for a, b, how in shown.iloc[:, :3].to_numpy()
    ]
    effect = shown["effect on log-odds"]
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "x": own,
            "y": own.index,
            "name": f"toward {text(name)}",
            "marker": {"color": colour},
            "hovertemplate": "%{x:+.3f}",
        }
        for own, name, colour in zip(
            (effect[effect <= 0], effect[effect > 0]), classes, CLASS_COLOURS, strict=True
        )
    ]
    return figure(
        bars,
        "Connections that moved the score most",
        barmode="overlay",
        xaxis={
            "title": "Effect on the log-odds",
            "zeroline": True,
            "zerolinecolor": INK,
            "zerolinewidth": 1,
        },
        yaxis={
            "tickvals": shown.index.tolist(),
            "ticktext": labels,
            "autorange": "reversed",
            "tickfont": {"size": 10},
            "showgrid": False,
        },
        legend={
            "orientation": "h",
            "yref": "container",
            "y": 0,
            "yanchor": "bottom",
            "xref": "container",
            "x": 1,
            "xanchor": "right",
        },
    )
