"""Read new scans as a run read its own, refuse those that do not fit, and flag doubtful ones."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hyperviz.data.atlas import load_atlas
from hyperviz.data.cohort import INFINITE, MEASURES, STRUCTURAL, Cohort
from hyperviz.data.duplicates import find_copies
from hyperviz.data.images import is_image
from hyperviz.data.layout import AsTrained, Layout
from hyperviz.data.listing import Listing
from hyperviz.data.load import read_cohort, refuse_empty, refuse_faults
from hyperviz.data.options import CohortOptions, Extraction
from hyperviz.data.roster import Roster
from hyperviz.data.sketches import sketches_of, unlike_marks
from hyperviz.errors import InputError, listing
from hyperviz.models import MODELS
from hyperviz.progress import Report
from hyperviz.results.person import FEW_TIME_POINTS, HIGH_MOTION_MM
from hyperviz.runs.folder import Run, reading
from hyperviz.settings import Settings, refuse_unknown

# What a run passes on. The rest describe its own files, or chose among its own scans.
_INHERITED = {*Extraction.model_fields, "label", "min_time_points", "id_scope"}


def scoring_options(run: Run, values: Mapping[str, Any]) -> CohortOptions:
    """Return the run's ways of reading scans, with the user's `values` over them."""
    refuse_unknown(values, set(CohortOptions.model_fields))
    given = {key: value for key, value in values.items() if value is not None}
    inherited = run.settings.model_dump(include=_INHERITED)
    if not is_image(str(given.get("atlas", ""))):
        inherited["atlas_image"] = run.label_image or run.settings.atlas_image or run.settings.atlas
    options = Settings.parse(inherited | given)
    if "atlas" in given:
        regions, own = load_atlas(str(options.atlas)), run.regions
        if all(regions[key].tolist() != own[key].tolist() for key in ("code", "name")):
            raise InputError(
                f"{options.atlas} has other regions ({listing(regions['name'], 3)}) than the run "
                f"({listing(own['name'], 3)}). Extract the scans on the run's atlas."
            )
    return options


def run_measures(run: Run) -> list[str]:
    """Return the measures that the run's main model reads."""
    measures = [name for name in MEASURES if f"{name}.shape" in run.connectivity]
    if not measures:
        raise InputError(f"{run.path} keeps nothing to check new scans against. Train it again.")
    model = run.settings.recipe(run.settings.main_model)[0]
    return ["pearson"] if MODELS[model].needs_fmri else measures


def run_layout(run: Run) -> Layout:
    measures, used, told = run_measures(run), run.roster.used, run.settings.fisher_z
    with reading(run.path / "connectivity.safetensors"):
        features = tuple(json.loads(run.connectivity["feature_names"].tobytes()))
    return Layout(
        run.regions,
        list(dict.fromkeys(MEASURES[name] for name in measures)),
        [name for name in measures if name in STRUCTURAL],
        features,
        AsTrained(
            tuple(filter(None, used["preprocessing"].unique())),
            {kind: kind == INFINITE if told is None else told for kind in set(used["diagonal"])},
            run.settings.repetition_time,
            run.label_image,
        ),
    )


def read_new_scans(
    run: Run, source: Listing, options: CohortOptions, report: Report
) -> tuple[Cohort, Roster]:
    """Return scans with all the run's measures, and its spelling of sites and classes."""
    refuse_faults(source)
    scans, roster = read_cohort(source, options, report, layout=run_layout(run))
    refuse_faults(source)
    refuse_empty(roster)
    store = dict(scans.store)
    for measure in run_measures(run):
        if measure not in store:
            blank = np.zeros((len(scans), *run.connectivity[f"{measure}.shape"]), np.float32)
            store |= {measure: blank, f"has_{MEASURES[measure]}": np.zeros(len(scans), bool)}
            if measure == "pearson":
                store |= {"spearman": blank, "present": blank[:, 0] > 0, "amplitudes": blank[:, 0]}
    sites = {site.casefold(): site for site in run.roster.used["site"]}
    classes = _run_classes(run, set(scans.table["label"].str.casefold()) - {""}, options)
    table = scans.table.assign(
        site=[sites.get(site.casefold(), site) for site in scans.table["site"]],
        label=[classes.get(label.casefold(), "") for label in scans.table["label"]],
    )
    return replace(scans, table=table, store=store, classes=run.classes), roster


def _run_classes(run: Run, labels: set[str], options: CohortOptions) -> dict[str, str]:
    """Return the run's class for each spelling: its own, and those that the user pairs with it."""
    own = {name.casefold(): name for name in run.classes}
    if not options.positive:
        return own
    positive, others = options.positive.casefold(), labels - {options.positive.casefold()}
    negative = options.negative or (others.pop() if positive in labels and len(others) == 1 else "")
    paired = {negative.casefold(): run.classes[0], positive: run.classes[1]}
    return {label: name for label, name in paired.items() if label} | own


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
    """Return what should stand beside the score of each of a roster's used scans."""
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
