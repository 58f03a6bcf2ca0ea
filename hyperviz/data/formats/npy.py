"""NumPy's .npy files. Nothing is unpickled."""

from pathlib import Path

import numpy as np

from hyperviz.data.formats.array import NamedArray, as_matrix
from hyperviz.data.limits import check_shape
from hyperviz.errors import InputError


def read_npy(path: Path) -> NamedArray:
    try:
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        shape = mapped.shape
    except (ValueError, EOFError, AttributeError) as error:
        raise InputError(
            f"{path} is not a readable .npy array of numbers. Save it again."
        ) from error
    check_shape(path, shape)
    return NamedArray(as_matrix(mapped, path))
