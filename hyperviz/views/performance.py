"""A comparison's tables and figures, for a run's report, a study's report and the dashboard."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go

from hyperviz.evaluation.metrics import OVERALL, SITE, SITE_MEAN
from hyperviz.figures.comparison import differences_figure, ranking_figure
from hyperviz.figures.style import stamped
from hyperviz.files import write_csv, write_text
from hyperviz.pages.exhibit import Exhibit
from hyperviz.pages.tables import latex_table
from hyperviz.results.comparison import Comparison
from hyperviz.results.summary import PROTOCOLS, WITHIN_SITES, caveat

_NO_LABELS = "No held-out scan has a label, so there is nothing to compare."
_INTERVALS = "Brackets hold 95% intervals."
_HEADINGS = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "brier": "Brier",
    "calibration_error": "Calibration error",
}


def _number(value: float, metric: str, sign: str = "") -> str:
    if pd.isna(value):
        return "n/a"
    return format(value, sign + (".3f" if metric in ("auc", "brier") else ".1%")).replace("-", "−")


def _cell(value: float, low: float, high: float, metric: str, sign: str = "") -> str:
    shown, *ends = (_number(number, metric, sign) for number in (value, low, high))
    return shown if pd.isna(low) else f"{shown} ({' to '.join(ends)})"


def _cells(rows: pd.DataFrame, metric: str, intervals: bool = True) -> list[str]:
    if not intervals:
        return [_number(value, metric) for value in rows[metric]]
    ends = rows[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy(float)
    return [_cell(value, low, high, metric) for value, low, high in ends]


def _metric_table(rows: pd.DataFrame) -> pd.DataFrame:
    columns = {
        heading: _cells(rows, metric, intervals=metric in ("auc", "accuracy"))
        for metric, heading in _HEADINGS.items()
    }
    used = ["unlabelled" if used else "no" for used in rows["used_target_scans"]]
    return pd.DataFrame({"Model": list(rows["model"]), **columns, "Used target's scans": used})


def _auc_by(rows: pd.DataFrame, group: pd.Series) -> pd.DataFrame:
    """Return a row per model and a column per group, whose heading counts its people."""
    heading = group + " (" + rows["people"].astype(str) + ")"
    cells = rows.assign(cell=_cells(rows, "auc"), heading=heading)
    wide = cells.pivot(index="model", columns="heading", values="cell")
    wide = wide.loc[rows["model"].unique(), heading.unique()]
    return wide.rename_axis(index="Model", columns=None).reset_index()


def _table(table: pd.DataFrame, caption: str, otherwise: str = _NO_LABELS) -> Exhibit:
    return Exhibit(None, caption, table) if len(table) else Exhibit(None, otherwise)


def performance(comparison: Comparison) -> Exhibit:
    rows, run = comparison.metrics[comparison.metrics["scope"] == OVERALL], comparison.run
    repeats = f" Means of {run.settings.repeats} repeats." * (run.settings.repeats > 1)
    caption = (
        f"{rows['people'].max()} held-out people; the positive class is {run.classes[1]}. "
        f"{PROTOCOLS[str(run.settings.protocol)]}{repeats} {_INTERVALS} {WITHIN_SITES}"
    )
    return _table(_metric_table(rows), caption)


def sites(comparison: Comparison) -> Exhibit:
    metrics = comparison.metrics
    rows = pd.concat([metrics[metrics["scope"] == scope] for scope in (SITE, SITE_MEAN)])
    if rows.empty:
        return Exhibit(None, _NO_LABELS)
    names = rows["site"].where(rows["scope"] == SITE, "Mean of sites")
    return Exhibit(None, f"AUC at each site. {_INTERVALS}", _auc_by(rows, names))


def site_details(comparison: Comparison) -> Exhibit:
    rows = comparison.metrics[comparison.metrics["scope"] == SITE].sort_values(
        "site", kind="stable"
    )
    table = _metric_table(rows)
    table.insert(0, "Site", list(rows["site"]))
    return _table(table, f"Every metric at each site. {_INTERVALS}")


def _p(value: float) -> str:
    return "n/a" if pd.isna(value) else "< 0.001" if value < 0.001 else f"{value:.3f}"


def _how_tested(comparison: Comparison) -> str:
    return (
        f"Each model's figure minus that of {comparison.reference}, by a paired bootstrap over "
        "people, widened for the shared training scans. The 95% intervals are for one comparison; "
        "Holm's p allows for their number. No clear difference is not proof of none."
    )


def paired(comparison: Comparison) -> Exhibit:
    columns: dict[str, list[str]] = {}
    for metric, rows in comparison.paired.groupby("metric", sort=False):
        name, ends = _HEADINGS[str(metric)], rows[["difference", "low", "high"]].to_numpy(float)
        columns |= {
            "Model": list(rows["model"]),
            f"{name} difference": [_cell(d, low, high, str(metric), "+") for d, low, high in ends],
            f"{name} p": list(map(_p, rows["p"])),
            f"{name} p, Holm": list(map(_p, rows["p_holm"])),
        }
    lacking = "A paired comparison needs two models, and held-out labels."
    return _table(pd.DataFrame(columns), _how_tested(comparison), lacking)


def subgroups(comparison: Comparison) -> Exhibit:
    rows = comparison.subgroups
    if rows.empty:
        return Exhibit(None, "No labelled held-out scans differ in sex, age or head motion.")
    caption = (
        f"AUC within sites for each group, with its number of people. {_INTERVALS} A group has no "
        "AUC unless one site has both its classes."
    )
    return Exhibit(None, caption, _auc_by(rows, rows["group"]))


def _figure(picture: go.Figure, comparison: Comparison) -> go.Figure:
    return stamped(picture, caveat(comparison.run.simulated))


def ranking(comparison: Comparison) -> Exhibit:
    if comparison.metrics["auc"].isna().all():
        return Exhibit(None, "No fit scored both classes of one site, so there is no AUC.")
    picture = _figure(ranking_figure(comparison.metrics), comparison)
    caption = (
        "The dotted line is guessing. Overlapping intervals are no test: see the paired "
        "comparisons."
    )
    return Exhibit(picture, caption, comparison.metrics)


def differences(comparison: Comparison) -> Exhibit:
    if comparison.paired.empty:
        return Exhibit(None)
    picture = _figure(differences_figure(comparison.paired), comparison)
    return Exhibit(
        picture,
        f"Right of the dotted line is better than {comparison.reference}.",
        comparison.paired,
    )


TABLES: dict[str, Callable[[Comparison], Exhibit]] = {
    "performance": performance,
    "sites": sites,
    "site-details": site_details,
    "paired": paired,
    "subgroups": subgroups,
}


def tables(comparison: Comparison) -> dict[str, Exhibit]:
    return {name: make(comparison) for name, make in TABLES.items()}


def export(comparison: Comparison, shown: dict[str, Exhibit], folder: Path) -> None:
    """Write the `shown` tables as LaTeX, and every number behind them as CSV."""
    note = caveat(comparison.run.simulated)
    for name in "metrics", "paired", "subgroups":
        write_csv(folder / f"{name}.csv", getattr(comparison, name).assign(caveat=note))
    for name, exhibit in shown.items():
        if exhibit.table is None:
            (folder / f"{name}.tex").unlink(missing_ok=True)
        else:
            write_text(
                folder / f"{name}.tex", latex_table(exhibit.table, f"{exhibit.caption} {note}")
            )
