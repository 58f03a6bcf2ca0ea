"""The interface that every model has."""

from abc import ABC, abstractmethod
from typing import Any, Generic, Self, TypeVar

import numpy as np

from hyperviz.data.cohort import LACKING, Cohort
from hyperviz.features.missing import evenly_missing
from hyperviz.models import MODELS
from hyperviz.models.calibration import Calibration, calibration_splits
from hyperviz.progress import Report, silent
from hyperviz.recipes import Recipe

R = TypeVar("R", bound=Recipe)
Arrays = dict[str, np.ndarray]


class Model(ABC, Generic[R]):
    """A two-class model of scans.

    All its fitted state is `arrays_`, `sites_` and `calibration_`.
    """

    arrays_: Arrays
    sites_: list[str]  # those with statistics of their own
    calibration_: Calibration

    def __init__(self, name: str, recipe: R, seed: int) -> None:
        self.name, self.recipe, self.seed = name, recipe, seed

    @property
    def uses_target(self) -> bool:
        """Whether fitting looks at the target's unlabelled scans."""
        return False

    def fit(self, source: Cohort, target: Cohort, report: Report = silent) -> Self:
        """Learn from labelled `source` scans, for the site of the unlabelled `target` scans."""
        if target.labelled.any():
            raise ValueError("A target must come without labels: call `without_labels()` on it.")
        labels, for_new_site = source.labels, len(target) > 0
        if self.recipe.permute_labels:
            labels = np.random.default_rng(self.seed).permutation(labels)
            source = source.relabelled(labels)
        source = evenly_missing(source)
        self.arrays_, self.sites_ = {}, []
        seen = source.without_labels().join(target if self.uses_target else target.take(slice(0)))
        features = self._fit_features(seen, len(source))
        unlabelled = np.arange(len(source), len(seen))
        folds = list(
            calibration_splits(source, self.recipe.calibration_folds, for_new_site, self.seed)
        )
        scores = np.empty(len(source))

        def learn(stage: int, rows: np.ndarray, aligned_with: np.ndarray) -> None:
            def report_stage(unit: str, done: int, total: int) -> None:
                report(unit, stage * total + done, (len(folds) + 1) * total)

            self._learn(features, rows, labels[rows], aligned_with, report_stage)

        for stage, (train, test) in enumerate(folds):
            # The scans left out stand in for the target, so their scores are as a target's will be.
            learn(stage, train, test if len(unlabelled) else unlabelled)
            scores[test] = self._score(features, test)
        self.calibration_ = Calibration.fit(scores, labels, source.sites, source.families)
        learn(len(folds), np.arange(len(source)), unlabelled)
        self._level_sites(seen, scores, labels)
        return self

    def _level_sites(self, seen: Cohort, scores: np.ndarray, labels: np.ndarray) -> None:
        """Allow for each site's mix of classes, given the source scans' left-out scores."""

    def score(self, scans: Cohort) -> np.ndarray:
        """Return each scan's score, above 0 for the positive class. It ignores the other scans."""
        scores = self._score(self._features(scans), np.arange(len(scans)))
        # With nothing to read, a network would still answer with its bias.
        return scores * scans.array("has_fmri") if MODELS[self.name].needs_fmri else scores

    def check(self, cohort: Cohort) -> None:
        """Refuse, before any training, a pretrained `encoder` that does not suit the cohort."""

    def notes(self, scans: Cohort) -> list[str]:
        """Return, for each scan, what should stand beside its score."""
        marks = {LACKING[name]: ~scans.array(f"has_{name}") for name in scans.modalities}
        marks["too few scans from this site: pooled statistics used"] = ~np.isin(
            scans.sites, self.sites_
        ) & bool(self.sites_)
        marks |= self._marks(scans)
        return [
            "; ".join(mark for mark, applies in marks.items() if applies[row])
            for row in range(len(scans))
        ]

    def _marks(self, scans: Cohort) -> dict[str, np.ndarray]:
        return {}

    def describe(self, training: Cohort, held_out: Cohort, scans_too: bool = True) -> Arrays:
        """Return what figures can show of the model's insides, if anything, and of each scan."""
        return {}

    @abstractmethod
    def _fit_features(self, scans: Cohort, n_source: int) -> Any:
        """Fit what needs no labels, and return the scans' features. Source scans come first."""

    @abstractmethod
    def _features(self, scans: Cohort) -> Any: ...

    @abstractmethod
    def _learn(
        self,
        features: Any,
        rows: np.ndarray,
        labels: np.ndarray,
        unlabelled: np.ndarray,
        report: Report,
    ) -> None:
        """Fit the classifier afresh to `rows` of the features."""

    @abstractmethod
    def _score(self, features: Any, rows: np.ndarray) -> np.ndarray: ...
