"""The other names that people give a cohort table's columns."""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hyperviz.data.formats.text import blank_missing, column_key, read_table
from hyperviz.data.roster import Note
from hyperviz.errors import InputError, listing


class Names(NamedTuple):
    """A column with a `usual` name is read. One that is only `possible` stops the reading."""

    usual: str  # matches the whole name, less all but its letters and digits
    possible: str = "$^"  # is found within the name
    numeric: bool = False


_ID = "(id|key|code|name|no|nr|num|number)"
_KIN = "(rel)?(fam|family|twin|twinpair|pair|sib|sibling|sibship|household|pedigree)"
_FILE = "(file|path|filename|filepath|matrix)?"
NAMES = {
    "participant_id": Names(f"(src)?(participant|subject|subj|sub|person|patient){_ID}?|(pt|e)?id"),
    "site": Names(
        f"(scan|scanning|imaging|mri|acquisition|study)?(site|centre|center|institution){_ID}?",
        r"(?<!po)(?<!vi)(?<!web)site|cent(re|er|ro)|zentrum|standort|scanner|institut|universit|"
        r"manufacturer|vendor|facility|batch|data_?set|device|"
        r"^((scan|imaging|mri|source|data)_?)?(cohort|study|source|project|lab|machine|location|"
        rf"hospital|clinic|city|country)_?{_ID}?$",
    ),
    "family_id": Names(
        f"{_KIN}{_ID}|fam|family|twinpair|sibship|pedigree|fid",
        rf"zygos|^(twin|pair)$|(?<![a-z])({_KIN}|kin|kinship|mother|father|parent)_?(\w+_)?"
        r"(id|idx|index|set|group|cluster)$",
    ),
    "session": Names(f"(session|ses|visit){_ID}?"),
    "age": Names(
        "(scanage|age(atscan|atmri)?)(in)?(y|yrs?|years?)?",
        r"(?<![a-z])(patient|subject|participant)?age(?![a-z])|^(age|alter|edad)(?!nt)",
        numeric=True,
    ),
    "sex": Names(
        "(biological|pt|patient)?(sex|gender)(atbirth|mf)?|mf",
        r"sex(?!u)|gender|geschlecht|^(is_?)?(fe)?male$",
    ),
    "mean_fd": Names(
        "(func)?(mean|avg|average)?(fd|framewisedisplacement)(mean)?(power|jenkinson)?(mm)?",
        r"(?<![a-z])(m|mean)?(fd|rms|(head)?motion|movement)|displacement",
        numeric=True,
    ),
    "known_label": Names("knownlabel|labelknown"),
    "preprocessing": Names("preproc(essing)?(pipeline)?"),
    "timeseries": Names(f"timeseries{_FILE}"),
    "fiber_count": Names(f"fib(er|re)(count|number){_FILE}"),
    "fiber_length": Names(f"fib(er|re)length{_FILE}"),
    **{
        name: Names(name.replace("_", "") + _FILE)
        for name in ("bold", "confounds", "fc", "sc", "fa", "region_features", "cbf")
    },
}


def is_usual(column: str, name: str) -> bool:
    return bool(re.fullmatch(NAMES[name].usual, re.sub(r"[\W_]", "", column)))


def _is_possible(column: pd.Series, name: str) -> bool:
    if not re.search(NAMES[name].possible, str(column.name)):
        return False
    values = column[blank_missing(column) != ""]
    if NAMES[name].numeric:
        return values.nunique() > 1 and values.str.fullmatch(r"[\d.,]+").mean() > 0.8
    return bool(1 < values.nunique() < len(values))


def read_people_table(path: Path, label: str) -> tuple[pd.DataFrame, list[Note]]:
    """Read a table of people, with a copy of each column under hyperviz's name for it."""
    return with_standard_names(read_table(path, "participant_id", or_else=is_id), path, label)


def is_id(column: str) -> bool:
    return is_usual(column, "participant_id")


def with_standard_names(
    table: pd.DataFrame, path: Path, label: str
) -> tuple[pd.DataFrame, list[Note]]:
    """Copy each column of a table of text to hyperviz's name for it.

    A column that matters is never passed over in silence: a site that goes unread is a leak.
    """
    notes = []
    filled = [column for column in table if blank_missing(table[column]).any()]
    labels = table.get(column_key(label))
    others = [c for c in filled if c not in NAMES and not table[c].equals(labels)]
    for name in (name for name in NAMES if name not in filled):
        usual = [c for c in others if is_usual(c, name) and _could_hold(table[c], name)]
        if name != "session" and len({tuple(pd.factorize(table[c])[0]) for c in usual}) > 1:
            raise InputError(
                f"{path} has no `{name}` column, and {_quoted(usual)} could each be it. Rename the "
                f"right one to `{name}`."
            )
        possible = [column for column in others if _is_possible(table[column], name)]
        if usual:
            table[name] = table[usual[0]]
            notes.append(Note(f"The column `{usual[0]}` was read as `{name}`"))
        elif possible and name not in table:
            raise InputError(
                f"{path} has no `{name}` column, but has {_quoted(possible)}. If that is it, "
                f"rename it to `{name}`. If not, add an empty column called `{name}`."
            )
    if "participant_id" not in table:
        raise InputError(f"{path} has no IDs. Put them in a column called `participant_id`.")
    for column in (column for column in others if is_usual(column, "participant_id")):
        _refuse_ids_of_scans(table, column, path)
    return table, notes


def _could_hold(column: pd.Series, name: str) -> bool:
    """`family` may be a history of the illness, and `FD` a test's score."""
    if name == "mean_fd":
        return not pd.to_numeric(column, errors="coerce").median() > 5
    return (
        name != "family_id" or not column.str.casefold().isin(["yes", "no", "true", "false"]).any()
    )


def _refuse_ids_of_scans(table: pd.DataFrame, other: str, path: Path) -> None:
    rows = table[blank_missing(table[other]) != ""]
    ids = rows.groupby([other, *["site"] * ("site" in table)])["participant_id"].nunique()
    if len(ids) > 2 and ids.max() > 1:
        raise InputError(
            f"{path}: rows with one `{other}` have several values of `participant_id`. If they are "
            f"one person's scans, put `{other}` in its place. If not, rename `{other}`."
        )


def _quoted(columns: list[str]) -> str:
    return listing(f"`{column}`" for column in columns)
