"""Keep computed arrays on disk under a digest of their inputs, so that processes share the work."""

import hashlib
import os
import random
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from hyperviz import __version__
from hyperviz.files import atomic

VARIABLE, TEMPORARY = "HYPERVIZ_CACHE", ".hyperviz-cache"
MOST_BYTES = 8 * 2**30
_SPARE_BYTES = 2**30  # of the disk, so that the cache is never what fills it
Arrays = dict[str, np.ndarray]


@contextmanager
def sharing(folder: Path) -> Iterator[None]:
    """Cache inside `folder` for a while, unless the environment already names a cache.

    The entries are connectivity of real people, so they are not left lying about unasked.
    """
    if os.environ.get(VARIABLE):
        yield
        return
    folder = folder.expanduser().absolute()
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    os.environ[VARIABLE] = str(folder / TEMPORARY)
    try:
        yield
    finally:
        del os.environ[VARIABLE]
        shutil.rmtree(folder / TEMPORARY, ignore_errors=True)
        with suppress(OSError):
            for path in made:
                path.rmdir()


def remembered(
    inputs: Iterable[str | np.ndarray], compute: Callable[[], Arrays], keep: bool = True
) -> Arrays:
    """Return what `compute` gives for these inputs, from the cache if it is there. Do not alter it.

    A cache that cannot be read or written costs time and nothing else.
    """
    if not (folder := os.environ.get(VARIABLE)):
        return compute()
    entry = Path(folder).expanduser() / "entries" / _digest(inputs)
    with ExitStack() as held:
        with suppress(OSError, ValueError, EOFError):
            if keep:
                entry.parent.mkdir(0o700, parents=True, exist_ok=True)
                held.enter_context(FileLock(entry.with_suffix(".lock")))
            return _read(entry)
        arrays = compute()
        if keep:
            with suppress(OSError):
                _write(entry, arrays)
        return arrays


def shared_map(
    function: Callable[..., np.ndarray], arguments: Sequence[Callable[[], tuple]], keep: bool
) -> list[np.ndarray]:
    """Remember a function of arrays. Processes take their own orders, and so share the work."""

    def result(arrays: tuple) -> np.ndarray:
        inputs = [function.__name__, *arrays]
        return remembered(inputs, lambda: {"result": function(*arrays)}, keep)["result"]

    order = random.Random().sample(range(len(arguments)), len(arguments))
    results = {number: result(arguments[number]()) for number in order}
    return [results[number] for number in range(len(arguments))]


def _digest(inputs: Iterable[str | np.ndarray]) -> str:
    digest = hashlib.sha256(__version__.encode())
    for part in inputs:
        if isinstance(part, str):
            digest.update(repr(part).encode())
        else:
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def _read(entry: Path) -> Arrays:
    """Map the arrays, so that processes share their memory too."""
    names = (entry / "names").read_text().split()
    os.utime(entry)
    return {name: np.asarray(np.load(entry / f"{name}.npy", mmap_mode="r")) for name in names}


def _write(entry: Path, arrays: Arrays) -> None:
    size = sum(values.nbytes for values in arrays.values())
    shutil.rmtree(entry, ignore_errors=True)
    if shutil.disk_usage(entry.parent).free < size + _SPARE_BYTES:
        return
    with atomic(entry) as draft:
        draft.mkdir()
        (draft / "names").write_text(" ".join(arrays))
        for name, values in arrays.items():
            np.save(draft / f"{name}.npy", values, allow_pickle=False)
    total, entries = 0, entry.parent.glob("[0-9a-f]" * 64)
    for other in sorted(entries, key=lambda path: -path.stat().st_mtime):
        total += sum(file.stat().st_size for file in other.iterdir())
        if total > MOST_BYTES and other != entry:
            shutil.rmtree(other)
