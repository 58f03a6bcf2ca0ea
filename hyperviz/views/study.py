"""A study's tables, figures and report, and its tables inside a Markdown page."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from hyperviz.data.formats.text import read_text
from hyperviz.errors import InputError, listing
from hyperviz.evaluation.metrics import OVERALL
from hyperviz.files import write_csv, write_text
from hyperviz.runs.study import CHOSEN, StudyFolder
from hyperviz.views import performance
from hyperviz.views.cards import Card, figure_card
from hyperviz.views.documents import render
from hyperviz.views.style import subplots, text, texts
from hyperviz.views.tables import markdown_table, markdown_text
from hyperviz.views.verdicts import about_the_cohort

_BLOCK = re.compile(
    r"(<!-- table: (\S+) (\S+) -->\n)(?:(?!<!-- table:).)*?(?=<!-- end -->)", re.DOTALL
)
_INNER, _HELD_OUT = "Within the training scans", "Held out"


def _sweep_scores(folder: StudyFolder) -> dict[str, pd.Series]:
    metrics = folder.comparison.metrics
    return {
        _INNER: folder.inner_scores.groupby("arm")["auc"].mean(),
        _HELD_OUT: metrics[metrics["scope"] == OVERALL].set_index("model")["auc"],
    }


def plot_sweep(folder: StudyFolder) -> list[Card]:
    """Map AUC over each of a sweep's grids, within the training scans and held out.

    >>> display(*plot_sweep(study))
    """
    simulated, scores = folder.comparison.run.simulated, _sweep_scores(folder)
    caption = (
        "Settings are chosen on the left. The best cell on the right was picked with held-out "
        "labels, so it is optimistic."
    )
    return [
        figure_card(sweep_figure(grid, scores), simulated, caption) for grid in folder.study.grids
    ]


def sweep_table(folder: StudyFolder) -> Card:
    scores = pd.DataFrame(_sweep_scores(folder)).reindex(list(folder.runs)).astype(float)
    table = scores.map("{:.3f}".format, na_action="ignore").fillna("n/a")
    caption = (
        "AUC of each setting. The best held-out figure was picked with held-out labels, so it is "
        "optimistic."
    )
    return Card(None, caption, table.rename_axis("Setting").reset_index())


def chosen_settings(folder: StudyFolder) -> Card:
    if folder.choices.empty:
        return Card(None, "Nothing is chosen until every arm is trained.")
    table = folder.choices.assign(repeat=folder.choices["repeat"] + 1)
    table.columns = pd.Index(["Held out", "Repeat", "Setting", "AUC within the training scans"])
    table = table.drop(columns=["Repeat"] * (len(folder.inner_repeats) == 1))
    return Card(
        None, f"The settings behind the row '{CHOSEN}', which is the one to report.", table.round(3)
    )


def study_tables(folder: StudyFolder) -> dict[str, Card]:
    """Return a study's tables: "performance", "sites", "site-details", "paired" and "subgroups",
    and for a sweep also "sweep" and "choices".

    >>> study_tables(study)["paired"]
    """
    tables = performance.tables(folder.comparison)
    if folder.study.kind == "sweep":
        tables |= {"sweep": sweep_table(folder), "choices": chosen_settings(folder)}
    return tables


def _missing(folder: StudyFolder) -> str:
    return f"Not finished, and left out: {listing(folder.unfinished, 30)}." * bool(
        folder.unfinished
    )


def write_study(folder: StudyFolder) -> Path:
    """Write the study's predictions, tables and report, and return the report's path.

    >>> write_study(study)
    """
    compared, tables, path = folder.comparison, study_tables(folder), folder.path / "report.html"
    performance.export(compared, tables, folder.path / "tables")
    write_csv(folder.path / "predictions.csv", compared.predictions)
    if folder.study.kind == "sweep":
        write_csv(folder.path / "tables" / "inner.csv", folder.inner_scores)
    page = render(
        "study.html",
        compared.run.simulated,
        folder=folder,
        verdict=about_the_cohort(compared.run, compared.predictions),
        missing=_missing(folder),
        tables=tables,
        ranking=performance.ranking(compared),
        differences=performance.differences(compared),
        maps=plot_sweep(folder),
    )
    write_text(path, page)
    return path


def update_page(page: Path, studies: Path) -> int:
    """Rewrite what stands between each `<!-- table: STUDY TABLE -->` and its `<!-- end -->`.

    STUDY is a study's folder within `studies`. Return the number of tables written.
    """
    folders: dict[str, StudyFolder] = {}

    def block(match: re.Match[str]) -> str:
        opening, study, name = match.groups()
        folder = folders.setdefault(study, StudyFolder(studies / study))
        tables = study_tables(folder)
        if name not in tables:
            raise InputError(
                f"{page} asks {study} for a table {name!r}. Choose from {listing(tables)}."
            )
        card, simulated = tables[name], folder.comparison.run.simulated
        table = "" if card.table is None else markdown_table(card.table) + "\n"
        notes = card.caption, _missing(folder), "Simulated data." * simulated
        return f"{opening}{table}{markdown_text(' '.join(filter(None, notes)))}\n"

    old = read_text(page)
    new, count = _BLOCK.subn(block, old)
    if not count or count != len(re.findall("^<!-- table:", old, re.MULTILINE)):
        raise InputError(
            f"{page} needs, for each table, a line `<!-- table: STUDY TABLE -->` and then a line "
            "`<!-- end -->`."
        )
    write_text(page, new)
    return count


def sweep_figure(
    grid: Mapping[str, Mapping[str, Any]], scores: Mapping[str, pd.Series]
) -> go.Figure:
    """Map AUC over a grid's settings, in one panel for each named series of AUC by arm.

    The last setting runs along x, and the others' combinations along y.
    """
    points = pd.DataFrame.from_dict(dict(grid), orient="index").astype(str)
    across, down = points.columns[-1], points.columns[:-1]
    y = points[down].agg(", ".join, axis=1) if len(down) else pd.Series("", points.index)
    panels = {}
    for name, of_arms in scores.items():
        auc = of_arms.reindex(points.index).to_numpy(float)
        cells = {
            "type": "heatmap",
            "x": texts(points[across]),
            "y": texts(y),
            "z": auc,
            "text": np.where(np.isnan(auc), "", np.char.mod("%.3f", auc)),
            "texttemplate": "%{text}",
            "hoverinfo": "x+y+text",
            "coloraxis": "coloraxis",
            "xgap": 2,
            "ygap": 2,
        }
        panels[name] = [cells]
    # At least a tenth of AUC is spanned, or noise would look like a landscape.
    seen = pd.concat(scores.values()).astype(float).dropna()
    middle, reach = (seen.max() + seen.min()) / 2, max(0.05, (seen.max() - seen.min()) / 2)
    picture = subplots(
        panels,
        f"AUC by {text(' and '.join(points.columns))}",
        gap=0.04,
        coloraxis={
            "colorscale": [[0, "#F7F7F7"], [1, "#5CC4B8"]],
            "cmin": middle - reach,
            "cmax": middle + reach,
            "showscale": False,
        },
        margin={"t": 74},
    )
    picture.update_xaxes(type="category", title=text(across), showgrid=False)
    picture.update_yaxes(type="category", showgrid=False, showticklabels=False)
    return picture.update_yaxes(title=text(", ".join(down)), showticklabels=True, col=1)
