"""Every figure of a run for one selection, each with the caption that says how to read it."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec

import pandas as pd
import plotly.graph_objects as go

from hyperviz.data.atlas import AXES
from hyperviz.data.cohort import MODALITY_NAMES
from hyperviz.figures import alignment, brain, disk, matrices, performance, person
from hyperviz.figures.style import stamped
from hyperviz.pages.exhibit import NO_COORDINATES, Exhibit
from hyperviz.pages.fusion import FusionExhibits
from hyperviz.pages.selection import Selection
from hyperviz.results.alignment import Alignment
from hyperviz.results.person import is_unlike
from hyperviz.results.summary import PROTOCOLS, WITHIN_SITES, describe_model, performance_table

STAGES: dict[str | None, str] = {
    None: "final",
    **{stage: MODALITY_NAMES.get(stage, stage) for stage in (*MODALITY_NAMES, "coupled")},
}
P = ParamSpec("P")
Method = Callable[Concatenate["Exhibits", P], Exhibit]


def _needs(has: Callable[["Exhibits"], bool], otherwise: str) -> Callable[[Method[P]], Method[P]]:
    def decorate(method: Method[P]) -> Method[P]:
        def guarded(self: "Exhibits", /, *args: P.args, **kwargs: P.kwargs) -> Exhibit:
            return method(self, *args, **kwargs) if has(self) else Exhibit(None, otherwise)

        return guarded

    return decorate


needs_insides = _needs(lambda e: e.person.has_insides, "Only a hyperbolic model has this to show.")
needs_communities = _needs(lambda e: e.person.has("communities"), "Only H2MSDA has communities.")
needs_connections = _needs(
    lambda e: e.person.has("connections"), "This model stores no connections for a person."
)
needs_a_score = _needs(lambda e: not is_unlike(e.person.prediction), "")
needs_alignment = _needs(
    lambda e: Alignment.is_in(e.results), "Site alignment needs two sites and a hyperbolic model."
)


class Exhibits(Selection):
    @property
    def fusion(self) -> FusionExhibits:
        return FusionExhibits(self.person)

    def _exhibit(
        self, figure: go.Figure, caption: str = "", table: pd.DataFrame | None = None
    ) -> Exhibit:
        return Exhibit(stamped(figure, self.results.caveat), caption, table)

    def cohort(self) -> Exhibit:
        roster = self.results.run.roster
        listed, used = len(roster.table), len(self.results.people)
        caption = f"{used} of {listed} listed scans were used." + (
            " The run's cohort.csv says why the rest were left out." if used < listed else ""
        )
        return self._exhibit(
            performance.cohort_figure(self.results.people, self.results.classes),
            caption,
            roster.by_site(),
        )

    def auc(self) -> Exhibit:
        results = self.results
        if results.metrics["auc"].isna().all():
            return Exhibit(
                None,
                "No fit scored both classes of one site, so there are predictions but no AUC.",
            )
        caption = (
            f"{PROTOCOLS[str(results.settings.protocol)]} An AUC of 0.5 is guessing, and 1 is "
            "perfect."
        )
        return self._exhibit(
            performance.auc_figure(results.metrics, results.settings.main_model),
            caption,
            results.metrics,
        )

    def performance(self) -> Exhibit:
        models = "; ".join(
            f"{name}: {describe_model(self.results.run, name)}"
            for name in self.results.settings.models
        )
        table = performance_table(self.results.metrics)
        return Exhibit(None, f"{models}. {WITHIN_SITES}", table if len(table) else None)

    def calibration(self) -> Exhibit:
        results = self.results
        if results.metrics.empty:
            return Exhibit(None)
        figure = performance.calibration_figure(
            results.run.predictions(), results.classes[1], results.settings.main_model
        )
        return self._exhibit(
            figure,
            "Points on the dotted line mean that the probabilities can be taken at face value.",
        )

    @needs_insides
    def people_disk(
        self,
        colouring: str = "label",
        zoom: bool = True,
        selection: bool = True,
        stage: str | None = None,
    ) -> Exhibit:
        stage = stage if stage in self.person.stages else None
        results, space = self.results, self.results.space(self.model, self.scan, stage)
        figure = disk.people_disk(
            space,
            colouring,
            results.classes,
            results.sites,
            self.scan if selection else None,
            zoom,
            self.named,
        )
        thinned = (~space.people["held_out"]).sum() >= disk.MOST_TRAINING_SCANS
        stars = (
            "A scan is called by its nearer prototype (star), which is its side of the dotted line."
            if self.person.has("communities")
            else (
                "Stars are the classes' means; the call comes from the model's head, not from them."
            )
        )
        caption = (
            f"The {STAGES[stage]} space of the {self.model} model that held out {self.part}. "
            f"{stars} The model learned from the open points; only filled points are a test. "
            f"Faithfulness: distances here correlate at {space.fidelity:.2f} with the model's own "
            "hyperbolic distances."
        )
        return self._exhibit(
            figure, caption + " Training scans are thinned out." * int(thinned), space.people
        )

    @needs_insides
    def regions_disk(self) -> Exhibit:
        points, grouped = self.person.own("region_disk"), self.person.has("communities")
        groups = self.results.communities() if grouped else self.results.areas
        caption = (
            "Regions that the model sees alike lie together. Faithfulness: "
            f"{self.person.own('region_fidelity'):.2f}."
        )
        table = groups.regions[["name"]].assign(x=points[:, 0], y=points[:, 1])
        return self._exhibit(
            disk.regions_disk(points, groups, self.communities)
            if grouped
            else disk.regions_disk(points, groups).update_traces(customdata=None),
            caption,
            table,
        )

    @needs_communities
    def glass_brain(self) -> Exhibit:
        communities = self.results.communities()
        if not communities.has_coordinates:
            return Exhibit(None, NO_COORDINATES)
        caption = (
            "A community is a group of regions with similar connections in the training scans. "
            "Each region is shown where most fits put it."
        )
        return self._exhibit(brain.glass_brain(communities, self.communities), caption)

    @needs_communities
    def brain_3d(self) -> Exhibit:
        communities = self.results.communities()
        return (
            self._exhibit(brain.brain_3d(communities, self.communities))
            if communities.has_coordinates
            else Exhibit(None)
        )

    @needs_communities
    def gradients(self) -> Exhibit:
        communities = self.results.communities()
        table = communities.regions[["name"]].join(
            pd.DataFrame(communities.gradients).rename(columns=lambda n: f"gradient {n + 1}")
        )
        return self._exhibit(
            brain.gradient_figure(communities, self.communities),
            "From the first fit's training scans.",
            table,
        )

    @needs_communities
    def region_table(self, search: str = "") -> Exhibit:
        communities = self.results.communities()
        table = communities.table()
        words = (table["Region"] + " " + table["Community"]).str.casefold()
        shown = words.str.contains(search.strip().casefold(), regex=False)
        if self.communities:
            shown &= table["Community"].isin([communities.names[n] for n in self.communities])
        return Exhibit(None, "" if shown.any() else "No region matches.", table[shown])

    @needs_communities
    def attention(self) -> Exhibit:
        attention = self.results.attention(self.model)
        stability = (
            f"Each gives the mean of {len(attention.fits)} fits, with communities matched, and how "
            "many moved it the same way (bold if all did)."
            if len(attention.fits) > 1
            else "This run has one fit, so it cannot tell which cells are stable."
        )
        caption = (
            "This is what the model weighs, not biology. Every cell starts at 1; training raised "
            f"green ones and lowered purple ones. {stability}"
        )
        return self._exhibit(
            matrices.attention_figure(attention, self.communities), caption, attention.table()
        )

    @needs_communities
    def selected_communities(self) -> Exhibit:
        communities = self.results.communities()
        if not self.communities:
            return Exhibit(
                None, "Click a cell of the matrix to see its two communities on the brain."
            )
        if not communities.has_coordinates:
            return Exhibit(None, NO_COORDINATES)
        return self._exhibit(
            brain.glass_brain(communities, self.communities, only_highlighted=True)
        )

    @needs_communities
    def community_graphs(self) -> Exhibit:
        classes, signed = self.results.classes, self.person.has("community_evidence")
        figure = matrices.community_graphs_figure(*self.person.community_graphs(), classes, signed)
        caption = "The means are over the training scans of the fit that held this person out."
        sides = f"Above 0 speaks for “{classes[1]}”, and below for “{classes[0]}”. "
        return self._exhibit(figure, sides * signed + caption)

    @needs_alignment
    def sites(self, method: str = "UMAP") -> Exhibit:
        caption = (
            f"With {self.part} held out. Ellipses hold about 80% of each site. Overlap alone is no "
            "success: a model that forgot everything would overlap too, so read the numbers."
        )
        return self._exhibit(
            alignment.alignment_figure(
                self.alignment, method, self.scan if self.named else None, self.named
            ),
            caption,
        )

    @needs_alignment
    def alignment_table(self) -> Exhibit:
        caption = (
            "A model's space holds only the scans that it trained on or scored. "
            "Site AUC is how well a scan's site can still be guessed. Label AUC is for the "
            "held-out scans of this one fit; for the input it comes from a linear model."
        )
        return Exhibit(None, caption, self.alignment.table())

    @needs_alignment
    def discrepancy(self) -> Exhibit:
        rows = [
            {
                "space": stage.title,
                "site": site,
                "other site": other,
                "discrepancy": stage.discrepancy[a, b],
            }
            for stage in self.alignment.stages
            for a, site in enumerate(self.alignment.sites)
            for b, other in enumerate(self.alignment.sites[:a])
        ]
        return self._exhibit(
            alignment.discrepancy_figure(self.alignment),
            "Maximum mean discrepancy beyond chance; darker is further apart.",
            pd.DataFrame(rows),
        )

    @needs_a_score
    def probability(self) -> Exhibit:
        figure = person.probability_figure(
            self.person.prediction["probability"], self.person.band, self.results.classes
        )
        return self._exhibit(figure, self.person.basis())

    @needs_a_score
    @needs_insides
    def similar(self) -> Exhibit:
        return Exhibit(
            None,
            "The nearest training scans in the model's space. They are alike in what the model "
            "weighs, so they are no second opinion.",
            self.person.similar(),
        )

    @needs_a_score
    @needs_connections
    def connections(self) -> Exhibit:
        table = self.person.connections()
        caption = (
            "Stronger or weaker than is typical. Thousands of connections each add a little, and "
            f"these explain the model, not the person. {self.person.amplitudes()}"
        )
        return self._exhibit(person.connections_figure(table, self.results.classes), caption, table)

    @needs_a_score
    @needs_connections
    def connections_on_brain(self) -> Exhibit:
        if not self.results.areas.has_coordinates:
            return Exhibit(None)
        centres, names = (
            self.results.run.regions[AXES].to_numpy(),
            [f"toward {name}" for name in self.results.classes],
        )
        toward = self.person.own("connection_effects") > 0
        return self._exhibit(
            brain.connections_on_brain(
                centres,
                self.person.own("connections"),
                toward,
                names,
                "Where those connections lie",
            )
        )
