"""Tell what kind of cohort the user named, and list it."""

from pathlib import Path

from hyperviz.data.abide import download_abide, list_abide
from hyperviz.data.bids import list_bids
from hyperviz.data.dpabi import list_dpabi
from hyperviz.data.listing import Listing, list_table
from hyperviz.data.options import CohortOptions
from hyperviz.data.simulate import simulate_listing
from hyperviz.data.simulate_multimodal import simulate_multimodal
from hyperviz.errors import InputError
from hyperviz.progress import Report


def list_cohort(options: CohortOptions, report: Report) -> Listing:
    if options.cohort == "demo":
        return simulate_listing(options.demo_scans or 240, options.demo_site_shift)
    if options.cohort == "demo-multimodal":
        return simulate_multimodal(options.demo_scans or 120, options.demo_site_shift)
    if options.cohort == "abide":
        return download_abide(options.sites, options.derivative, report)
    path = Path(options.cohort).expanduser().resolve()
    if not path.exists():
        raise InputError(
            f"{options.cohort} does not exist. Give a cohort table, a tool's output folder, "
            "`demo`, `demo-multimodal` or `abide`."
        )
    return _list_folder(path, options) if path.is_dir() else list_table(path, options.label)


def _list_folder(folder: Path, options: CohortOptions) -> Listing:
    found = (
        list_bids(folder, options)
        or list_dpabi(folder, options)
        or list_abide(folder, options.derivative)
    )
    if found:
        return found
    tables = [f for f in sorted(folder.glob("participants.*")) if f.suffix != ".json"]
    if len(tables) != 1:
        raise InputError(
            f"{folder} is not an output folder of ABIDE, XCP-D, Giga Connectome, fMRIPrep or "
            "DPABI. For your own files, give the path of a cohort table."
        )
    return list_table(tables[0], options.label)
