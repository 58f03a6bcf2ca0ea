"""The account of a cohort: who was listed, who was left out and why, and who was used."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hyperviz.data.flags import read_marks, sentences
from hyperviz.data.selection import CLASS_NOT_CHOSEN, SITE_NOT_CHOSEN
from hyperviz.errors import listing

SIMULATED = "Simulated data: no real person was scanned."
COLUMNS = [
    *("scan", "participant_id", "session", "site", "age", "sex", "mean_fd", "label", "known_label"),
    *("left_out", "detail", "time_points", "amplitude", "flags", "person", "family", "family_id"),
    *("diagonal", "preprocessing", "flag_codes"),
]


class Note(NamedTuple):
    """Something to know of how a cohort was read. Only `private` may name a person or a file."""

    public: str
    private: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, self)).removesuffix(".") + "."


@dataclass(frozen=True)
class Roster:
    """`table` has a row per listed scan, with the `COLUMNS` and any others of the user's.

    `scan` numbers those used; the rest have a `left_out` reason.
    """

    table: pd.DataFrame
    name: str
    simulated: bool
    notes: list[Note]

    @property
    def title(self) -> str:
        """The name, without the folders that it lies in."""
        return Path(self.name).name if Path(self.name).is_absolute() else self.name

    @property
    def used(self) -> pd.DataFrame:
        """The scans used, indexed by scan number."""
        used = self.table[self.table["left_out"] == ""]
        return used.astype(dict.fromkeys(["scan", "person", "family"], int)).set_index("scan")

    def to_keep(self, columns: Sequence[str]) -> pd.DataFrame:
        """Return what a run may keep: `COLUMNS` and these `columns` of the scans used, who was
        left out by a fault, and only a count of those who were not chosen.
        """
        table = self.table[list(dict.fromkeys([*COLUMNS, *columns]))].astype(object)
        who = ["participant_id", "session", "site", "detail"]
        table.loc[table["left_out"] != "", table.columns.drop([*who, "left_out"])] = None
        table.loc[table["left_out"].isin([SITE_NOT_CHOSEN, CLASS_NOT_CHOSEN]), who] = None
        numbers = dict.fromkeys(["scan", "person", "family", "time_points"], "Int64")
        return table.fillna({"known_label": False, "time_points": 0}).astype(numbers)

    def by_site(self) -> pd.DataFrame:
        """Return each site's count of each class, with its typical age, motion and scan length."""
        used = self.used
        counts = pd.crosstab(used["site"], used["label"].replace("", "no label"))
        typical = used.groupby("site")[["age", "mean_fd", "time_points"]].median().round(2)
        typical["time_points"] = typical["time_points"].where(typical["time_points"] > 0)
        typical.columns = pd.Index(["median age", "median motion (mm)", "median time points"])
        table = counts.join(typical.dropna(axis=1, how="all"))
        return table.rename_axis(columns=None).reset_index()

    @staticmethod
    def reasons_in(table: pd.DataFrame) -> str:
        """Describe who was left out of a roster's table, by reason."""
        lines = []
        for reason, rows in table[table["left_out"] != ""].groupby("left_out", sort=False):
            lines.append(f"  {len(rows):>5} {reason}: {listing(rows['participant_id'], 5)}")
            details = dict.fromkeys(rows["detail"].head(10))
            lines += [f"          {detail}" for detail in details if detail]
        return "\n".join(lines)

    def __str__(self) -> str:
        """Count the scans. This goes into reports and notebooks, so it names nobody."""
        reasons = self.table["left_out"][self.table["left_out"] != ""].value_counts(sort=False)
        left_out = "\n".join(f"  {count:>5} {reason}" for reason, count in reasons.items())
        notes = [str(Note(note.public)) for note in self.notes if note.public]
        return self._described(self.title, left_out, notes)

    def by_name(self) -> str:
        """Count the scans, and name those that were left out or flagged."""
        flagged = self.used[self.used["flag_codes"] != ""]
        lines = [
            f"  {row.participant_id}: "
            + sentences(mark.shortened() for mark in read_marks(row.flags, row.flag_codes))
            + f". {row.detail}" * bool(row.detail)
            for row in flagged.head(10).itertuples()
        ]
        lines += [f"  and {len(flagged) - 10} more"] * (len(flagged) > 10)
        return self._described(
            self.name, self.reasons_in(self.table), [*lines, *map(str, self.notes)]
        )

    def _described(self, name: str, left_out: str, ending: list[str]) -> str:
        used = self.used
        flagged = (used["flag_codes"] != "").sum()
        known = used["family"].isin(used["family"][used["known_label"]]).sum()
        lines = [
            f"{name}. {SIMULATED}" if self.simulated else name,
            f"Listed: {len(self.table)} scans",
            f"Left out: {len(self.table) - len(used)}",
            left_out,
            f"Used: {len(used)} scans of {used['person'].nunique()} people",
            self.by_site().to_string(index=False),
            f"Scans of people with a known label, which are never scored: {known}" if known else "",
            f"Flagged, and used: {flagged}" if flagged else "",
            *ending,
        ]
        return "\n".join(filter(None, lines))
