"""Give back what centring a site took from it, if its scans are mostly of one class."""

import numpy as np

# How far centring may move a site of one class, in standard deviations of a class's scores. Near
# the threshold that changes 4 calls in 100.
MOST_DRAG = 0.1


def site_means(values: np.ndarray, sites: np.ndarray, count: int = 0) -> np.ndarray:
    means: np.ndarray = np.bincount(sites, values, count)
    return means / np.maximum(np.bincount(sites, minlength=count), 1)


def class_gap(scores: np.ndarray, labels: np.ndarray, sites: np.ndarray) -> float:
    """Return how much higher the positive class scores within sites, or 0 if it does not."""
    contrast = labels - site_means(labels, sites)[sites]
    return float(max(contrast @ scores, 0) / max(contrast @ contrast, 1))


def site_levels(
    scores: np.ndarray, labels: np.ndarray, sites: np.ndarray, rows: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return the mean score that each site should have, where 0 lies midway between the classes.

    `sites` has every scan's slot of statistics. The labelled `rows` have `scores`, centred per site
    and from fits that did not see them. `offsets` are the mean scores that centring took.

    An offset may come from the scanner or from the mix of classes, and no unlabelled scan can say
    which. So only as much is removed as a site of one class can bear. Labelled scans can say, and
    they count for more the more there are.
    """
    count, labelled = len(offsets), sites[rows]
    sizes, known = (np.bincount(of, minlength=count) for of in (sites, labelled))
    if (gap := class_gap(scores, labels, labelled)) == 0:
        return np.zeros(count)
    errors = gap * (labels - 0.5) - scores
    from_labels = site_means(errors, labelled, count)
    noise = max(float(np.var(errors - from_labels[labelled])), 1e-6)
    removed = min(1, MOST_DRAG * np.sqrt(noise) / (gap / 2))
    from_offsets = (1 - removed) * (offsets - np.average(offsets - from_labels, weights=known))
    # An offset's error has about the variance of a random mix of classes, gap² / 8.
    precision = known * sizes / noise
    trust = precision / np.maximum(precision + (sizes - known) * 8 / gap**2, 1e-12)
    if count > 1:
        # The pooled statistics serve many scanners, and a few stray scans speak for none.
        trust[0] = 0
    levels: np.ndarray = trust * from_labels + (1 - trust) * from_offsets
    return levels
