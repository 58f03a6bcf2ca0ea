"""Region tables (`code, name, x, y, z`), and matching a file's columns to one."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from hyperviz.data.formats.array import NamedArray, Names
from hyperviz.data.formats.nifti import LabelImage, is_image
from hyperviz.data.formats.text import as_numbers, column_key, read_table
from hyperviz.errors import InputError, listing

AAL116 = "aal116"
AXES = ["x", "y", "z"]


def load_atlas(atlas: str, image: str | None = None) -> pd.DataFrame:
    """Return the regions of the built-in AAL, a region table or a label image.

    A table without coordinates takes them from its label `image`; otherwise they are NaN.
    """
    if atlas.casefold() in (AAL116, "aal"):
        return _aal().copy()
    path = Path(atlas).expanduser()
    if not path.exists():
        raise InputError(
            f"There is no atlas {atlas}. Give `{AAL116}`, or the path of a region table or a label "
            "image."
        )
    if is_image(atlas):
        return _from_image(LabelImage(path))
    regions = _from_table(path)
    if image and regions[AXES].isna().all(axis=None):
        labels = LabelImage(Path(image).expanduser())
        if len(labels.names) == len(regions):
            regions[AXES] = labels.centres().to_numpy()[region_order(labels.names, regions, image)]
    return regions


@cache
def _aal() -> pd.DataFrame:
    return _from_table(Path(__file__).with_name("aal116.tsv"))


def _from_table(path: Path) -> pd.DataFrame:
    table = read_table(path, required="name")
    regions = _regions(table["name"].tolist())
    if codes := [column for column in ("code", "index") if column in table]:  # BIDS says `index`
        regions["code"] = table[codes[0]].to_numpy()
    for axis in set(AXES) & set(table):
        regions[axis] = as_numbers(table[axis], path).to_numpy()
    if len(twice := regions["code"][regions["code"].duplicated()]):
        raise InputError(f"{path} lists the region {listing(twice)} twice. Keep one row of each.")
    background = regions["name"].str.casefold().isin(["background", "unknown"])
    return regions[~(background & (regions["code"] == "0"))].reset_index(drop=True)


def _from_image(labels: LabelImage) -> pd.DataFrame:
    if _column_order(labels.names, _aal()):
        return _aal().copy()
    regions = _regions(labels.names)
    regions[AXES] = labels.centres().to_numpy()
    return regions


def _regions(names: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame({"code": names, "name": names, **dict.fromkeys(AXES, np.nan)})


def infer_atlas(sample: Sequence[NamedArray]) -> pd.DataFrame:
    """Return the regions that most of the sampled files share.

    A count of 116 alone is not taken for AAL: other atlases have 116 regions too.
    """
    # Rows that are named, under columns that are not, are the regions.
    sample = [
        array.transposed()
        if array.rows and not _only_counts(array.rows) and _only_counts(array.header or ("0",))
        else array
        for array in sample
    ]
    # One stray file's header does not outvote the shape of the rest.
    sizes = Counter(size for array in sample for size in set(array.values.shape))
    headers = Counter(
        array.header
        for array in sample
        if array.header and 2 * sizes[len(array.header)] >= sizes.most_common(1)[0][1]
    )
    if headers:
        header = headers.most_common(1)[0][0]
        aal = load_atlas(AAL116)
        return aal if _column_order(header, aal) else _regions(header)
    columns, rows = (
        Counter(g.values.shape[axis] for g in sample).most_common(1)[0] for axis in (1, 0)
    )
    if rows[0] != columns[0] and columns[1] < min(rows[1], 0.9 * len(sample)):
        raise InputError(
            f"The series files mostly have {rows[0]} rows but differ in their columns, so they "
            "look like regions x time. Save them as time x regions, or name the atlas with the "
            "`atlas` setting."
        )
    return _regions([str(number) for number in range(1, columns[0] + 1)])


def _column_order(header: Sequence[str], regions: pd.DataFrame) -> list[int] | None:
    position = {column_key(name): column for column, name in enumerate(header)}
    for key in "code", "name":
        wanted = list(map(column_key, regions[key].tolist()))
        if len(header) == len(position) == len(wanted) and position.keys() == set(wanted):
            return [position[name] for name in wanted]
    return None


def region_order(names: Names, regions: pd.DataFrame, source: str) -> list[int]:
    """Return where each of the atlas's regions lies among as many named rows or columns."""
    if names and (order := _column_order(names, regions)):
        return order
    if names and not _only_counts(names) and list(names) != regions["name"].tolist():
        raise InputError(
            f"{source} names other regions ({listing(names, 3)}) than the cohort "
            f"({listing(regions['name'], 3)}). Use one atlas for every scan."
        )
    return list(range(len(regions)))


def _only_counts(header: Sequence[str]) -> bool:
    """Whether the names merely number the columns, as `0, 1, …` or `V1, V2, …` do."""
    stem = header[0][:-1]
    return any(
        list(header) == [f"{stem}{start + n}" for n in range(len(header))] for start in (0, 1)
    )
