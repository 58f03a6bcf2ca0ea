"""Where a table may be written: never over a file that is not its own, unchanged, earlier self."""

import hashlib
from pathlib import Path

import pandas as pd

from hyperviz.errors import InputError
from hyperviz.files import to_csv, write_text


def output_file(name: str | Path) -> Path:
    path = Path(name).expanduser()
    if path.is_dir() or path.suffix.lower() != ".csv":
        raise InputError(f"{name} cannot take the table. Give --out a file name that ends in .csv.")
    return path


def refuse_to_replace(path: Path, telltale: str, text: str | None = None) -> None:
    """Stop, unless `path` is free or holds this command's table, which has a `telltale` column.

    A receipt shows that it is unedited. Without one, it must hold the very `text` to be written.
    """
    if not path.exists():
        return
    with path.open("rb") as file:
        is_own = telltale.encode() in file.readline(2**20).split(b",")
    if is_own and _receipt(path).is_file():
        is_own = _receipt(path).read_bytes() == _digest(path).encode()
    elif is_own and text is not None:
        is_own = path.read_bytes() == text.encode()
    if not is_own:
        raise InputError(
            f"{path} exists, and is not this command's own output, unchanged. It was left as it "
            "is: choose another --out, or delete it."
        )


def save_table(path: Path, table: pd.DataFrame, telltale: str) -> None:
    refuse_to_replace(path, telltale, text := to_csv(table))
    write_text(path, text)
    write_text(_receipt(path), _digest(path))


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.hyperviz")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
