"""Excel workbooks, as the text that their cells show."""

import re
import zipfile
from pathlib import Path
from typing import Any

from hyperviz.data.limits import MAX_FILE_BYTES, check_bytes
from hyperviz.errors import InputError

Rows = list[tuple[int, list[str]]]
_MOST_ROWS, _MOST_COLUMNS = 200_000, 1000


def read_sheets(path: Path) -> dict[str, Rows]:
    """Return each sheet's rows that hold anything, with their numbers."""
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            check_bytes(path, sum(part.file_size for part in archive.infolist()), MAX_FILE_BYTES)
        with path.open("rb") as file:
            book = load_workbook(file, read_only=True, data_only=True)
            return {sheet.title: _rows(sheet, path) for sheet in book.worksheets}
    except InputError:
        raise
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(
            f"{path} is not a readable .xlsx workbook. Save it again without a password, or as CSV."
        ) from error


def _rows(sheet: Any, path: Path) -> Rows:
    sheet.reset_dimensions()  # some programs record them wrongly
    rows = []
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        if any(texts := [_shown(cell) for cell in cells[:_MOST_COLUMNS]]):
            rows.append((number, texts))
        if len(rows) > _MOST_ROWS:
            raise InputError(
                f"{path} has over {_MOST_ROWS:,} rows. Check that it is the right file."
            )
    return rows


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        # Excel keeps the ID 0050003 as the number 50003 with the format 0000000.
        digits = len(cell.number_format) if re.fullmatch("0+", cell.number_format or "") else 0
        return f"{value:.0f}".zfill(digits)
    return "" if value is None else str(value).strip()
