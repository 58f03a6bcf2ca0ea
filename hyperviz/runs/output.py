"""Where a table may be written: never over a file that is not its own, unchanged, earlier self."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from hyperviz.errors import InputError
from hyperviz.files import write_csv, write_text
from hyperviz.runs.folder import MANIFEST


def output_file(name: str | Path) -> Path:
    path = Path(name).expanduser()
    if path.is_dir() or path.suffix.lower() != ".csv":
        raise InputError(f"{name} cannot take the table. Give --out a file name that ends in .csv.")
    return path


def refuse_to_replace(path: Path, columns: Iterable[str], telltale: str) -> None:
    """Stop, unless `path` is free or holds a table like this one, with its `telltale` column.

    A receipt shows whether it was edited. A table that was moved has none, and is taken for its
    own if it lies outside any run and has no other columns.
    """
    if not path.exists():
        return
    with path.open("rb") as file:
        header = set(file.readline(2**20).decode(errors="replace").rstrip("\n").split(","))
    if _receipt(path).is_file():
        is_own = _receipt(path).read_bytes() == _digest(path).encode()
    else:
        in_run = any((folder / MANIFEST).is_file() for folder in path.resolve().parents)
        is_own = header <= set(columns) and not in_run
    if not (is_own and telltale in header):
        raise InputError(
            f"{path} exists, and is not this command's own output, unchanged. It was left as it "
            "is: choose another --out, or delete it."
        )


def save_table(path: Path, table: pd.DataFrame, telltale: str) -> None:
    refuse_to_replace(path, table.columns, telltale)
    write_csv(path, table)
    write_text(_receipt(path), _digest(path))


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.hyperviz")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
