"""Arrays in NumPy's and MATLAB's formats. Neither reader unpickles anything."""

import zlib
from pathlib import Path

import numpy as np

from hyperviz.data.limits import check_shape
from hyperviz.errors import InputError, listing

_MATLAB_NUMBERS = ("double", "single", "sparse", "int", "uint")


def read_npy(path: Path) -> np.ndarray:
    try:
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        shape = mapped.shape
    except (ValueError, EOFError, AttributeError) as error:
        raise InputError(
            f"{path} is not a readable .npy array of numbers. Save it again."
        ) from error
    check_shape(path, shape)
    return _as_table(mapped, path)


def read_mat(path: Path, variable: str | None) -> np.ndarray:
    """Read the named variable of a MATLAB file of any version, or its only matrix."""
    import h5py
    from scipy.io.matlab import MatReadError

    with path.open("rb"):  # so that a missing file is not called damaged
        read = _read_hdf5 if h5py.is_hdf5(path) else _read_classic
    try:
        return _as_table(read(path, variable), path)
    except InputError:
        raise
    except (OSError, ValueError, TypeError, LookupError, MatReadError, zlib.error) as error:
        raise InputError(f"{path} is not a readable .mat file. Save it again.") from error


def _read_classic(path: Path, variable: str | None) -> np.ndarray:
    from scipy.io import loadmat, whosmat
    from scipy.sparse import issparse

    shapes = {
        name: shape for name, shape, kind in whosmat(path) if kind.startswith(_MATLAB_NUMBERS)
    }
    name = _choose(path, shapes, variable)
    values = loadmat(path, variable_names=[name])[name]
    return np.asarray(values.toarray() if issparse(values) else values)


def _read_hdf5(path: Path, variable: str | None) -> np.ndarray:
    import h5py

    with h5py.File(path) as file:
        # HDF5 can point into other files, which MATLAB never does.
        items = {n: file[n] for n in file if isinstance(file.get(n, getlink=True), h5py.HardLink)}
        shapes = {
            name: item.shape
            for name, item in items.items()
            if isinstance(item, h5py.Dataset)
            and item.dtype.kind in "fiu"
            and not (item.external or item.is_virtual)
        }
        return np.asarray(items[_choose(path, shapes, variable)]).T  # MATLAB stores by column


def _choose(path: Path, shapes: dict[str, tuple[int, ...]], variable: str | None) -> str:
    matrices = [name for name, shape in shapes.items() if sum(n > 1 for n in shape) >= 2]
    if not matrices:
        raise InputError(
            f"{path} holds no full matrix of numbers. Save the matrix as a variable of its own, "
            "outside any struct or cell."
        )
    name = variable or (matrices[0] if len(matrices) == 1 else None)
    if name is None or name not in matrices:
        raise InputError(
            f"{path} holds {listing(matrices)}{f', and no `{name}`' if name else ''}. Name the "
            f"one to read after a colon, as in {path.name}:{matrices[0]}."
        )
    check_shape(path, shapes[name])
    return name


def _as_table(values: np.ndarray, path: Path) -> np.ndarray:
    if values.dtype.kind not in "fiub":
        raise InputError(f"{path} must hold real numbers, not {values.dtype}. Save it again.")
    table = np.array(values, dtype=float).squeeze()
    if table.ndim != 2 or not table.size:
        raise InputError(f"{path} must hold a 2-D array, not one of shape {values.shape}.")
    return table
