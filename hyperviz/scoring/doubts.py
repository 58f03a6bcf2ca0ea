"""What should stand beside a new scan's score, whichever models give it."""

import numpy as np
import pandas as pd

from hyperviz.data.cohort import Cohort
from hyperviz.data.duplicates import find_copies
from hyperviz.data.outliers import sketches_of, unlike_marks
from hyperviz.errors import listing
from hyperviz.results.person import FEW_TIME_POINTS, HIGH_MOTION_MM
from hyperviz.runs.folder import Run, reading


def compare_with_cohort(
    run: Run, scans: Cohort, lengths: np.ndarray
) -> tuple[list[set[int]], list[str]]:
    """Return, for each scan, the run's scans that it is a copy of, and its mark if it is unlike."""
    originals: list[set[int]] = [set() for _ in range(len(scans))]
    with reading(run.path / "connectivity.safetensors"):
        for measure, (rows, sketches) in sketches_of(scans).items():
            known, numbers, (within,) = (
                run.connectivity[f"{measure}.{name}"]
                for name in ("sketches", "scans", "copy_distance")
            )
            known_lengths = run.roster.used["time_points"][numbers].to_numpy()
            for row, original in find_copies(
                sketches.astype("f4"), lengths[rows], known.astype("f4"), known_lengths, within
            ):
                originals[rows[row]].add(int(numbers[original]))
        return originals, unlike_marks(scans, run.connectivity)


def quality_marks(run: Run, records: pd.DataFrame, has_fmri: np.ndarray) -> list[list[str]]:
    """Return the doubts about each of a roster's used scans."""
    trained = run.roster.used
    on_series = (trained["time_points"] > 0).any()
    most_motion = min(HIGH_MOTION_MM, run.settings.max_fd or np.inf)
    everyone = []
    for scan, fmri in zip(records.itertuples(), has_fmri, strict=True):
        marks = {
            f"high head motion ({scan.mean_fd:.2f} mm)": scan.mean_fd >= most_motion,
            f"short scan ({scan.time_points} time points)": 0 < scan.time_points < FEW_TIME_POINTS,
            "a ready matrix, where training had series": fmri
            and on_series
            and not scan.time_points,
        }
        flags = [listing(flag.split(", "), 4) for flag in scan.flags.split("; ") if flag]
        faults = [scan.detail] if scan.detail else []
        everyone.append([*flags, *faults, *(mark for mark, applies in marks.items() if applies)])
    return everyone
