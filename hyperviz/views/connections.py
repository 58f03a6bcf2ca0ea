"""The exhibits that only HKGF has: coupling, region attention and discriminative connections."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hyperviz.data.atlas import AXES
from hyperviz.data.cohort import MODALITY_NAMES
from hyperviz.evaluation.discriminative import FALSE_DISCOVERY_RATE
from hyperviz.figures import brain, regions
from hyperviz.figures.style import stamped
from hyperviz.pages.exhibit import NO_COORDINATES, Exhibit
from hyperviz.results.person import Person

TOP_CONNECTIONS = 15
METHODS = {
    "embedding": "Correlation of region embeddings",
    "attention": "Attention between regions",
}


@dataclass(frozen=True)
class FusionExhibits:
    person: Person

    def _matrix(
        self, name: str, of_person: bool, title: str, axes: tuple[str, str], caption: str
    ) -> Exhibit:
        results = self.person.results
        matrix = (
            self.person.own(name).astype(float)
            if of_person
            else results.held_out_mean(self.person.model, name)
        )
        if name == "region_attention":
            matrix = np.where(np.eye(len(matrix)), np.nan, matrix)
        if getattr(results.settings.recipe(self.person.model)[1], "readout", "") == "regional":
            caption += (
                " Most of the score does not pass through it, but comes straight from the "
                "connections."
            )
        names = results.region_names.tolist()
        title += ": this person" if of_person else ": mean of held-out scans"
        table = pd.DataFrame(matrix.round(5), columns=names).rename_axis("row").assign(region=names)
        return Exhibit(
            stamped(regions.region_matrix(matrix, names, title, *axes), results.caveat),
            caption,
            table,
        )

    def coupling(self, of_person: bool = False) -> Exhibit:
        if not self.person.has("coupling"):
            return Exhibit(
                None, "Only HKGF with two modalities, and coupling on, has a coupling graph."
            )
        first, *rest = (
            MODALITY_NAMES[stage] for stage in self.person.stages if stage in MODALITY_NAMES
        )
        axes = (
            (f"Region, in {first}", f"Region, in {rest[0]}")
            if len(rest) == 1
            else ("Region", "Region")
        )
        caption = (
            "How alike the model's embedding of one region is to that of another region in the "
            "other modality. This is the model's graph, not biology."
        )
        return self._matrix("coupling", of_person, "Coupling", axes, caption)

    def attention(self, of_person: bool = False) -> Exhibit:
        if not self.person.has("region_attention"):
            return Exhibit(None, "Only hkgf-gat has attention between regions.")
        caption = (
            "The last layer's attention, without each region's attention to itself. This is what "
            "the model weighs, not biology."
        )
        return self._matrix(
            "region_attention",
            of_person,
            "Attention",
            ("Attending region", "Region attended to"),
            caption,
        )

    def methods(self) -> dict[str, str]:
        """Return the ways in which this model's connections were tested, by title."""
        return {
            title: name
            for name, title in METHODS.items()
            if name == "embedding" or self.person.has("region_attention")
        }

    def _found(self, method: str) -> pd.DataFrame:
        results = self.person.results
        table = (
            results.discriminative()
            if self.person.has("region_embeddings")
            else pd.DataFrame(columns=["model", "method"])
        )
        return table[(table["model"] == self.person.model) & (table["method"] == method)]

    def connections(self, method: str = "embedding") -> Exhibit:
        found, results = self._found(method), self.person.results
        if not self.person.has("region_embeddings") or method not in self.methods().values():
            return Exhibit(None, f"{self.person.model} has no such test.")
        test = (
            "between the classes on held-out, labelled scans, at a false-discovery rate of "
            f"{FALSE_DISCOVERY_RATE:.0%}"
        )
        if found.empty:
            return Exhibit(None, f"No connection differs {test}.")
        caption = (
            f"{len(found)} connections differ {test}. They are links in the model's view of the "
            "brain, not tracts or causes."
        )
        centres, top = results.run.regions[AXES].to_numpy(), found.head(TOP_CONNECTIONS)
        if np.isnan(centres).all():
            return Exhibit(None, f"{caption} {NO_COORDINATES}")
        pairs, names = (
            top[["region", "other_region"]].to_numpy(),
            [f"higher in {name}" for name in results.classes],
        )
        figure = brain.connections_on_brain(
            centres, pairs, (top["t"] > 0).to_numpy(), names, f"The {len(top)} that differ most"
        )
        return Exhibit(stamped(figure, results.caveat), caption, found)

    def connection_table(self, method: str = "embedding") -> Exhibit:
        top, results = self._found(method).head(TOP_CONNECTIONS), self.person.results
        if top.empty:
            return Exhibit(None)
        names = results.region_names.to_numpy()
        table = {
            "Region": names[top["region"]],
            "Other region": names[top["other_region"]],
            "Higher in": np.array(results.classes)[(top["t"] > 0).astype(int)],
            "t": top["t"].round(1),
            "q": top["q"].map("{:.1g}".format),
        }
        return Exhibit(None, table=pd.DataFrame(table))

    def regions(self, method: str = "embedding") -> Exhibit:
        found, results = self._found(method), self.person.results
        if found.empty:
            return Exhibit(None)
        ends = found[["region", "other_region"]].to_numpy().ravel()
        counts = (
            results.region_names.iloc[ends]
            .value_counts()
            .rename("connections")
            .rename_axis("region")
        )
        return Exhibit(
            stamped(regions.ranked_regions(counts), results.caveat), table=counts.reset_index()
        )
