"""Single HTML files that work offline."""

from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from hyperviz.evaluation.wording import caveat
from hyperviz.views.cards import Card
from hyperviz.views.performance import forest_height
from hyperviz.views.style import CONFIG
from hyperviz.views.tables import html_table

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hyperviz.views"), autoescape=True, undefined=jinja2.StrictUndefined
)


def _plot(card: Card, height: int, static: bool = False) -> Markup:
    if card.figure is None:
        return Markup()
    config = CONFIG | {"staticPlot": static}
    return Markup(
        card.figure.to_html(
            config, include_plotlyjs=False, full_html=False, default_height=f"{height}px"
        )
    )


def render(template: str, simulated: bool, **values: Any) -> str:
    shared = {
        "caveat": caveat(simulated),
        "plotly": Markup(get_plotlyjs()),
        "plot": _plot,
        "table": html_table,
        "forest_height": forest_height,
    }
    return _TEMPLATES.get_template(template).render(**shared, **values)
