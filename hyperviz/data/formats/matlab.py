"""MATLAB's .mat files, of any version."""

import re
import zlib
from pathlib import Path

import numpy as np

from hyperviz.data.formats.array import NamedArray, as_matrix
from hyperviz.data.limits import check_shape
from hyperviz.errors import InputError, listing

_VARIABLE = re.compile(r"(.*\.mat):(\w+)", re.IGNORECASE)
_MATLAB_NUMBERS = ("double", "single", "sparse", "int", "uint")


def file_and_variable(path: Path) -> tuple[Path, str | None]:
    named = _VARIABLE.fullmatch(path.name)
    return (path.with_name(named[1]), named[2]) if named else (path, None)


def read_mat(path: Path) -> NamedArray:
    """Read the variable that `FILE.mat:VARIABLE` names, or the file's only matrix."""
    import h5py
    from scipy.io.matlab import MatReadError

    path, variable = file_and_variable(path)
    with path.open("rb"):  # so that a missing file is not called damaged
        read = _read_hdf5 if h5py.is_hdf5(path) else _read_classic
    try:
        return NamedArray(as_matrix(read(path, variable), path))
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
