"""Seeded, simulated multi-site cohorts on the AAL regions: one of fMRI, and one with DTI too.

Each region's signal is a weighted sum of seven network signals, one that it shares with its
mirror region, and noise. The class, the site and the person each move the weights.

Fibres join regions that lie close or share a network. The class moves three things, each by its
own amount in each person: function, structure, and how closely function follows the person's own
wiring. So two modalities know more than one.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from hyperviz.data.atlas import AAL116, AXES, load_atlas
from hyperviz.data.formats.array import NamedArray
from hyperviz.data.scan_table import ScanTable

SEED = 0
NETWORKS = {
    "visual": "Calcarine|Cuneus|Lingual|Occipital|Fusiform",
    "sensorimotor": "Precentral|Postcentral|Supp_Motor|Paracentral|Parietal_Sup|Cingulum_Mid",
    "auditory": "Rolandic|Insula|Heschl|Temporal_Sup|SupraMarginal|Temporal_Pole_Sup",
    "frontoparietal": "Frontal_Mid|Frontal_Inf|Parietal_Inf|Frontal_Sup_Orb|Temporal_Inf",
    "default": (
        "Frontal_Sup_[LRM]|Frontal_Med|Rectus|Cingulum_[AP]|Angular|Precuneus|Temporal_(?:Pole_)?Mid"
    ),
    "deep": "Olfactory|Hippocampus|ParaHippocampal|Amygdala|Caudate|Putamen|Pallidum|Thalamus",
    "cerebellar": "Cerebelum|Vermis",
}


class Site(NamedTuple):
    share: float  # of the cohort
    patients: float  # their share of the site
    time_points: int
    mean_age: int
    mimicry: float  # how far the scanner mimics the class effect


SITES = {
    "Sim-A": Site(0.30, 0.65, 180, 14, 0.5),
    "Sim-B": Site(0.25, 0.35, 240, 16, -0.5),
    "Sim-C": Site(0.25, 0.35, 150, 24, 0.25),
    "Sim-D": Site(0.20, 0.65, 120, 13, -0.25),
}
CLASS_EFFECT, PERSON_SPREAD, SITE_SPREAD = 0.05, 0.12, 0.10
GAIN_SPREAD = 0.15  # a scanner's coil hears some regions better than others

MULTIMODAL_SITES = {"Sim-A": 180, "Sim-B": 150}  # time points
MULTIMODAL_COLUMNS = ("timeseries", "fiber_count", "fa", "fiber_length")
FUNCTION_EFFECT, STRUCTURE_EFFECT, COUPLING_EFFECT = 0.07, 0.22, 0.25
LACKING_EVERY = 30  # in so many people, one lacks fMRI and one lacks DTI

Simulation = tuple[pd.DataFrame, Callable[[str], NamedArray]]  # a table, and how to read its files


def simulate_fmri(scans: int, site_shift: float) -> ScanTable:
    """List `scans` simulated people at four sites. With `site_shift` 0 the sites are all alike."""
    return _listed("Simulated cohort", partial(_fmri, scans, site_shift))


def simulate_multimodal(scans: int, site_shift: float) -> ScanTable:
    """List `scans` simulated people with fMRI and DTI at two sites."""
    return _listed("Simulated multimodal cohort", partial(_multimodal, scans, site_shift))


def _listed(name: str, simulation: Callable[[], Simulation]) -> ScanTable:
    # A cohort keeps `read`, and a partial can be pickled where the simulation's closure cannot.
    return ScanTable(simulation()[0].copy(), name, partial(_read, simulation), simulated=True)


def _read(simulation: Callable[[], Simulation], file: str) -> NamedArray:
    return simulation()[1](file)


def network_of_regions() -> np.ndarray:
    """Return the simulated network of each AAL region, as an index into `NETWORKS`."""
    names = load_atlas(AAL116)["name"]
    return np.array([names.str.match(pattern) for pattern in NETWORKS.values()]).argmax(axis=0)


def mirror_regions() -> np.ndarray:
    """Return a number per AAL region, which left and right share."""
    names = load_atlas(AAL116)["name"]
    return pd.factorize(names.str.removesuffix("_L").str.removesuffix("_R"))[0]


def network_weights(rng: np.random.Generator) -> np.ndarray:
    """Return (regions, networks): how much of each network's signal a region carries."""
    mirror = mirror_regions()
    # Neighbouring networks overlap, which lays the regions out along smooth gradients.
    position = network_of_regions() + rng.uniform(-0.45, 0.45, len(mirror))[mirror]
    weights: np.ndarray = np.exp(-np.square(position[:, None] - np.arange(len(NETWORKS))) / 1.5)
    return weights + rng.normal(0, 0.08, weights.shape)


def simulate_people(
    rng: np.random.Generator, site: np.ndarray, patient: np.ndarray, mean_ages: list[int]
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "participant_id": [f"sim-{number + 1:04}" for number in range(len(site))],
            "site": site,
            "session": "",
            "diagnosis": np.where(patient, "patient", "control"),
            "age": np.round([mean * rng.lognormal(0, 0.2) for mean in mean_ages], 1),
            "sex": rng.choice(["male", "female"], len(site), p=[0.7, 0.3]),
            "mean_fd": np.round(rng.lognormal(-2.4 + 0.1 * patient, 0.45), 3),
        }
    )


