"""One thing to show, wherever it is shown."""

from dataclasses import dataclass

import pandas as pd
import plotly.graph_objects as go
from markupsafe import Markup

NO_COORDINATES = (
    "This atlas has no coordinates, so the brain cannot be drawn. Give a region table with x, y "
    "and z as the `atlas` setting."
)


def html_table(table: pd.DataFrame) -> Markup:
    """Return a table whose cells are escaped."""
    return Markup(
        table.to_html(index=False, border=0, na_rep="", justify="left") if len(table) else ""
    )


@dataclass(frozen=True)
class Exhibit:
    """A figure with its numbers, a table alone, or only a caption that says why there is
    neither.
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
