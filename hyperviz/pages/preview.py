"""A cohort's figures before any model is trained."""

from dataclasses import dataclass
from typing import Self

from hyperviz.data.cohort import Cohort
from hyperviz.data.roster import Roster
from hyperviz.features.communities import find_communities
from hyperviz.features.connectivity import mean_connectivity
from hyperviz.figures import brain, performance
from hyperviz.figures.style import stamped
from hyperviz.models.recipes import CommunityRecipe
from hyperviz.pages.exhibit import Exhibit
from hyperviz.pages.exhibits import NO_COORDINATES
from hyperviz.results.communities import CommunityMap
from hyperviz.results.summary import caveat
from hyperviz.runs.reference import first_modality
from hyperviz.settings import Settings


def cohort_exhibit(scans: Cohort, roster: Roster) -> Exhibit:
    return Exhibit(
        stamped(performance.cohort_figure(scans.table, scans.classes), caveat(roster.simulated))
    )


@dataclass(frozen=True)
class CommunityPreview:
    communities: CommunityMap
    caveat: str

    @classmethod
    def of(cls, scans: Cohort, roster: Roster, settings: Settings) -> Self:
        recipe = settings.recipe("h2msda")[1]
        assert isinstance(recipe, CommunityRecipe)
        mean = mean_connectivity(*first_modality(scans))
        found = find_communities(mean, recipe.n_gradients, recipe.n_communities)
        return cls(CommunityMap.of(scans.regions, [found]), caveat(roster.simulated))

    def gradients(self) -> Exhibit:
        return Exhibit(
            stamped(
                brain.gradient_figure(self.communities).update_layout(showlegend=True), self.caveat
            )
        )

    def glass_brain(self) -> Exhibit:
        if not self.communities.has_coordinates:
            return Exhibit(None, NO_COORDINATES)
        return Exhibit(stamped(brain.glass_brain(self.communities), self.caveat))
