"""The scans that a model sees."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

MODALITIES = ("fmri", "dti", "asl")
MODALITY_NAMES = {"fmri": "fMRI", "dti": "DTI", "asl": "ASL"}
# The mean of fewer scans is mostly those people, and subtracting it would erase them.
MIN_SITE_SCANS = 8
STRUCTURAL = ("sc", "fiber_count", "fa", "fiber_length")
# The store's arrays that say what was measured, with the modality of each.
MEASURES = {"pearson": "fmri", **dict.fromkeys(STRUCTURAL, "dti"), "region_features": "asl"}
_MODALITY_OF = MEASURES | dict.fromkeys(["spearman", "present", "amplitudes"], "fmri")
ONES, INFINITE, BLANK = "ones", "infinite", "blank"  # the diagonal of a file under `fc`
# How a scan's flags begin.
LACKING = {modality: f"no {name}" for modality, name in MODALITY_NAMES.items()}
NO_SIGNAL, NO_FEATURES, SAME_RECORDING = "no signal in", "no ASL features in", "same recording as"


@dataclass(frozen=True)
class Cohort:
    """Usable scans with their connectivity.

    `table` has one row per scan: `participant_id`, `session`, `site`, `label` (empty if none),
    `known_label`, `age`, `sex`, `mean_fd`, `family_id`, and numbers for its `person` and its
    `family`, whose scans may never be split. Its index, the scan number, points into `store`, which
    subsets share.
    """

    table: pd.DataFrame
    store: dict[str, np.ndarray]
    regions: pd.DataFrame
    classes: tuple[str, str]  # negative, positive
    from_series: bool = True  # False if fMRI came as ready matrices, or there is none
    feature_names: tuple[str, ...] = ()  # of `region_features`
    # By modality, the (scans of the store, regions) that are to be read as if never measured.
    withheld: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    def array(self, name: str) -> np.ndarray:
        """Return one of the store's arrays for these scans. What a scan lacks is 0, never NaN.

        - `has_fmri`, `has_dti`, `has_asl`: (scans,), for each modality that the cohort has
        - `pearson`, `spearman`: (scans, regions, regions); ready `fc` matrices stand for both
        - `present`: (scans, regions), whether the region has an fMRI signal
        - `amplitudes`: (scans, regions), of the slow fMRI signal; 0 for ready matrices
        - any of `STRUCTURAL`: (scans, regions, regions), symmetric, with a zero diagonal
        - `region_features`: (scans, regions, features)
        """
        scans = self.table.index.to_numpy()
        values = self.store[name][scans]
        if (modality := _MODALITY_OF.get(name, name.removeprefix("has_"))) in self.withheld:
            withheld = self.withheld[modality][scans]
            values[withheld.all(axis=1)] = 0
            for row in np.flatnonzero(withheld.any(axis=1) & ~withheld.all(axis=1)):
                if name in ("pearson", "spearman"):
                    values[row, withheld[row]] = values[row, :, withheld[row]] = 0
                    np.fill_diagonal(values[row], 1)
                elif values.ndim > 1:
                    values[row, withheld[row]] = 0
        return values

    def measured(self, modality: str) -> np.ndarray:
        """Return (scans, regions): False where a scan lacks the modality, or the region in it."""
        if modality == "dti":
            return np.repeat(self.array("has_dti")[:, None], len(self.regions), axis=1)
        if modality == "fmri":
            return self.array("present")
        return np.asarray(self.array("region_features").any(axis=2))

    @property
    def modalities(self) -> list[str]:
        return [name for name in MODALITIES if f"has_{name}" in self.store]

    @property
    def sites(self) -> np.ndarray:
        return self.table["site"].to_numpy(dtype=str)

    @property
    def families(self) -> np.ndarray:
        return self.table["family"].to_numpy()

    @property
    def labelled(self) -> np.ndarray:
        return (self.table["label"] != "").to_numpy()

    @property
    def labels(self) -> np.ndarray:
        """1 for the positive class, 0 for the negative and −1 for no label."""
        return np.where(self.labelled, self.table["label"] == self.classes[1], -1)

    @property
    def known(self) -> np.ndarray:
        """Whether each scan's family has a `known_label`, and so is trained on but never scored."""
        return np.isin(self.families, self.families[self.table["known_label"].to_numpy(bool)])

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the scans at these positions, or under this mask."""
        return replace(self, table=self.table.iloc[rows])

    def join(self, other: Self) -> Self:
        """Return these scans followed by other scans of the same cohort."""
        return replace(self, table=pd.concat([self.table, other.table]))

    def relabelled(self, labels: np.ndarray) -> Self:
        """Return these scans with other labels, given as 0 and 1."""
        return replace(self, table=self.table.assign(label=np.array(self.classes)[labels]))

    def without_labels(self) -> Self:
        return replace(self, table=self.table.assign(label=""))

    def fingerprint(self) -> str:
        """Return a digest that changes when anything a model could see changes."""
        digest = hashlib.sha256()
        for table in self.table, self.regions:
            digest.update(table.to_csv(lineterminator="\n").encode())
        # The series as read, not their correlations, whose last digits depend on the processor.
        digest.update(self.array("checksum").tobytes())
        return digest.hexdigest()
