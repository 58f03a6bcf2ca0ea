"""One graph per scan and modality, as the HKGF paper builds them."""

from typing import NamedTuple

import numpy as np

from hyperviz.features.scans import STRUCTURAL, Scans


class ModalityGraph(NamedTuple):
    features: np.ndarray  # (scans, regions, features)
    edges: np.ndarray  # (scans, regions, regions), symmetric, with a zero diagonal
    measured: np.ndarray  # (scans, regions): False where the scan lacks the region or the modality


def modality_graph(scans: Scans, modality: str, log_counts: bool = True) -> ModalityGraph:
    """Return each scan's graph, from that scan alone. What was not measured is 0.

    fMRI: Pearson rows. DTI: the rows of each structural matrix side by side, with their sum as
    edges. ASL: region features, with their correlation between regions as edges.
    """
    measured = scans.measured(modality)
    if modality == "fmri":
        features = edges = scans.array("pearson")
    elif modality == "dti":
        parts = [
            _structural(scans.array(name), name, log_counts)
            for name in STRUCTURAL
            if name in scans.store
        ]
        features, edges = np.concatenate(parts, axis=2), np.sum(parts, axis=0)
    else:
        raw = scans.array("region_features")
        # Radiomics span many orders of magnitude, so each is measured against the other regions'.
        features = _standardized(raw, measured[..., None], axis=1)
        rows = _standardized(features, measured[..., None], axis=2)
        edges = rows @ rows.swapaxes(1, 2) / rows.shape[2]
    edges = edges * (1 - np.eye(edges.shape[1], dtype=np.float32))
    return ModalityGraph(features * measured[..., None], edges, measured)


def _structural(matrices: np.ndarray, name: str, log_counts: bool) -> np.ndarray:
    """Bring a measure to a root mean square of a quarter in each scan, or counts would swamp FA.

    Counts are heavy-tailed. They go on a square-root scale, or a log scale in units of the scan's
    weakest connection.
    """
    if name in ("sc", "fiber_count"):
        unit = np.where(matrices > 0, matrices, np.inf).min(axis=(1, 2), keepdims=True)
        matrices = np.log1p(matrices / unit) if log_counts else np.sqrt(matrices)
    size = 4 * np.sqrt(np.square(matrices).mean(axis=(1, 2), keepdims=True))
    scaled: np.ndarray = matrices / np.where(size > 0, size, 1)
    return scaled


def _standardized(values: np.ndarray, known: np.ndarray, axis: int) -> np.ndarray:
    masked = np.ma.masked_array(values.astype(float), np.broadcast_to(~known, values.shape))
    centred = masked - masked.mean(axis=axis, keepdims=True)
    scaled: np.ndarray = (centred / centred.std(axis=axis, keepdims=True)).filled(0)
    return scaled.astype(np.float32)


def strongest_edges(edges: np.ndarray, share: float) -> np.ndarray:
    """Return |edges|, with all but each scan's strongest `share` set to 0."""
    strength = np.abs(edges)
    rows, columns = np.triu_indices(edges.shape[1], 1)
    cut = np.quantile(strength[:, rows, columns], 1 - share, axis=1, method="higher")
    return strength * (strength >= cut[:, None, None])
