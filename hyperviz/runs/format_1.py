"""Fill in what a run of format 1 did not record. Its files stay as they are."""

import re

import numpy as np
import pandas as pd

from hyperviz.data.cohort import BLANK, INFINITE
from hyperviz.data.flags import Flag, has_flag
from hyperviz.data.roster import Note

# Release 0.1.0 kept only these sentences. They stay as they are when a flag is reworded.
_SENTENCES = {
    "no fMRI": Flag.NO_FMRI,
    "no DTI": Flag.NO_DTI,
    "no ASL": Flag.NO_ASL,
    "no signal in .*": Flag.NO_SIGNAL,
    "no ASL features in .*": Flag.NO_FEATURES,
    "same recording as .*": Flag.SAME_RECORDING,
    "too few scans from this site: pooled statistics used": Flag.SMALL_SITE,
    "no training site has both classes, so the model learned nothing": Flag.LEARNED_NOTHING,
    "the encoder was pretrained on this scan, without its label": Flag.PRETRAINED_ON,
}


def _code(sentence: str) -> Flag:
    matching = (flag for pattern, flag in _SENTENCES.items() if re.fullmatch(pattern, sentence))
    return next(matching, Flag.OTHER)


def _codes(sentences: str) -> str:
    return " ".join(map(_code, sentences.split("; "))) if sentences else ""


def roster(table: pd.DataFrame, notes: list[str], fisher_z: bool | None) -> pd.DataFrame:
    """It knew no families. Its matrices' diagonals were infinite if it noted Fisher z unasked."""
    unasked = fisher_z is None and any(note.startswith("Fisher z") for note in notes)
    codes = table["flags"].map(_codes)
    had_matrix = (table["time_points"] == 0) & ~has_flag(codes, Flag.NO_FMRI)
    return table.assign(
        family=table["person"],
        family_id="",
        diagonal=np.where(had_matrix, INFINITE if unasked else BLANK, ""),
        flag_codes=codes,
    )


def predictions(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(family=table["person"], note_codes=table["note"].map(_codes))


def note(text: str) -> Note:
    """Any of its notes may name a person or a file."""
    return Note("", text)
