"""Ridge regression within sites, for every fold at once, in time linear in scans and features."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg


def ridge_weights(
    values: np.ndarray, labels: np.ndarray, sites: np.ndarray, trains: np.ndarray, penalty: float
) -> np.ndarray:
    """Return (fits, features) weights, from (scans, features) and (fits, scans) training masks.

    Each site has an intercept of its own, so only differences within a site are learned.
    """
    members = (np.unique(sites)[:, None] == sites).astype(np.float32)
    trains = trains.astype(np.float32)
    counts = np.maximum(trains @ members.T, 1)

    def correlate(outcomes: np.ndarray) -> np.ndarray:
        within = outcomes - ((outcomes * trains) @ members.T / counts) @ members
        return np.ravel((within * trains) @ values)

    def normal_product(weights: np.ndarray) -> np.ndarray:
        return correlate(weights.reshape(len(trains), -1) @ values.T) + penalty * weights

    size = len(trains) * values.shape[1]
    system = LinearOperator((size, size), normal_product, dtype=np.float32)
    weights: np.ndarray = cg(system, correlate(labels.astype(np.float32)), rtol=1e-4)[0]
    return weights.reshape(len(trains), -1)
