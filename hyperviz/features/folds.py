"""Folds that never split a family, and so never a person."""

import numpy as np


def family_folds(
    families: np.ndarray, folds: int, seed: int, strata: np.ndarray | None = None
) -> np.ndarray:
    """Deal families to folds at random, evenly within strata, and return each scan's fold."""
    _, first, family = np.unique(families, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(first))
    if strata is not None:
        order = order[np.argsort(strata[first][order], stable=True)]
    fold: np.ndarray = order.argsort()[family] % folds
    return fold
