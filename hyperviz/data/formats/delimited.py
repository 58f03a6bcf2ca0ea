"""Numbers as delimited text (.csv, .tsv, .txt, .1D), with or without names."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import simdjson

from hyperviz.data.formats.array import NamedArray, Names
from hyperviz.data.formats.text import MISSING, SEPARATORS, read_text
from hyperviz.data.limits import MAX_FILE_BYTES, check_shape, checked_lines
from hyperviz.errors import InputError

_NUMBER = re.compile(r"[+\-\u2212]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?inf", re.IGNORECASE)
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #DIV/0!
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_delimited(path: Path) -> NamedArray:
    """A short row is an error, never the end of a shorter scan."""
    text = read_text(path, MAX_FILE_BYTES)
    lines = {
        number: line
        for number, line in enumerate(checked_lines(path, text), start=1)
        if line.strip(' \t,;|"')
    }
    if len(lines) < 2:
        raise InputError(f"{path} holds no table of numbers. Export it again.")
    sample = list(lines.values())[len(lines) // 2]
    separator = next((mark for mark in SEPARATORS if mark in sample.strip()), None)
    if separator == "," and re.search(r"\d\s+-?\d+,\d", sample):
        separator = None  # decimal commas between spaces
    width = len(_cells(sample, separator))
    check_shape(path, (len(lines), width))
    header, first = _find_header(path, lines, separator, width)
    body = {
        n: line
        for n, line in lines.items()
        if n >= first and not ("#" in line and _COMMENT.match(line))
    }
    if abs(len(body) - width) <= 1:
        _refuse_thousands(path, body, separator)
    try:
        array = NamedArray(_parse_plain(list(body.values()), separator), header)
    except ValueError:
        array = _parse_by_cell(path, body, separator, header)
    return without_counters(array)


def _parse_plain(lines: list[str], separator: str | None) -> np.ndarray:
    """Parse rows of nothing but numbers, or raise ValueError.

    Most programs write numbers as JSON does, and its parser is several times as fast as numpy's.
    """
    mark = separator or ","
    rows = lines if separator else [mark.join(line.split()) for line in lines]
    text = mark.join(rows)
    with suppress(ValueError, TypeError, RuntimeError):
        if "[" not in text and (separator == "," or not any("," in line for line in lines)):
            numbers: Any = simdjson.Parser().parse(f"[{text.replace(mark, ',')}]".encode())
            if len({row.count(mark) for row in rows}) == 1:
                return np.frombuffer(numbers.as_buffer(of_type="d")).reshape(len(rows), -1)
    return np.loadtxt(lines, delimiter=separator, comments=None, ndmin=2)


def _cells(line: str, separator: str | None) -> list[str]:
    cells = [cell.strip().strip('"') for cell in line.split(separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or cell.casefold() in MISSING


def _names_in(line: str, separator: str | None) -> Names:
    """Return the names on a line, or None if it is a row of data."""
    if not _COMMENT.match(line):
        cells = [cell for cell in _cells(line, separator) if cell]
        if 2 * sum(map(_is_value, cells)) > len(cells):
            return None
    return tuple(name.lstrip("#") for name in _cells(line.lstrip("# "), separator))


def _find_header(
    path: Path, lines: dict[int, str], separator: str | None, width: int
) -> tuple[Names, int]:
    """Return the column names, and the number of the first line of data below any titles."""
    header = None
    for number, line in lines.items():
        names = _names_in(line, separator)
        if names is None:
            return header, number
        if len(names) >= max(2, width - 1):  # R names no column of row names
            header = names
    raise InputError(f"{path} holds no rows of numbers. Check that it is the right file.")


def _refuse_thousands(path: Path, body: dict[int, str], separator: str | None) -> None:
    """In a matrix of counts such as 693 and 1.185, the point may well mark thousands."""
    grouped, plain = None, False
    for number, line in body.items():
        for cell in filter(_NUMBER.fullmatch, _cells(line, separator)):
            if _GROUPED.fullmatch(cell):
                grouped = grouped or f"line {number}: {cell!r}"
            elif cell.isdigit() and len(cell) <= 3:
                plain |= cell != "0"
            else:
                return
    if grouped and plain:
        raise InputError(
            f"{path}, {grouped} could be a fraction or thousands. Save the file without thousands "
            "separators."
        )


def _parse_by_cell(
    path: Path, body: dict[int, str], separator: str | None, header: Names
) -> NamedArray:
    """The slow path: columns of text, quotes, decimal commas, gaps, or the exact place of a fault.

    The first column of distinct texts names the rows.
    """
    width = max(len(header or ()), *(len(_cells(line, separator)) for line in body.values()))
    check_shape(path, (len(body), width))
    values = np.full((len(body), width), np.nan)
    texts: dict[int, dict[int, str]] = defaultdict(dict)  # by column and line
    for row, (number, line) in zip(values, body.items(), strict=True):
        cells = _cells(line, separator)
        if len(line.split(separator)) < width:
            raise InputError(
                f"{path}, line {number}, has {len(cells)} values where others have {width}. "
                "The file looks cut off: download or export it again."
            )
        for column, cell in enumerate(cells):
            if _NUMBER.fullmatch(cell):
                row[column] = float(cell.replace(",", ".").replace("\u2212", "-"))
            elif cell.casefold() not in MISSING:
                texts[column][number] = cell
    for column, found in texts.items():
        number, cell = next(iter(found.items()))
        if not np.isnan(values[:, column]).all() or _NUMBER.fullmatch(cell.split()[0]):
            raise InputError(f"{path}, line {number}: {cell[:30]!r} is not a number. Correct it.")
    names = (tuple(found.get(line, "") for line in body) for _, found in sorted(texts.items()))
    rows = next((column for column in names if len(set(column)) == len(body)), None)
    kept = [column for column in range(width) if column not in texts]
    if not kept:
        raise InputError(f"{path} holds no columns of numbers. Check that it is the right file.")
    if header and len(header) == width:
        header = tuple(header[column] for column in kept)
    return NamedArray(values[:, kept], header, rows)


def _are_codes(values: np.ndarray) -> bool:
    return bool((values == np.round(values)).all()) and len(set(values)) == len(values) > 2


def _counts_up(values: np.ndarray) -> bool:
    return len(values) > 2 and values[0] in (0, 1, 2) and bool((np.diff(values) == 1).all())


def _as_names(codes: np.ndarray) -> tuple[str, ...]:
    return tuple(f"{code:.0f}" for code in codes)


def without_counters(array: NamedArray) -> NamedArray:
    """Take out a first row of region codes and a first column of row numbers or region codes,
    which look like data.
    """
    values, header, rows = array
    if header is None and len(values) > 1 and _are_codes(values[0, 1:]):
        fractions = (np.isfinite(values[1]) & (values[1] != np.round(values[1]))).any()
        bordered = np.isnan(values[0, 0]) or len(values) == values.shape[1] + 1
        ascending = (np.diff(values[0, 1:]) > 0).all()
        if fractions or (bordered and ascending) or _counts_up(values[0, 1:]):
            header, values, rows = _as_names(values[0]), values[1:], rows and rows[1:]
    if rows is None and values.shape[1] > 1:
        first = values[:, 0]
        titled = header and (
            header[0].casefold() in ("code", "region", "node", "label", "roi", "time", "")
            or (len(header) == len(first) + 1 and header[1:] == _as_names(first))
        )
        if (_counts_up(first) and first[0] < 2) or (titled and len(set(first)) == len(first)):
            values, rows = values[:, 1:], _as_names(first) if _are_codes(first) else None
    header = header and header[-values.shape[1] :]
    return NamedArray(values, header if header and len(header) == values.shape[1] else None, rows)
