"""ComBat's estimates of each site's shift and scale."""

import numpy as np

_COMBAT_STEPS = 30


def combat_effects(values: np.ndarray, site: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each site's shift and scale, (sites, features), such that (x − shift) / scale is x
    harmonized and centred.

    This is parametric empirical-Bayes ComBat (Johnson et al. 2007) without covariates. A site
    numbered −1 is ignored, and so is a value that is NaN.
    """
    groups = [np.ma.masked_invalid(values[site == number]) for number in range(site.max() + 1)]
    grand = np.ma.concatenate(groups).mean(axis=0).filled(0)
    residuals = np.ma.concatenate([group - group.mean(axis=0) for group in groups])
    spread = np.ma.sqrt((residuals**2).mean(axis=0)).filled(0)
    shifts, scales = np.tile(grand, (len(groups), 1)), np.ones((len(groups), len(grand)))
    for number, group in enumerate(groups):
        usable = (group.count(axis=0) > 1) & (group.std(axis=0).filled(0) > 1e-6 * spread.mean())
        if usable.sum() > 1:
            mean, variance = _shrunk((group - grand)[:, usable] / spread[usable])
            shifts[number, usable] += mean * spread[usable]
            scales[number, usable] = np.sqrt(variance)
    return shifts.astype(np.float32), scales.astype(np.float32)


def _shrunk(scores: np.ma.MaskedArray) -> tuple[np.ndarray, np.ndarray]:
    """Shrink each feature's mean and variance at one site towards those of all its features."""
    count = scores.count(axis=0)
    seen_mean, seen_variance = scores.mean(axis=0).data, scores.var(axis=0, ddof=1).data
    centre, width = seen_mean.mean(), seen_mean.var(ddof=1)
    # The inverse-gamma prior with the moments of the variances seen.
    shape = 2 + seen_variance.mean() ** 2 / max(seen_variance.var(ddof=1), 1e-12)
    rate = seen_variance.mean() * (shape - 1)
    variance = seen_variance
    for _ in range(_COMBAT_STEPS):
        mean = (count * width * seen_mean + variance * centre) / (count * width + variance)
        squares = (count - 1) * seen_variance + count * (seen_mean - mean) ** 2
        variance = (rate + squares / 2) / (count / 2 + shape - 1)
    return mean, variance
