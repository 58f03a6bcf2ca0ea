"""What the default model reads of a scan: its connections, then its regions' amplitudes."""

from typing import NamedTuple

import numpy as np

from hyperviz.features import tangent
from hyperviz.features.connectivity import upper_edges
from hyperviz.features.scans import Arrays, Scans
from hyperviz.models.recipes import EvidenceRecipe


class Inputs(NamedTuple):
    values: np.ndarray  # (scans, connections + regions), each a departure from the site's mean
    slots: np.ndarray  # whose statistics each scan took
    families: np.ndarray
    numbers: np.ndarray  # of the scans in their cohort


def fit_inputs(scans: Scans, sites: list[str], recipe: EvidenceRecipe) -> tuple[Arrays, Inputs]:
    """Return the statistics of these scans, and their inputs, of mean square length about 1."""
    statistics, matrices = tangent.fit_departures(scans, "tangent", sites)
    edges, slots = upper_edges(matrices), tangent.site_slots(scans, sites)
    amplitudes, measured = _amplitudes(scans)
    centres = tangent.fit_centres(amplitudes[..., None], measured, slots, len(sites))[..., 0]
    variances = np.square((amplitudes - centres[slots]) * measured).sum(axis=0)
    spreads = np.sqrt(variances / np.maximum(measured.sum(axis=0), 1), dtype=np.float32)
    statistics |= {"amplitude_centre": centres, "amplitude_spread": np.maximum(spreads, 1e-3)}
    lengths = _lengths(scans) ** recipe.length_power
    power = np.einsum("se,se->e", edges, edges) @ np.square(lengths) / len(scans)
    # 0.4 is the mean square of tanh over a standard normal.
    amplitude_scale = np.sqrt(recipe.amplitude_weight / 0.4 / scans.regions)
    scales = [lengths / np.sqrt(max(power, 1e-12)), np.full(scans.regions, amplitude_scale)]
    statistics["scales"] = np.concatenate(scales).astype(np.float32)
    return statistics, _joined(scans, edges, slots, statistics)


def inputs(scans: Scans, sites: list[str], statistics: Arrays) -> Inputs:
    edges = upper_edges(tangent.departures(scans, "tangent", sites, statistics))
    return _joined(scans, edges, tangent.site_slots(scans, sites), statistics)


def site_shifts(statistics: Arrays) -> np.ndarray:
    """Return (slots, inputs): what centring took from each site."""
    centres = statistics["amplitude_centre"]
    # 0.6 is the mean slope of tanh over a standard normal.
    amplitudes = 0.6 * (centres - centres[0]) * (centres != 0) / statistics["amplitude_spread"]
    shifts = np.hstack([upper_edges(tangent.site_departures(statistics)), amplitudes])
    scaled: np.ndarray = shifts * statistics["scales"]
    return scaled


def feature_regions(regions: int) -> np.ndarray:
    """Return (2, inputs): the regions at each input's ends, which for an amplitude are one."""
    return np.hstack([np.triu_indices(regions, 1), np.diag_indices(regions)])


def _joined(scans: Scans, edges: np.ndarray, slots: np.ndarray, statistics: Arrays) -> Inputs:
    amplitudes, measured = _amplitudes(scans)
    standard = (amplitudes - statistics["amplitude_centre"][slots]) / statistics["amplitude_spread"]
    # A region half outside the scan lies many deviations away, and must not decide the score.
    values = np.hstack([edges, np.tanh(standard) * measured])
    values *= statistics["scales"]
    return Inputs(values, slots, scans.families, scans.rows)


def _amplitudes(scans: Scans) -> tuple[np.ndarray, np.ndarray]:
    amplitudes = scans.array("amplitudes")
    return amplitudes, scans.array("present") & amplitudes.any(axis=1, keepdims=True)


def _lengths(scans: Scans) -> np.ndarray:
    """Return the distance that each connection spans, against the mean; 1 where it is unknown."""
    centres = scans.coordinates
    lengths = upper_edges(np.linalg.norm(centres[:, None] - centres, axis=2))
    known = lengths > 0
    return np.where(known, lengths / lengths[known].mean() if known.any() else 1, 1)
