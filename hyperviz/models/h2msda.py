"""The default model: pool each scan's evidence by community, and classify it in the ball."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from hyperviz.features.folds import family_folds
from hyperviz.features.scans import Scans
from hyperviz.features.tangent import sites_with_statistics
from hyperviz.models import descriptions
from hyperviz.models.evidence_inputs import (
    Inputs,
    feature_regions,
    fit_inputs,
    inputs,
    site_shifts,
)
from hyperviz.models.hyperbolic import Explained, HyperbolicClassifier, batches, communities_of
from hyperviz.models.levels import class_gap, site_levels
from hyperviz.models.recipes import EvidenceRecipe
from hyperviz.models.ridge import ridge_weights
from hyperviz.nn.evidence import EvidenceNetwork, Stages
from hyperviz.progress import Report

CROSS_FITS = 10


@dataclass(kw_only=True, eq=False, repr=False)
class H2MSDA(EvidenceRecipe, HyperbolicClassifier):
    """Classify fMRI across sites, by the nearer class prototype in the Poincaré ball.

    This is the model `h2msda` of a run. It keeps the paper's communities, attention, ball and
    prototypes, but not its graph layers: a ridge turns each connection and amplitude into evidence,
    which is summed by pair of communities. The network learns from evidence that was weighed
    without the scan's own label. `hyperviz.models.h2msda_paper.PaperH2MSDA` is the paper's network.

    `X` is a list of (time, regions) series, or a (scans, regions, regions) stack of correlations.
    `transform` returns (scans, n_communities) points in the ball.

    Parameters
    ----------
    n_communities, n_gradients : int, default 7 and 2
        Regions are grouped by k-means on this many gradients of the mean connectivity.
    coordinates : (regions, 3) array or None, default None
        The regions' centres, with which long connections weigh more.
    curvature : float, default 1
        Of the ball; 0 is flat.
    hmmd_weight, prototype_weight : float, default 0
        Of the two alignment losses, which need scans without labels.
    epochs : int, default 10
    centre_sites : bool, default True
        Subtract each site's own typical scan.
    calibration_folds : int, default 3
        The inner folds whose left-out scores calibrate `predict_proba`.
    random_state : int or None, default 0

    The other parameters are the settings of the same names in docs/reference.md.

    Attributes
    ----------
    classes_ : (2,) array
        Sorted. A score above 0 is for the second.
    sites_ : list of str
        The sites with statistics of their own. Any other scan gets the pooled ones.
    losses_ : list of dict
        Each loss, in each epoch of the final training.

    Examples
    --------
    >>> import hyperviz as hv, numpy as np
    >>> cohort = hv.read_cohort("demo", demo_scans=80)
    >>> X, sites = cohort.scans, cohort.sites
    >>> y = np.where(sites == "Sim-D", -1, cohort.labels)  # one site has no labels
    >>> model = hv.H2MSDA().fit(X, y, sites=sites)
    >>> model.predict_proba(X[y < 0], sites=sites[y < 0]).shape
    (16, 2)
    """

    coordinates: ArrayLike | None = None
    needs_fmri: ClassVar[bool] = True

    def _fit_features(self, scans: Scans, n_source: int) -> Inputs:
        if self.coordinates is not None:
            if np.shape(self.coordinates) != (scans.regions, 3):
                raise ValueError(f"`coordinates` must be {scans.regions} x 3, a row per region.")
            scans = replace(scans, coordinates=np.asarray(self.coordinates, float))
        self.sites_ = sites_with_statistics(scans) if self.centre_sites else []
        self.arrays_, features = fit_inputs(scans, self.sites_, self)
        self.arrays_ |= communities_of(scans[:n_source], self)
        self._shifts = site_shifts(self.arrays_)
        return features

    def _features(self, scans: Scans) -> Inputs:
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
        fold[rows] = family_folds(features.families[rows], CROSS_FITS, self._seed, strata)
        # The last fit has every label, and weighs the scans that have none.
        trains = (known >= 0) & (fold != np.arange(CROSS_FITS + 1)[:, None])
        weights = ridge_weights(features.values, known, slots, trains, self.penalty)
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

    @property
    def learned_nothing(self) -> bool:
        """It learns only from differences within sites, so it does if no site has both classes."""
        return not self.arrays_["weights"].any()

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

    def _stages(self, features: Inputs | Tensor, rows: np.ndarray) -> Iterator[Stages]:
        evidence = self._evidence(features) if isinstance(features, Inputs) else features
        return super()._stages(evidence, rows)

    def _new_network(self) -> EvidenceNetwork:
        return EvidenceNetwork(self._count, self.curvature, self.dropout, self.prototype_mean)

    def _training_features(self, training: Scans, labels: np.ndarray) -> Tensor:
        evidence = np.empty((len(training), self._count, self._count), np.float32)
        labelled = labels >= 0
        evidence[labelled] = [self._cross_fitted[scan] for scan in training.rows[labelled]]
        if not labelled.all():
            evidence[~labelled] = self._evidence(self._features(training[~labelled])).numpy()
        return torch.from_numpy(evidence)

    def _of_every_scan(self, stages: Stages) -> dict[str, Tensor]:
        return {"community_evidence": stages.communities}

    def _explain(self, network: EvidenceNetwork, scans: Scans) -> Iterator[Explained]:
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
            **descriptions.describe_regions(
                network.regions(half + half.mT, community) * self._picture_scale
            ),
            **descriptions.strongest_connections([effects], [values]),
            "amplitude_effects": effects.diagonal(dim1=1, dim2=2),
        }
