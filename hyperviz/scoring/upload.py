"""Score one person's files, given as bytes. Nothing of them is kept."""

import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from hyperviz.data.scan_table import checked_scan_table
from hyperviz.errors import InputError
from hyperviz.runs.folder import Run
from hyperviz.scoring.intake import scoring_options
from hyperviz.scoring.scores import Scores, score_listing


def score_upload(
    run: Run, files: Mapping[str, tuple[str, bytes]], details: Mapping[str, str]
) -> Scores:
    """Score (name, content) files by their cohort-table column, with the row's other `details`."""
    # The readers take paths, so the files lie in a private folder for as long as they are read.
    with TemporaryDirectory(prefix="hyperviz-upload-") as folder:
        row = dict(details)
        for column, (name, content) in files.items():
            path = Path(folder, column, re.sub(r"[^\w.+-]|^\.", "_", name[-60:]) or "file")
            path.parent.mkdir()
            path.write_bytes(content)
            row[column] = str(path)

        def as_uploaded(message: object) -> str:
            return re.sub(rf"{re.escape(folder)}[/\\]\w+[/\\]", "", str(message))

        try:
            source = checked_scan_table(
                pd.DataFrame([row], index=[1]), Path("upload"), "the upload"
            )
            scores = score_listing(run, source, scoring_options(run, {}))
        except InputError as error:
            raise InputError(as_uploaded(str(error).splitlines()[-1].strip())) from None
    scores.scored["note"] = scores.scored["note"].map(as_uploaded)
    return scores
