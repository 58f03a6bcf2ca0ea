"""What every scan of a cohort has to fit: its regions and its measures."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hyperviz.data.atlas import infer_atlas, load_atlas
from hyperviz.data.layouts.dpabi import aal_columns
from hyperviz.data.options import CohortOptions
from hyperviz.data.scan_table import FILE_COLUMNS, SCAN_COLUMNS, ScanTable
from hyperviz.errors import InputError
from hyperviz.features.scans import STRUCTURAL

_SAMPLE = 25
IMAGE_COLUMNS = ("bold", "cbf")
NO_LABEL_IMAGE = (
    "Images need the atlas as a label image in their space. Name it with --set atlas=FILE.nii.gz, "
    "or with `atlas_image` where `atlas` is a table of its regions."
)


class AsTrained(NamedTuple):
    """How a run read its own scans, which is how it must read those that it scores."""

    preprocessing: tuple[str, ...]  # the records that a scan's may not contradict
    fisher_z: dict[str, bool]  # whether its matrices were, by their kind of diagonal
    repetition_time: float | None  # if it was told one
    label_image: Path | None


class Schema(NamedTuple):
    regions: pd.DataFrame
    modalities: list[str]
    structural: list[str]  # the columns that make up DTI
    features: tuple[str, ...] = ()  # of ASL; if empty, the first file sets them
    run: AsTrained | None = None  # for scans to score

    def columns(self, modality: str) -> list[str]:
        """Return the cohort table's columns that can give a modality."""
        return self.structural if modality == "dti" else list(SCAN_COLUMNS[modality])


def find_schema(source: ScanTable, files: pd.DataFrame, options: CohortOptions) -> Schema:
    filled = [column for column in FILE_COLUMNS if (files[column] != "").any()]
    if atlas := options.atlas or options.atlas_image:
        regions = load_atlas(atlas, options.atlas_image)
    elif set(filled) & set(IMAGE_COLUMNS):
        raise InputError(NO_LABEL_IMAGE)
    else:
        regions = _infer_regions(source, files[filled])
    modalities = [name for name, columns in SCAN_COLUMNS.items() if set(columns) & set(filled)]
    return Schema(regions, modalities, [column for column in STRUCTURAL if column in filled])


def _infer_regions(source: ScanTable, files: pd.DataFrame) -> pd.DataFrame:
    """Take the regions from the first column of files that can be read."""
    for column in files:
        listed, sample = files[column][files[column] != ""], []
        # Spread over the table, so that one odd site does not set the atlas for the rest.
        stride = max(1, len(listed) // _SAMPLE)
        for file in listed.iloc[np.argsort(np.arange(len(listed)) % stride, stable=True)]:
            try:
                array = aal_columns(file, source.read(file))
            except InputError as error:
                fault = error
                continue
            # Only the shape is needed, and 25 long series would be large.
            array = array._replace(values=np.broadcast_to(0.0, array.values.shape))
            sample.append(array.transposed() if column == "region_features" else array)
            if len(sample) == _SAMPLE:
                break
        if sample:
            return infer_atlas(sample)
    raise InputError(f"No file of {source.name} can be read. {fault}")
