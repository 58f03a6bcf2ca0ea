"""DPABI's ROISignals folders, and REST-meta-MDD with its workbook."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from hyperviz.data.atlas import AAL116, load_atlas
from hyperviz.data.formats.array import NamedArray
from hyperviz.data.formats.text import as_numbers, read_table
from hyperviz.data.layouts.folders import People, choose_output, nearby, read_people, with_people
from hyperviz.data.options import CohortOptions
from hyperviz.data.scan_table import ScanTable

_PREFIX = "ROISignals_"
_REST_ID = re.compile(r"(S\d+)-([12])-\d+")
_REST_WIDTHS = (1833, 1568)  # several atlases side by side, AAL first


def aal_columns(file: str, array: NamedArray) -> NamedArray:
    """Cut a REST-meta-MDD series down to AAL, and leave any other file as it is."""
    if Path(file).name.startswith(_PREFIX) and array.values.shape[1] in _REST_WIDTHS:
        codes = tuple(load_atlas(AAL116)["code"])
        return NamedArray(array.values[:, : len(codes)], codes)
    return array


def list_dpabi(folder: Path, options: CohortOptions) -> ScanTable | None:
    """List a ROISignals folder, or one of the two above it; return None if there is none."""
    outputs: dict[str, dict[str, Path]] = defaultdict(dict)
    for suffix in ".txt", ".mat":  # DPABI writes both, and the second is faster to read
        for place in "", f"{_PREFIX}*/", f"Results/{_PREFIX}*/":
            for file in sorted(folder.glob(f"{place}{_PREFIX}*{suffix}")):
                outputs[file.parent.name][file.stem.removeprefix(_PREFIX)] = file
    if not outputs:
        return None
    output = choose_output(folder, outputs, options.derivative)
    files = outputs[output]
    signals = next(iter(files.values())).parent
    scans = pd.DataFrame({"participant_id": list(files), "timeseries": map(str, files.values())})
    is_rest = all(map(_REST_ID.fullmatch, files)) and not options.participants
    people = (
        _rest_people(signals, scans["participant_id"]) if is_rest else read_people(signals, options)
    )
    found = with_people(scans, folder, output, people)
    if motion_file := nearby(signals, "RealignParameter/HeadMotion.tsv"):
        motion = read_table(motion_file, "mean_fd_power")
        by_person = dict(
            zip(motion.iloc[:, 0], as_numbers(motion["mean_fd_power"], motion_file), strict=True)
        )
        table = found.table
        table["mean_fd"] = table["mean_fd"].fillna(table["participant_id"].map(by_person))
    return found


def _rest_people(signals: Path, ids: pd.Series) -> People:
    """An ID such as S20-1-0001 holds the site and the class; the workbook adds age and sex."""
    people = ids.to_frame()
    if workbook := nearby(signals, "REST-meta-MDD*.xlsx"):
        sheets = [read_table(workbook, "id", sheet) for sheet in ("MDD", "Controls")]
        people = pd.concat(sheets).fillna("").rename(columns={"id": "participant_id"})
        people = people[people["participant_id"].str.fullmatch(_REST_ID)]
    site, group = (people["participant_id"].str.extract(_REST_ID)[part] for part in (0, 1))
    people = people.assign(site=site, diagnosis=group.map({"1": "MDD", "2": "control"}))
    return People(people, workbook or signals)
