"""The pieces that views are built from.

Each redraws when its inputs change while it is on screen.
"""

import io
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import panel as pn
from markupsafe import Markup
from store import Store

from hyperviz.errors import InputError
from hyperviz.figures.style import CONFIG
from hyperviz.files import to_csv
from hyperviz.pages.exhibit import Exhibit
from hyperviz.pages.exhibits import Exhibits

Layout = TypeVar("Layout", pn.Row, pn.Column)
STYLE = """
p { margin: 0 0 5px; }
h2 { margin: 0 0 2px; font-size: 19px; }
h3 { margin: 8px 0 2px; font-size: 14px; }
.caption { color: #52606d; font-size: 12px; line-height: 1.3; margin: 2px 0 0; }
.lead { font-size: 16px; line-height: 1.35; }
.notice { background: #fff4d6; padding: 6px 10px; }
.verdict { list-style: none; padding: 0; margin: 0; font-size: 12.5px; line-height: 1.3; }
.verdict li { border-left: 3px solid #d9dee3; padding: 2px 6px; margin: 2px 0; }
.verdict .warning { border-color: #e69f00; background: #fff4d6; }
b, h2, h3 { font-weight: bold; }
table { border-collapse: collapse; font-size: 12px; width: 100%; }
th, td { text-align: left; padding: 2px 10px 2px 0; border-bottom: 1px solid #edf0f2; }
"""
_LINK = ":host .bk-btn, :host .bk-btn a { font-size: 11px; padding: 1px 4px; min-height: 0; }"


def html(content: Markup | None = None, **options: Any) -> pn.pane.HTML:
    options = {"sizing_mode": "stretch_width", "margin": (0, 6)} | options
    return pn.pane.HTML(str(content or ""), stylesheets=[STYLE], disable_math=True, **options)


def notice(message: object) -> Markup:
    return Markup('<p class="notice">{}</p>').format(message)


def stretch(layout: type[Layout], *items: Any, **options: Any) -> Layout:
    return layout(*items, sizing_mode="stretch_width", **options)


class View:
    """Collects a tab's pieces. A piece's `needs` name the parts of the selection that it shows."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._pieces: list[Callable[[], None]] = []

    def refresh(self, *_: object) -> None:
        with pn.io.hold():
            for piece in self._pieces:
                piece()

    def follow(
        self, draw: Callable[[Exhibits], None], needs: str = "", *controls: pn.widgets.Widget
    ) -> None:
        drawn: Hashable = None

        def piece() -> None:
            nonlocal drawn
            exhibits = self.store.exhibits
            inputs = (
                *(getattr(exhibits, name) for name in needs.split()),
                *(control.value for control in controls),
            )
            if inputs != drawn:
                drawn = inputs
                draw(exhibits)

        self._pieces.append(piece)
        for control in controls:
            control.param.watch(self.refresh, "value")

    def text(
        self, write: Callable[[Exhibits], Markup], needs: str = "", *controls: pn.widgets.Widget
    ) -> pn.pane.HTML:
        pane = html()

        def draw(exhibits: Exhibits) -> None:
            try:
                pane.object = str(write(exhibits))
            except InputError as error:
                pane.object = str(notice(error))

        self.follow(draw, needs, *controls)
        return pane

    def card(
        self,
        name: str,
        make: Callable[[Exhibits], Exhibit],
        needs: str = "",
        *controls: pn.widgets.Widget,
        height: int = 0,
        on_click: Callable[[dict[str, Any]], None] | None = None,
    ) -> pn.Column:
        """Show an exhibit, with a button for its numbers. A `height` of 0 is for a table alone."""
        config = CONFIG | {"toImageButtonOptions": {"format": "svg", "filename": name}}
        plot = pn.pane.Plotly(
            config=config,
            height=height,
            sizing_mode="stretch_width",
            margin=0,
            link_figure=False,
            viewport_update_policy="mouseup",
        )
        text, button = html(), self.download(name, make)

        def draw(exhibits: Exhibits) -> None:
            try:
                exhibit = make(exhibits)
                text.object = str(exhibit.text)
            except InputError as error:
                exhibit, text.object = Exhibit(None), str(notice(error))
            plot.param.update(
                visible=exhibit.figure is not None,
                **({} if exhibit.figure is None else {"object": exhibit.figure}),
            )
            button.visible = exhibit.table is not None

        def clicked(event: Any) -> None:
            if on_click and event.new and event.new["points"]:
                on_click(event.new["points"][0])

        self.follow(draw, needs, *controls)
        plot.param.watch(clicked, "click_data", onlychanged=False)
        return stretch(
            pn.Column,
            *[plot] * (height > 0),
            stretch(pn.Row, text, button),
            css_classes=[name],
            margin=(0, 4, 4, 0),
        )

    def download(self, name: str, make: Callable[[Exhibits], Exhibit]) -> pn.widgets.FileDownload:
        def content() -> io.BytesIO:
            table = make(self.store.exhibits).table
            assert table is not None, "the button is hidden without a table"
            return io.BytesIO(to_csv(table.assign(caveat=self.store.results.caveat)).encode())

        return pn.widgets.FileDownload(
            callback=content,
            filename=f"{name}.csv",
            label="CSV",
            width=44,
            height=22,
            margin=(0, 2),
            stylesheets=[_LINK],
        )

    def select_scan(self, point: dict[str, Any]) -> None:
        if "customdata" in point:
            self.store.select(scan=int(point["customdata"]))

    def select_community(self, point: dict[str, Any]) -> None:
        """A second click on the selected community clears it."""
        if "customdata" in point:
            chosen = (int(point["customdata"]),)
            self.store.select(
                communities=() if chosen == self.store.exhibits.communities else chosen
            )
