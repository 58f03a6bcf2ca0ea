"""Express each scan's connectivity as a departure from its own site's typical scan."""

import random
from collections.abc import Callable
from typing import Literal

import numpy as np

from hyperviz import cache
from hyperviz.data.cohort import MIN_SITE_SCANS, Cohort
from hyperviz.features.connectivity import mean_connectivity, present_edges

Kind = Literal["tangent", "spearman"]
SHRINKAGE = 0.6
_BLOCK = 256


def sites_with_statistics(scans: Cohort) -> list[str]:
    """Return the sites that have scans enough for statistics of their own."""
    names, counts = np.unique(scans.sites, return_counts=True)
    return list(map(str, names[counts >= MIN_SITE_SCANS]))


def site_slots(scans: Cohort, sites: list[str]) -> np.ndarray:
    """Index the statistics for each scan. Slot 0 is pooled, for sites without their own."""
    slot = {site: position for position, site in enumerate(sites, start=1)}
    return np.array([slot.get(site, 0) for site in scans.sites], dtype=int)


def _spectral(matrices: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply a function to the eigenvalues of symmetric matrices, in place."""
    import torch  # its float32 eigensolver is twice as fast as numpy's, which works in float64

    for block in np.array_split(matrices, len(matrices) // _BLOCK + 1):
        values, vectors = torch.linalg.eigh(torch.from_numpy(block))
        block[:] = (
            vectors * torch.from_numpy(function(values.numpy()))[:, None] @ vectors.mT
        ).numpy()
    return matrices


def _log(values: np.ndarray) -> np.ndarray:
    # Filling in absent regions can leave a matrix short of positive definite.
    logarithm: np.ndarray = np.log(np.maximum(values, 1e-2))
    return logarithm


def _groups(slots: np.ndarray, count: int) -> list[np.ndarray | slice]:
    """Return the scans behind each slot.

    A site with few scans of this modality borrows everyone's.
    """
    sites = (slots == slot for slot in range(1, count + 1))
    return [slice(None), *(own if own.sum() >= MIN_SITE_SCANS else slice(None) for own in sites)]


def _site_means(values: np.ndarray, slots: np.ndarray, count: int) -> np.ndarray:
    groups = (values[members] for members in _groups(slots, count))
    return np.stack([group.mean(axis=0) for group in groups])


def _filled(scans: Cohort, kind: Kind, typical: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Return the matrices with their site's typical values where a region is absent."""
    matrices, present = scans.array(_matrix_name(kind)), scans.array("present")
    gaps = ~present.all(axis=1)
    matrices[gaps] = np.where(present_edges(present[gaps]), matrices[gaps], typical[slots[gaps]])
    if kind == "tangent":
        matrices *= 1 - SHRINKAGE
        matrices += SHRINKAGE * np.eye(matrices.shape[1], dtype=np.float32)
    return matrices


def _matrix_name(kind: Kind) -> str:
    return "pearson" if kind == "tangent" else "spearman"


def _each_site(scans: Cohort) -> list[np.ndarray]:
    """Return each site's rows, in an order of this process's own, so that two share the work."""
    sites = scans.sites
    rows = [np.flatnonzero(sites == site) for site in set(sites)]
    return random.Random().sample(rows, len(rows))


def _mean_logarithms(
    matrices: np.ndarray, scans: Cohort, slots: np.ndarray, count: int
) -> np.ndarray:
    def total(own: np.ndarray) -> np.ndarray:
        def compute() -> cache.Arrays:
            return {"total": _spectral(own, _log).sum(axis=0, dtype=float)}

        return cache.remembered(["sum of logarithms", own], compute)["total"]

    totals = {rows[0]: total(matrices[rows]) for rows in _each_site(scans)}
    firsts = sorted(totals)
    sums = np.stack([totals[first] for first in firsts])
    means = [
        sums[np.isin(firsts, np.arange(len(slots))[group])].sum(axis=0) / len(slots[group])
        for group in _groups(slots, count)
    ]
    return np.array(means, np.float32)


def _tangent(matrices: np.ndarray, whitener: np.ndarray, keep: bool = False) -> np.ndarray:
    def compute() -> cache.Arrays:
        for matrix in matrices:
            matrix[:] = whitener @ matrix @ whitener
        return {"tangent": _spectral(matrices, _log)}

    return cache.remembered(["tangent", matrices, whitener], compute, keep)["tangent"]


def _to_tangent(
    matrices: np.ndarray, scans: Cohort, whiteners: np.ndarray, slots: np.ndarray, keep: bool
) -> None:
    for rows in _each_site(scans):
        matrices[rows] = _tangent(matrices[rows], whiteners[slots[rows[0]]], keep)


def _centred(
    matrices: np.ndarray, scans: Cohort, centre: np.ndarray, slots: np.ndarray
) -> np.ndarray:
    for matrix, slot, present in zip(matrices, slots, scans.array("present"), strict=True):
        matrix -= centre[slot]
        matrix[~present] = matrix[:, ~present] = 0  # an absent region is no evidence either way
    return matrices


def fit_departures(
    scans: Cohort, kind: Kind, sites: list[str]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return pooled statistics and those of `sites`, and these scans' `departures` from them.

    `tangent` is log(W·C·W), with C = 0.4 Pearson + 0.6 I and W the inverse square root of the
    site's log-Euclidean mean of C.
    """
    slots = site_slots(scans, sites)
    groups = map(scans.take, _groups(slots, len(sites)))
    typical = [mean_connectivity(g.array(_matrix_name(kind)), g.array("present")) for g in groups]
    statistics = {"typical": np.stack(typical)}
    matrices = _filled(scans, kind, statistics["typical"], slots)
    if kind == "tangent":
        mean_log = _mean_logarithms(matrices, scans, slots, len(sites))
        statistics["whitener"] = _spectral(mean_log, lambda values: np.exp(-values / 2))
        _to_tangent(matrices, scans, statistics["whitener"], slots, keep=True)
    statistics["centre"] = _site_means(matrices, slots, len(sites))
    return statistics, _centred(matrices, scans, statistics["centre"], slots)


def departures(
    scans: Cohort, kind: Kind, sites: list[str], statistics: dict[str, np.ndarray]
) -> np.ndarray:
    """Return (scans, regions, regions) departures. Each depends on its own scan alone."""
    slots = site_slots(scans, sites)
    matrices = _filled(scans, kind, statistics["typical"], slots)
    if kind == "tangent":
        _to_tangent(matrices, scans, statistics["whitener"], slots, keep=False)
    return _centred(matrices, scans, statistics["centre"], slots)


def site_departures(statistics: dict[str, np.ndarray]) -> np.ndarray:
    """Return each site's mean scan as a tangent departure from the pooled one."""
    means = _spectral(statistics["whitener"].copy(), lambda values: values**-2)
    centres = statistics["centre"]
    shifts: np.ndarray = _tangent(means, statistics["whitener"][0]) + centres - centres[0]
    return shifts


def fit_centres(
    values: np.ndarray, measured: np.ndarray, slots: np.ndarray, count: int
) -> np.ndarray:
    """Return pooled and per-site means of (scans, regions, features), over the measured regions."""
    groups = _groups(slots, count)
    sums = np.stack([values[group].sum(axis=0) for group in groups])
    counts = np.stack([measured[group].sum(axis=0) for group in groups])[..., None]
    return (sums / np.maximum(counts, 1)).astype(np.float32)
