"""Tools' output folders. A new tool's layout is a file here and a line in `LAYOUTS`.

`folders` and `sidecars` hold what the layouts share.
"""

from collections.abc import Callable
from pathlib import Path

from hyperviz.data.layouts.abide import list_abide
from hyperviz.data.layouts.bids import list_bids
from hyperviz.data.layouts.dpabi import list_dpabi
from hyperviz.data.options import CohortOptions
from hyperviz.data.scan_table import ScanTable, list_table
from hyperviz.errors import InputError

# Tried in this order. Each returns None for a folder that is not its tool's.
LAYOUTS: dict[str, Callable[[Path, CohortOptions], ScanTable | None]] = {
    "bids": list_bids,
    "dpabi": list_dpabi,
    "abide": list_abide,
}


def list_folder(folder: Path, options: CohortOptions) -> ScanTable:
    """List a folder by the first layout that knows it, or else by its participants table."""
    for list_layout in LAYOUTS.values():
        if found := list_layout(folder, options):
            return found
    tables = [f for f in sorted(folder.glob("participants.*")) if f.suffix != ".json"]
    if len(tables) != 1:
        raise InputError(
            f"{folder} is not an output folder of ABIDE, XCP-D, Giga Connectome, fMRIPrep or "
            "DPABI. For your own files, give the path of a cohort table."
        )
    return list_table(tables[0], options.label)
