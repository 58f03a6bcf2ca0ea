"""One thing to show, wherever it is shown."""

from dataclasses import dataclass

import pandas as pd
import plotly.graph_objects as go
from markupsafe import Markup

from hyperviz.evaluation.wording import caveat
from hyperviz.views.style import stamped
from hyperviz.views.tables import html_table


@dataclass(frozen=True)
class Card:
    """A plotly `figure` with its numbers, a `table` alone, or a `caption` that says why not.

    It shows itself as the last line of a notebook cell.

    >>> card = plot_auc(run)
    >>> card.figure.write_html("auc.html")
    >>> card.table.to_csv("auc.csv")
    """

    figure: go.Figure | None
    caption: str = ""
    table: pd.DataFrame | None = None

    @property
    def text(self) -> Markup:
        """The HTML that goes under the figure, or stands for it."""
        table = (
            html_table(self.table) if self.figure is None and self.table is not None else Markup()
        )
        return table + Markup('<p class="caption">{}</p>').format(self.caption)

    def _ipython_display_(self) -> None:
        from IPython.display import HTML, display

        if self.figure is not None:
            self.figure.show()
        display(HTML(str(self.text)))


def figure_card(
    figure: go.Figure, simulated: bool, caption: str = "", table: pd.DataFrame | None = None
) -> Card:
    """Return a card whose figure carries the research caveat."""
    return Card(stamped(figure, caveat(simulated)), caption, table)


def notice(message: object) -> Markup:
    return Markup('<p class="notice">{}</p>').format(message)
