"""Output folders of XCP-D, Giga Connectome and fMRIPrep."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from hyperviz.data.layouts.folders import choose_output, read_people, with_people
from hyperviz.data.layouts.sidecars import entities
from hyperviz.data.options import CohortOptions
from hyperviz.data.scan_table import ScanTable

# A folder is read by the first of these that it has.
_ENDINGS = {
    "timeseries": ("_timeseries.tsv",),
    "fc": ("_relmat.tsv",),
    "bold": ("_desc-preproc_bold.nii.gz", "_desc-preproc_bold.nii"),
}
_OUTPUT = ("task", "space", "res", "den", "atlas", "seg", "desc")
_RECORDING = ("acq", "dir", "run", "echo")


def list_bids(folder: Path, options: CohortOptions) -> ScanTable | None:
    """List one output of every recording under `sub-*`, or return None if there is none."""
    files = sorted([*folder.glob("sub-*/func/sub-*"), *folder.glob("sub-*/ses-*/func/sub-*")])
    for column, endings in _ENDINGS.items():
        outputs = defaultdict(list)
        for file in files:
            named = entities(file)
            if file.name.endswith(endings) and "sub" in named and named.get("desc") != "confounds":
                output = "_".join(f"{key}-{named[key]}" for key in _OUTPUT if key in named)
                parts = [named.get("ses"), *(f"{k}-{named[k]}" for k in _RECORDING if k in named)]
                outputs[output].append(
                    (f"sub-{named['sub']}", " ".join(filter(None, parts)), str(file))
                )
        if outputs:
            output = choose_output(folder, outputs, options.derivative)
            scans = pd.DataFrame(outputs[output], columns=["participant_id", "session", column])
            return with_people(scans, folder, output, read_people(folder, options))
    return None
