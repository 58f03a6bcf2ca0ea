"""The dashboard's figures under ipywidgets, for JupyterLab."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets
import plotly.graph_objects as go
from markupsafe import Markup

from hyperviz.features.communities import find_communities
from hyperviz.figures.disk import COLOURINGS
from hyperviz.pages.exhibit import Exhibit
from hyperviz.pages.exhibits import STAGES, Exhibits
from hyperviz.pages.preview import CommunityPreview
from hyperviz.results.alignment import METHODS
from hyperviz.results.communities import CommunityMap
from hyperviz.results.results import Results

_STYLE = (
    "<style>.hyperviz p { line-height: 1.4; } .hyperviz td, .hyperviz th "
    "{ line-height: 1.6; padding-right: 14px; text-align: left; } "
    ".hyperviz li { line-height: 1.5; } .hyperviz .warning { background: #fff4d6; }</style>"
)


def _replace(box: widgets.Box, children: list[widgets.Widget]) -> None:
    old, box.children = box.children, children
    for widget in old:
        widget.close()


def _widgets(
    exhibit: Exhibit, on_click: Callable[[Any, int, Any], None] | None = None, height: int = 440
) -> list[widgets.Widget]:
    text = widgets.HTML(_STYLE + str(exhibit.text)).add_class("hyperviz")
    if exhibit.figure is None:
        return [text]
    plot = go.FigureWidget(exhibit.figure.update_layout(height=height))
    for trace in plot.data if on_click else ():
        trace.on_click(
            lambda trace, points, _: (
                points.point_inds and on_click and on_click(trace, points.point_inds[0], points)
            )
        )
    return [plot, text]


class _Explorer:
    def __init__(self, results: Results) -> None:
        self.exhibits, self._showing = Exhibits.first(results, named=True), False
        self.lists = {
            key: widgets.Dropdown(description=label)
            for key, (label, _) in self.exhibits.choices().items()
        }
        self.colouring = widgets.Dropdown(description="Colour by", options=COLOURINGS)
        stages = [(STAGES[name], name) for name in (None, *self.exhibits.person.stages)]
        self.stage = widgets.Dropdown(description="Stage", options=stages)
        self.method = widgets.Dropdown(description="Projection", options=METHODS)
        self.prevalence = widgets.BoundedFloatText(
            50,
            min=0.1,
            max=99.9,
            description="Prevalence %",
            style={"description_width": "initial"},
        )
        self.views = self.exhibits.views()
        self.tabs = widgets.Tab([widgets.VBox() for _ in self.views], titles=self.views)
        self.show()
        for key, control in self.lists.items():
            control.observe(partial(self._choose, key), "value")
        for control in self.colouring, self.stage, self.method, self.prevalence:
            control.observe(self.show, "value")
        self.tabs.observe(self.show, "selected_index")

    def _choose(self, key: str, change: Any) -> None:
        if not self._showing:
            self.select(**{key: change["new"]})

    def select(self, **changes: Any) -> None:
        self.exhibits = self.exhibits.select(**changes)
        self.show()

    def show(self, *_: object) -> None:
        self._showing = True
        for key, (_label, options) in self.exhibits.choices().items():
            self.lists[key].options = list(options.items())
            self.lists[key].value = getattr(self.exhibits, key)
        self._showing = False
        index = self.tabs.selected_index or 0
        _replace(self.tabs.children[index], self._view(self.views[index]))

    def _view(self, name: str) -> list[widgets.Widget]:
        e, of_person = self.exhibits, self.exhibits.for_person()

        def scan(trace: Any, point: int, _: Any) -> None:
            if trace.customdata is not None:
                self.select(scan=int(trace.customdata[point]))

        def community(trace: Any, point: int, _: Any) -> None:
            if trace.customdata is not None:
                self.select(communities=(int(trace.customdata[point]),))

        def cell(trace: Any, point: int, points: Any) -> None:
            self.select(communities=(int(points.ys[0]), int(points.xs[0])))

        def words(*sentences: str) -> list[widgets.Widget]:
            return _widgets(Exhibit(None, " ".join(sentences)))

        person = of_person.person
        views: dict[str, Callable[[], list[list[widgets.Widget]]]] = {
            "Overview": lambda: [
                [
                    widgets.HTML(_STYLE + str(Markup(e.results.verdict(e.model)))).add_class(
                        "hyperviz"
                    )
                ],
                *map(_widgets, [e.auc(), e.performance(), e.cohort()]),
            ],
            "Poincaré embeddings": lambda: [
                [widgets.Box([self.colouring, self.stage])],
                _widgets(e.people_disk(self.colouring.value, stage=self.stage.value), scan),
                _widgets(e.regions_disk(), community),
            ],
            "Community maps": lambda: [
                _widgets(e.glass_brain(), community),
                _widgets(e.brain_3d()),
                _widgets(e.gradients(), community),
                _widgets(e.region_table()),
            ],
            "Attention": lambda: [
                _widgets(e.attention(), cell),
                *map(_widgets, [e.selected_communities(), e.community_graphs()]),
            ],
            "Coupling and attention": lambda: [
                _widgets(show(own))
                for show in (e.fusion.coupling, e.fusion.attention)
                for own in (False, True)
            ],
            "Connections": lambda: [
                _widgets(show(method))
                for method in e.fusion.methods().values()
                for show in (e.fusion.connections, e.fusion.connection_table, e.fusion.regions)
            ],
            "Site alignment": lambda: [
                [widgets.Box([self.method])],
                _widgets(e.sites(self.method.value), scan),
                *map(_widgets, [e.alignment_table(), e.discrepancy()]),
            ],
            "Person": lambda: [
                words(f"{person.title} ({person.facts()}). {person.headline()}.", *person.flags()),
                _widgets(of_person.probability(), height=130),
                [widgets.Box([self.prevalence])],
                words(*person.trust(self.prevalence.value / 100)),
                *map(
                    _widgets,
                    [
                        of_person.connections(),
                        of_person.connections_on_brain(),
                        of_person.similar(),
                    ],
                ),
            ],
        }
        return [widget for group in views[name]() for widget in group]


def explorer(results: Results) -> widgets.Widget:
    """Return the dashboard's views as tabs under one selection."""
    parts = _Explorer(results)
    caveat = widgets.HTML(str(Markup("<b>{}</b>").format(results.caveat)))
    return widgets.VBox(
        [
            caveat,
            widgets.HBox(list(parts.lists.values()), layout={"flex_flow": "row wrap"}),
            parts.tabs,
        ]
    )


def community_controls(results: Results) -> widgets.Widget:
    """Return sliders for the number of gradients and communities, above what they give."""
    run, box = results.run, widgets.VBox()
    options = {"continuous_update": False, "style": {"description_width": "initial"}}
    gradients = widgets.IntSlider(2, 1, 10, description="Gradients", **options)
    count = widgets.IntSlider(7, 2, 15, description="Communities", **options)

    def show(*_: object) -> None:
        found = find_communities(run.connectivity["mean"], gradients.value, count.value)
        preview = CommunityPreview(CommunityMap.of(run.regions, [found]), results.caveat)
        _replace(box, [*_widgets(preview.glass_brain()), *_widgets(preview.gradients())])

    for slider in gradients, count:
        slider.observe(show, "value")
    show()
    return widgets.VBox([widgets.HBox([gradients, count]), box])
