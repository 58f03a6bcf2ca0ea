"""What the layouts of tools' output folders share: one choice of output, and a table of people."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hyperviz.data.columns import read_people_table
from hyperviz.data.options import CohortOptions
from hyperviz.data.roster import Note
from hyperviz.data.scan_table import ScanTable, checked_scan_table
from hyperviz.errors import InputError, listing


class People(NamedTuple):
    table: pd.DataFrame
    path: Path
    notes: list[Note] = []


def choose_output(folder: Path, outputs: Collection[str], derivative: str | None) -> str:
    """Return the one output whose name has every `_`-separated part of `derivative`."""
    wanted = set(derivative.split("_")) if derivative else set()
    matching = sorted(name for name in outputs if wanted <= set(name.split("_")))
    if derivative in matching:
        return derivative
    if len(matching) != 1:
        fault = "several kinds of output" if matching else f"no {derivative} files"
        raise InputError(
            f"{folder} has {fault}. Choose one with --set derivative=NAME, from: "
            f"{listing(matching or sorted(outputs), 30)}."
        )
    return matching[0]


def nearby(folder: Path, pattern: str) -> Path | None:
    """Find a file in a folder or the two above it, as from `study/derivatives/tool`."""
    places = [folder, *folder.parents[:2]]
    return next((file for place in places for file in sorted(place.glob(pattern))), None)


def read_people(folder: Path, options: CohortOptions) -> People | None:
    given = options.participants and Path(options.participants).expanduser()
    path = given or nearby(folder, "participants.[tc]sv") or nearby(folder, "participants.xlsx")
    if not path:
        return None
    table, notes = read_people_table(path, options.label)
    return People(table, path, notes)


def with_people(scans: pd.DataFrame, folder: Path, output: str, known: People | None) -> ScanTable:
    """List a folder's scans with what a table says of their people, and its people with no scan."""
    people, path, notes = known or People(scans[["participant_id"]].drop_duplicates(), folder)
    people = people.drop(columns=scans.columns.drop("participant_id"), errors="ignore")
    people = people.drop_duplicates().rename_axis("line").reset_index()
    if len(twice := people["participant_id"][people["participant_id"].duplicated()]):
        raise InputError(
            f"{path} lists {listing(twice.unique())} twice. Keep one row per person, or give a "
            "cohort table with a row per scan."
        )
    spelt = {name.removeprefix("sub-"): name for name in scans["participant_id"]}
    people["participant_id"] = [
        spelt.get(name.removeprefix("sub-"), name) for name in people["participant_id"]
    ]
    listed = scans["participant_id"].isin(people["participant_id"])
    table = people.merge(scans, how="left", on="participant_id").set_index("line").fillna("")
    found = checked_scan_table(table, path, f"{folder} ({output})", notes)
    if known:
        found.notes.append(Note("People's details come from a table", str(path)))
    else:
        found.label_help = "Put a participants.tsv in the folder, or --set participants=FILE."
    if not listed.all():
        strangers = scans["participant_id"][~listed].unique()
        found.notes.append(
            Note(
                f"{len(strangers)} people have files but no row in {path.name}, and were not read",
                listing(strangers, 50),
            )
        )
    return found
