"""Fill in what a run of format 1 did not record. Its files stay as they are."""

import numpy as np
import pandas as pd

from hyperviz.data.cohort import BLANK, INFINITE, LACKING
from hyperviz.data.roster import Note


def roster(table: pd.DataFrame, notes: list[str], fisher_z: bool | None) -> pd.DataFrame:
    """It knew no families. Its matrices' diagonals were infinite if it noted Fisher z unasked."""
    unasked = fisher_z is None and any(note.startswith("Fisher z") for note in notes)
    had_matrix = (table["time_points"] == 0) & ~table["flags"].str.contains(LACKING["fmri"])
    return table.assign(
        family=table["person"],
        family_id="",
        diagonal=np.where(had_matrix, INFINITE if unasked else BLANK, ""),
    )


def predictions(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(family=table["person"])


def note(text: str) -> Note:
    """Any of its notes may name a person or a file."""
    return Note("", text)
