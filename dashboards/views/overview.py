"""Who is in the cohort, how well the models did, and whether they really differ."""

from collections.abc import Callable
from functools import lru_cache

import panel as pn
from cards import View, stretch
from markupsafe import Markup

from hyperviz.pages import comparison
from hyperviz.pages.exhibit import Exhibit
from hyperviz.pages.exhibits import Exhibits
from hyperviz.results.comparison import Comparison
from hyperviz.results.results import Results

_TABLE_HEIGHT = 215  # what a laptop's screen has left; a longer table scrolls within it


@lru_cache(maxsize=1)
def _compared(results: Results) -> Comparison:
    return Comparison.of(results.run)


_TABLES: dict[str, Callable[[Exhibits], Exhibit]] = {
    "Performance": Exhibits.performance,
    "All metrics": lambda e: comparison.performance(_compared(e.results)),
    "Differences": lambda e: comparison.paired(_compared(e.results)),
    "By site": lambda e: comparison.sites(_compared(e.results)),
    "By sex, age, motion": lambda e: comparison.subgroups(_compared(e.results)),
}


def layout(view: View) -> pn.Column:
    lead = view.text(lambda e: Markup(e.results.verdict(e.model)), "model")
    cohort = view.card(
        "cohort", Exhibits.cohort, height=140 + 14 * max(4, len(view.store.results.sites))
    )
    cohort.max_width = 330
    auc = view.card("auc", Exhibits.auc, height=290)
    auc.max_width = 600
    switch = pn.widgets.RadioButtonGroup(
        options=list(_TABLES),
        orientation="vertical",
        width=140,
        margin=(0, 6),
        stylesheets=[":host .bk-btn { font-size: 12px; padding: 3px 6px; }"],
    )
    table = view.card("performance", lambda e: _TABLES[switch.value](e), "", switch)
    table.styles = {"max-height": f"{_TABLE_HEIGHT}px", "overflow-y": "auto"}
    return stretch(pn.Column, stretch(pn.Row, lead, auc), stretch(pn.Row, switch, table, cohort))
