"""A study's tables, figures and report, and its tables inside a Markdown page."""

import re
from pathlib import Path

import pandas as pd

from hyperviz.data.text import read_text
from hyperviz.errors import InputError, listing
from hyperviz.evaluation.metrics import OVERALL
from hyperviz.figures.comparison import sweep_figure
from hyperviz.figures.style import stamped
from hyperviz.files import write_csv, write_text
from hyperviz.pages import comparison
from hyperviz.pages.documents import render
from hyperviz.pages.exhibit import Exhibit
from hyperviz.pages.tables import markdown_table, markdown_text
from hyperviz.results.summary import caveat
from hyperviz.results.verdict import about_the_cohort
from hyperviz.studies.folder import CHOSEN, StudyFolder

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


def sweep_maps(folder: StudyFolder) -> list[Exhibit]:
    note, scores = caveat(folder.comparison.run.simulated), _sweep_scores(folder)
    caption = (
        "Settings are chosen on the left. The best cell on the right was picked with held-out "
        "labels, so it is optimistic."
    )
    return [Exhibit(stamped(sweep_figure(g, scores), note), caption) for g in folder.study.grids]


def sweep_table(folder: StudyFolder) -> Exhibit:
    scores = pd.DataFrame(_sweep_scores(folder)).reindex(list(folder.runs)).astype(float)
    table = scores.map("{:.3f}".format, na_action="ignore").fillna("n/a")
    caption = (
        "AUC of each setting. The best held-out figure was picked with held-out labels, so it is "
        "optimistic."
    )
    return Exhibit(None, caption, table.rename_axis("Setting").reset_index())


def choices(folder: StudyFolder) -> Exhibit:
    if folder.choices.empty:
        return Exhibit(None, "Nothing is chosen until every arm is trained.")
    table = folder.choices.assign(repeat=folder.choices["repeat"] + 1)
    table.columns = pd.Index(["Held out", "Repeat", "Setting", "AUC within the training scans"])
    table = table.drop(columns=["Repeat"] * (len(folder.inner_repeats) == 1))
    return Exhibit(
        None, f"The settings behind the row '{CHOSEN}', which is the one to report.", table.round(3)
    )


def study_tables(folder: StudyFolder) -> dict[str, Exhibit]:
    tables = comparison.tables(folder.comparison)
    if folder.study.kind == "sweep":
        tables |= {"sweep": sweep_table(folder), "choices": choices(folder)}
    return tables


def _missing(folder: StudyFolder) -> str:
    return f"Not finished, and left out: {listing(folder.unfinished, 30)}." * bool(
        folder.unfinished
    )


def write_study(folder: StudyFolder) -> Path:
    """Write the study's predictions, tables and report, and return the report's path."""
    compared, tables, path = folder.comparison, study_tables(folder), folder.path / "report.html"
    comparison.export(compared, tables, folder.path / "tables")
    write_csv(folder.path / "predictions.csv", compared.predictions)
    if folder.study.kind == "sweep":
        write_csv(folder.path / "tables" / "inner.csv", folder.inner_scores)
    page = render(
        "study.html",
        results={"caveat": caveat(compared.run.simulated)},
        folder=folder,
        doubts=about_the_cohort(compared.run, compared.predictions),
        missing=_missing(folder),
        tables=tables,
        ranking=comparison.ranking(compared),
        differences=comparison.differences(compared),
        maps=sweep_maps(folder),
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
        exhibit, simulated = tables[name], folder.comparison.run.simulated
        table = "" if exhibit.table is None else markdown_table(exhibit.table) + "\n"
        notes = exhibit.caption, _missing(folder), "Simulated data." * simulated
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
