"""Functional gradients, and the communities of regions that lie together on them."""

from typing import NamedTuple

import numpy as np

from hyperviz.errors import InputError


class Communities(NamedTuple):
    gradients: np.ndarray  # (regions, gradients)
    labels: np.ndarray  # (regions,), numbered from 0 in the order of each one's first region


def find_communities(
    connectivity: np.ndarray, n_gradients: int = 2, n_communities: int = 7
) -> Communities:
    """Cluster the regions on the diffusion-map gradients of a mean connectivity matrix.

    An atlas too small for the numbers asked gets as many as it can hold.

    >>> import numpy as np
    >>> halves = np.kron(np.eye(2), np.ones((20, 20))) + np.random.default_rng(0).random((40, 40))
    >>> np.bincount(find_communities(halves + halves.T, 1, 2).labels).tolist()
    [20, 20]
    """
    from brainspace.gradient import DiffusionMaps, compute_affinity
    from scipy.sparse.csgraph import connected_components
    from sklearn.cluster import KMeans

    size = len(connectivity)
    # A tenth of a small atlas would leave a row with little but its own diagonal.
    sparsity = min(0.9, 1 - 3.01 / size)
    affinity = compute_affinity(connectivity.astype(float), kernel="spearman", sparsity=sparsity)
    if not np.isfinite(affinity).all():
        raise InputError("The mean connectivity has no gradients. Check that the series differ.")
    if connected_components(affinity > 0)[0] > 1:
        # Diffusion cannot cross between islands, whose gradients would be infinite.
        affinity += 0.05 * affinity.mean()
    maps = DiffusionMaps(min(n_gradients, size - 2), alpha=0.5, random_state=0)
    gradients = maps.fit_transform(affinity)
    clusters = KMeans(min(n_communities, size), n_init=10, random_state=0).fit_predict(gradients)
    _, first, labels = np.unique(clusters, return_index=True, return_inverse=True)
    return Communities(gradients, first.argsort().argsort()[labels])


def match_communities(labels: np.ndarray, reference: np.ndarray, count: int) -> np.ndarray:
    """Return, for each reference community, the one in `labels` that overlaps it most, one
    to one.
    """
    from scipy.optimize import linear_sum_assignment

    overlap = np.zeros((count, count))
    np.add.at(overlap, (reference, labels), 1)
    matched: np.ndarray = linear_sum_assignment(overlap, maximize=True)[1]
    return matched
