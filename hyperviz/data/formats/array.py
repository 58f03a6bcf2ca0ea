"""What every format is read into: a 2-D array, with any names of its columns and rows."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from hyperviz.errors import InputError

Names = tuple[str, ...] | None


class NamedArray(NamedTuple):
    """A file's numbers, and the names of its columns and rows if it has any."""

    values: np.ndarray
    header: Names = None
    rows: Names = None

    def transposed(self) -> "NamedArray":
        return NamedArray(self.values.T, self.rows, self.header)


def as_matrix(values: np.ndarray, path: Path | str) -> np.ndarray:
    """Return a 2-D copy in float64."""
    if values.dtype.kind not in "fiub":
        raise InputError(f"{path} must hold real numbers, not {values.dtype}. Save it again.")
    table = np.array(values, dtype=float).squeeze()
    if table.ndim != 2 or not table.size:
        raise InputError(f"{path} must hold a 2-D array, not one of shape {values.shape}.")
    return table
