"""The default model: pool each scan's evidence by community, and classify it in the ball."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hyperviz.data.cohort import Cohort
from hyperviz.data.folds import family_folds
from hyperviz.features.harmonize import sites_with_statistics
from hyperviz.models import insides
from hyperviz.models.by_community import CommunityModel
from hyperviz.models.class_mix import class_gap, site_levels
from hyperviz.models.cross_fit import ridge_weights
from hyperviz.models.evidence_inputs import (
    Inputs,
    feature_regions,
    fit_inputs,
    inputs,
    site_shifts,
)
from hyperviz.models.hyperbolic import Explained, batches
from hyperviz.nn.evidence import EvidenceNetwork, Stages
from hyperviz.progress import Report
from hyperviz.recipes import EvidenceRecipe

CROSS_FITS = 10


class EvidenceModel(CommunityModel[EvidenceRecipe]):
    """A ridge turns each input into evidence, which the network reads by pair of communities.

    The network and the prototypes learn from evidence that was weighed without the scan's label.
    """

    def _fit_features(self, scans: Cohort, n_source: int) -> Inputs:
        self.sites_ = sites_with_statistics(scans) if self.recipe.centre_sites else []
        self.arrays_, features = fit_inputs(scans, self.sites_, self.recipe)
        self._fit_communities(scans.take(slice(n_source)))
        self._shifts = site_shifts(self.arrays_)
        return features

    def _features(self, scans: Cohort) -> Inputs:
        return inputs(scans, self.sites_, self.arrays_)

    def _learn(
        self,
        features: Inputs,
        rows: np.ndarray,
        labels: np.ndarray,
        unlabelled: np.ndarray,
        report: Report,
    ) -> None:
        slots = features.slots
        fold, known = np.full(len(slots), CROSS_FITS), np.full(len(slots), -1)
        strata, known[rows] = 2 * slots[rows] + labels, labels
        fold[rows] = family_folds(features.families[rows], CROSS_FITS, self.seed, strata)
        # The last fit has every label, and weighs the scans that have none.
        trains = (known >= 0) & (fold != np.arange(CROSS_FITS + 1)[:, None])
        weights = ridge_weights(features.values, known, slots, trains, self.recipe.penalty)
        evidence = np.empty((len(slots), self._count, self._count), np.float32)
        for number, own in enumerate(weights):
            evidence[fold == number] = self._pooled(features.values[fold == number], own)
        spread = float(evidence[rows].sum((1, 2)).std()) or 1.0
        evidence, weights = evidence / spread, weights / spread
        self.arrays_["weights"] = weights[-1]
        totals, last = evidence[rows].sum((1, 2)), slice(-len(self.arrays_["communities"]), None)
        of_amplitudes = (features.values[rows, last] * weights[fold[rows], last]).sum(axis=1)
        share = class_gap(of_amplitudes, labels, slots[rows]) / (
            class_gap(totals, labels, slots[rows]) or np.inf
        )
        levels = site_levels(totals, labels, slots, rows, self._offsets(min(share, 1), last))
        # A site's level goes to the pairs of communities as a scan's total typically does.
        typical = np.tensordot(totals, evidence[rows], 1) / max(totals @ totals, 1e-12)
        self.arrays_["levels"] = (levels[:, None, None] * typical).astype(np.float32)
        evidence += self.arrays_["levels"][slots]
        self._cross_fitted = dict(zip(features.numbers[rows], evidence[rows], strict=True))
        super()._learn(torch.from_numpy(evidence), rows, labels, unlabelled, report)

    def _offsets(self, share: float, amplitudes: slice) -> np.ndarray:
        """Return the evidence that centring took from each site.

        Amplitudes differ more between scanners than between classes, so the connections speak for
        them, unless the amplitudes' `share` of the gap between the classes is over a half.
        """
        counted = np.ones(len(self.arrays_["weights"]), np.float32)
        counted[amplitudes] = voice = max(0, 2 * share - 1)
        offsets: np.ndarray = self._shifts @ (self.arrays_["weights"] * counted)
        has_amplitudes = self.arrays_["amplitude_centre"].any(axis=1)
        return offsets / np.where(has_amplitudes, 1 - share + voice * share, 1)

    def _marks(self, scans: Cohort) -> dict[str, np.ndarray]:
        untaught = np.full(len(scans), not self.arrays_["weights"].any())
        return {"no training site has both classes, so the model learned nothing": untaught}

    @property
    def _count(self) -> int:
        return int(self.arrays_["communities"].max()) + 1

    def _pooled(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return (scans, k, k) evidence. Two communities share what lies between them."""
        first, second = self.arrays_["communities"][
            feature_regions(len(self.arrays_["communities"]))
        ]
        by_pair = np.zeros((len(weights), self._count, self._count), np.float32)
        by_pair[np.arange(len(weights)), first, second] = weights / 2
        half = np.tensordot(values, by_pair, 1)
        pooled: np.ndarray = half + half.mT
        return pooled

    def _evidence(self, features: Inputs) -> Tensor:
        pooled = self._pooled(features.values, self.arrays_["weights"])
        return torch.from_numpy(pooled + self.arrays_["levels"][features.slots])

    def _score(self, features: Inputs, rows: np.ndarray) -> np.ndarray:
        return super()._score(self._evidence(features), rows)

    def _new_network(self) -> EvidenceNetwork:
        return EvidenceNetwork(self._count, self.recipe)

    def _training_features(self, training: Cohort) -> Tensor:
        evidence = torch.empty(len(training), self._count, self._count)
        labelled = training.labelled.copy()
        evidence[labelled] = torch.from_numpy(
            np.stack([self._cross_fitted[scan] for scan in training.table.index[labelled]])
        )
        if not labelled.all():
            evidence[~labelled] = self._evidence(self._features(training.take(~labelled)))
        return evidence

    def _of_every_scan(self, stages: Stages) -> dict[str, Tensor]:
        return {"community_evidence": stages.communities}

    def _explain(self, network: EvidenceNetwork, scans: Cohort) -> Iterator[Explained]:
        features = self._features(scans)
        for batch in batches(len(scans)):
            yield self._explain_batch(network, Inputs(*(part[batch] for part in features)))

    def _explain_batch(self, network: EvidenceNetwork, features: Inputs) -> Explained:
        size = len(self.arrays_["communities"])
        evidence = self._evidence(features).requires_grad_()
        stages = network(evidence)
        (slopes,) = torch.autograd.grad(self._margin(stages).sum(), evidence)
        values, weights = torch.zeros(len(evidence), size, size), torch.zeros(size, size)
        first, second = torch.from_numpy(feature_regions(size))
        values[:, first, second] = torch.from_numpy(features.values)
        weights[first, second] = torch.tensor(self.arrays_["weights"])
        community = torch.tensor(self.arrays_["communities"], dtype=torch.long)
        half = values * weights / 2
        effects = half * (slopes + slopes.mT)[:, community][:, :, community]
        effects *= self.calibration_.slope
        return stages, {
            **insides.describe_regions(
                network.regions(half + half.mT, community) * self._picture_scale
            ),
            **insides.strongest_connections([effects], [values]),
            "amplitude_effects": effects.diagonal(dim1=1, dim2=2),
        }
