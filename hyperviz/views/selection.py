"""What is selected in a run: a model, a person, and communities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from hyperviz.models import UNALIGNED
from hyperviz.results.alignment import Alignment
from hyperviz.results.person import Person
from hyperviz.results.results import Results


@dataclass(frozen=True)
class Selection:
    """`scan` is the selected person, and `communities` holds none, one or two community numbers.

    Figures of many people say who is who only if `named`, which is for screens, not for files.
    """

    results: Results
    model: str
    scan: int
    communities: tuple[int, ...] = ()
    named: bool = False

    @classmethod
    def first(cls, results: Results, part: str | None = None, named: bool = False) -> Self:
        """Select the main model, and the first person of a part."""
        scan = results.first_scan(part or results.parts[0])
        return cls(results, results.settings.main_model, scan, named=named)

    @property
    def part(self) -> str:
        """The target site or fold that the selected person was held out with."""
        return str(self.person.prediction["part"])

    def select(self, part: str | None = None, **changes: Any) -> Self:
        """Change the selection.

        A scan that no model held out has no honest score, so it is ignored.
        """
        if part is not None and part != self.part:
            changes["scan"] = self.results.first_scan(part)
        if not self.results.any_has("communities"):
            changes.pop("communities", None)
        if "communities" in changes:
            changes["communities"] = tuple(dict.fromkeys(changes["communities"]))
        chosen = replace(self, **changes)
        return chosen if chosen.scan in self.results.scored(chosen.model).index else self

    def choices(self) -> dict[str, tuple[str, dict[str, Any]]]:
        """Return the heading of each part of the selection, and its options by name."""
        results, settings = self.results, self.results.settings
        scored = results.scored(self.model)
        titles = results.titles[scored.index[scored["part"] == self.part]]
        choices: dict[str, tuple[str, dict[str, Any]]] = {
            "model": (
                "Model",
                {name: name for name in settings.hyperbolic_models or settings.models},
            ),
            "part": (
                "Fold" if settings.protocol == "pooled" else "Target site",
                {part: part for part in results.parts},
            ),
            "scan": ("Person", dict(zip(titles.tolist(), titles.index.tolist(), strict=True))),
        }
        if results.any_has("communities"):
            names = results.communities().names
            groups = [(), *((number,) for number in range(len(names))), self.communities]
            choices["communities"] = (
                "Community",
                {" + ".join(names[n] for n in group) or "All": group for group in groups},
            )
        return choices

    def views(self) -> list[str]:
        """Return the views that this run has something to show in."""
        has = self.results.any_has
        supported = {
            "Overview": True,
            "Poincaré embeddings": has("disk"),
            "Community maps": has("communities"),
            "Attention": has("attention"),
            "Coupling and attention": has("coupling") or has("region_attention"),
            "Connections": has("region_embeddings"),
            "Site alignment": Alignment.is_in(self.results),
            "Person": True,
        }
        return [name for name, possible in supported.items() if possible]

    def for_person(self) -> Self:
        """`unaligned` is there for comparison; a person's score comes from the main model."""
        return (
            replace(self, model=self.results.settings.main_model)
            if self.model == UNALIGNED
            else self
        )

    @cached_property
    def person(self) -> Person:
        return Person(self.results, self.model, self.scan)

    @cached_property
    def alignment(self) -> Alignment:
        return Alignment.of(self.results, self.model, self.part)
