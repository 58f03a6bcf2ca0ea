"""Make what is missing say nothing of the label, by withholding as much from the other class."""

from dataclasses import replace

import numpy as np

from hyperviz.errors import InputError
from hyperviz.features.scans import Scans


def evenly_missing(source: Scans, labels: np.ndarray) -> Scans:
    """Return labelled scans in which both classes lack each modality and region equally often.

    Filling a gap with typical values is not enough: a network or a tree can tell the filling.
    """
    measured = np.stack([source.measured(name) for name in source.modalities], axis=1)
    if measured.all():
        return source
    # By content, so that neither the rows' order nor the seed decides who gives something up.
    order = np.argsort(source.array("checksum"), stable=True)
    classes = [order[labels[order] == label] for label in (0, 1)]
    has = _even_modalities(np.asarray(measured.any(axis=2)), classes)
    if not has.any():
        raise InputError(
            "The two classes have no modality in common, so only what is missing could tell them "
            "apart. Add scans of one modality for both."
        )
    kept, withheld = measured & has[..., None], {}
    for number, name in enumerate(source.modalities):
        regions = _even_regions(kept[:, number], [rows[has[rows, number]] for rows in classes])
        changed = (regions != measured[:, number]).any(axis=1)
        withheld[name] = np.zeros((len(source.store["checksum"]), source.regions), bool)
        withheld[name][source.rows[changed]] = ~regions[changed]
    return replace(source, withheld=withheld)


def _even_modalities(has: np.ndarray, classes: list[np.ndarray]) -> np.ndarray:
    """Give each combination of (scans, modalities) the same share of both classes.

    Complete scans give up modalities. Where too few are left, the other class gives up scans.
    """
    has = has.copy()
    for pattern in np.unique(has[has.any(axis=1) & ~has.all(axis=1)], axis=0):
        alike = [rows[(has[rows] == pattern).all(axis=1)] for rows in classes]
        complete = [rows[has[rows].all(axis=1)] for rows in classes]
        groups = list(zip(classes, alike, complete, strict=True))
        share = min(
            max(len(own) / len(rows) for rows, own, _ in groups),
            *((len(own) + len(spare)) / len(rows) for rows, own, spare in groups),
        )
        for rows, own, spare in groups:
            wanted = round(share * len(rows))
            has[np.concatenate([own, spare])[:wanted]] = pattern
            has[own[wanted:]] = False
    return has


def _even_regions(measured: np.ndarray, classes: list[np.ndarray]) -> np.ndarray:
    """The same scans give up each region, since real gaps come together too."""
    measured = measured.copy()
    if all(map(len, classes)):
        share = np.minimum(*(measured[rows].mean(axis=0) for rows in classes))
        for rows in classes:
            measured[rows] &= measured[rows].cumsum(axis=0) <= np.round(share * len(rows))
    return measured