def simulate_series(
    rng: np.random.Generator, weights: np.ndarray, mirror: np.ndarray, length: int
) -> np.ndarray:
    signal = rng.normal(size=(length + 1, len(NETWORKS))) @ weights.T
    signal += 0.6 * rng.normal(size=(length + 1, len(mirror)))[:, mirror]
    signal += rng.normal(size=signal.shape)
    series: np.ndarray = signal[1:] + 0.5 * signal[:-1]
    return series


@lru_cache(maxsize=1)
def _fmri(scans: int, site_shift: float) -> Simulation:
    rng = np.random.default_rng(SEED)
    regions = load_atlas(AAL116)
    network = network_of_regions()
    mirror = mirror_regions()
    base = network_weights(rng)
    affected = np.isin(network, [2, 4])[:, None]
    effect = CLASS_EFFECT * affected * rng.normal(size=base.shape)
    scanner = {
        name: site_shift * (SITE_SPREAD * rng.normal(size=base.shape) + own.mimicry * effect)
        for name, own in SITES.items()
    }
    ends = np.round(np.cumsum([own.share for own in SITES.values()]) * scans)
    site = np.array(list(SITES))[np.searchsorted(ends, np.arange(scans), side="right")]
    patient = np.diff(np.floor(np.cumsum([SITES[name].patients for name in site])), prepend=0) > 0
    table = simulate_people(rng, site, patient, [SITES[name].mean_age for name in site])
    table["timeseries"] = [f"simulated {number}" for number in range(scans)]

    gains = {name: rng.lognormal(0, site_shift * GAIN_SPREAD, len(regions)) for name in SITES}

    def read(file: str) -> NamedArray:
        number = int(file.split()[1])
        own = np.random.default_rng([SEED, number])
        # People lie on a continuum, so that no model can be right about everyone.
        severity = (0.5 if patient[number] else -0.5) + own.normal(0, 0.45)
        weights = base + scanner[site[number]] + severity * effect
        weights += PERSON_SPREAD * own.normal(size=base.shape)
        length = SITES[site[number]].time_points if site_shift else 180
        series = simulate_series(own, weights, mirror, length) * gains[site[number]]
        return NamedArray(series, tuple(regions["code"]))

    return table, read


def _symmetric(rng: np.random.Generator, size: int) -> np.ndarray:
    noise = np.triu(rng.normal(size=(size, size)), 1)
    return noise + noise.T


@lru_cache(maxsize=1)
def _multimodal(scans: int, site_shift: float) -> Simulation:
    rng = np.random.default_rng([SEED, 2])
    regions = load_atlas(AAL116)
    size, codes = len(regions), tuple(regions["code"])
    network, mirror = network_of_regions(), mirror_regions()
    base = network_weights(rng)
    distance = cdist(regions[AXES], regions[AXES])
    wiring = 4 - distance / 18 + 1.2 * base @ base.T + 0.6 * _symmetric(rng, size)
    in_function = FUNCTION_EFFECT * np.isin(network, [2, 4])[:, None] * rng.normal(size=base.shape)
    affected = np.isin(network, [4, 5])
    in_structure = STRUCTURE_EFFECT * np.outer(affected, affected) * (_symmetric(rng, size) - 0.5)
    scanners = [
        (
            site_shift * SITE_SPREAD * rng.normal(size=base.shape),
            site_shift * 0.15 * _symmetric(rng, size),
        )
        for _ in MULTIMODAL_SITES
    ]
    number = np.arange(scans)
    site, patient = (number >= scans / 2).astype(int), number % 2 == 0
    table = simulate_people(rng, np.array(list(MULTIMODAL_SITES))[site], patient, [40] * scans)
    for column in MULTIMODAL_COLUMNS:
        lacking = number % LACKING_EVERY == (7 if column == "timeseries" else 18)
        table[column] = np.where(lacking, "", [f"simulated {n} {column}" for n in number])

    @lru_cache(maxsize=1)
    def person(n: int) -> dict[str, np.ndarray]:
        own = np.random.default_rng([SEED, 2, n + 1])
        function, structure, coupling = (0.5 if patient[n] else -0.5) + own.normal(0, 0.7, 3)
        quirks = PERSON_SPREAD * own.normal(size=base.shape)
        shared = quirks @ base.T + base @ quirks.T
        strength = wiring + scanners[site[n]][1] + structure * in_structure + shared
        strength += 0.3 * _symmetric(own, size)
        count = np.floor(np.exp(strength)) * (strength > 1) * (distance > 0)
        weights = base + scanners[site[n]][0] + function * in_function
        weights += (0.8 - COUPLING_EFFECT * coupling * affected[:, None]) * quirks
        weights += 0.6 * PERSON_SPREAD * own.normal(size=base.shape)
        length = list(MULTIMODAL_SITES.values())[site[n] if site_shift else 0]
        fa = 0.3 + distance / 600 + 0.03 * strength + 0.02 * _symmetric(own, size)
        return {
            "timeseries": simulate_series(own, weights, mirror, length),
            "fiber_count": count,
            "fa": fa.clip(0.1, 0.9) * (count > 0),
            "fiber_length": distance * (1.3 + 0.08 * _symmetric(own, size)) * (count > 0),
        }

    def read(file: str) -> NamedArray:
        _, n, column = file.split()
        return NamedArray(person(int(n))[column], codes)

    return table, read
