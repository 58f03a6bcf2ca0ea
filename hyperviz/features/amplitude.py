"""How strongly each region fluctuates, against the scan's other regions."""

import numpy as np
from scipy.fft import dct


def slow_amplitudes(series: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return each region's log amplitude at low frequencies, less the median region's.

    A frequency weighs the share of the scan's power that lies above it, which needs no repetition
    time. Absent regions get 0, and so does every region of a standardized series.
    """
    rows = series.T[present]
    rows = rows - rows.mean(axis=1, keepdims=True)
    variances = np.einsum("rt,rt->r", rows, rows)
    amplitudes = np.zeros(len(present), np.float32)
    if np.log(variances).std() > 0.01:
        shares = np.square(dct((rows * variances[:, None] ** -0.5).astype("f4"), norm="ortho"))
        spectrum = shares.mean(axis=0)
        slow = np.log(shares @ (1 - spectrum.cumsum() + spectrum / 2).clip(1e-6) * variances) / 2
        amplitudes[present] = slow - np.median(slow)
    return amplitudes
