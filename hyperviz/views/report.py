"""The run's report and a person's page: single HTML files that work offline."""

from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from hyperviz.figures.comparison import forest_height
from hyperviz.figures.style import CONFIG
from hyperviz.files import write_text
from hyperviz.pages import comparison
from hyperviz.pages.exhibit import Exhibit, html_table
from hyperviz.pages.exhibits import Exhibits
from hyperviz.results.alignment import Alignment
from hyperviz.results.comparison import Comparison
from hyperviz.results.results import Results
from hyperviz.results.summary import WITHIN_SITES, describe_model, performance_table
from hyperviz.settings import Settings

_PATHS = ("cohort", "atlas", "atlas_image", "participants", "encoder")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hyperviz.pages"), autoescape=True, undefined=jinja2.StrictUndefined
)


def _plot(exhibit: Exhibit, height: int, static: bool = False) -> Markup:
    if exhibit.figure is None:
        return Markup()
    config = CONFIG | {"staticPlot": static}
    return Markup(
        exhibit.figure.to_html(
            config, include_plotlyjs=False, full_html=False, default_height=f"{height}px"
        )
    )


def render(template: str, **values: Any) -> str:
    shared = {
        "plotly": Markup(get_plotlyjs()),
        "plot": _plot,
        "table": html_table,
        "forest_height": forest_height,
    }
    return _TEMPLATES.get_template(template).render(**shared, **values)


def write_report(results: Results) -> Path:
    """Write the run's report.html, which names no person or folder, and its tables."""
    path, run = results.run.path / "report.html", results.run
    compared = Comparison.of(run)
    tables = comparison.tables(compared)
    comparison.export(compared, tables, run.path / "tables")
    defaults = Settings().model_dump(exclude={"cohort", "label", "seed", "repeats"})
    page = render(
        "report.html",
        results=results,
        exhibits=Exhibits.first(results),
        tables=tables,
        differences=comparison.differences(compared),
        verdict=results.verdict(),
        within_sites=WITHIN_SITES,
        performance=performance_table(results.metrics),
        by_site={
            site: table
            for site in results.sites
            if len(table := performance_table(results.metrics, site))
        },
        models={name: describe_model(run, name) for name in run.settings.models},
        alignments={part: Exhibits.first(results, part) for part in results.parts}
        if Alignment.is_in(results)
        else {},
        settings={
            key: Path(value).name if key in _PATHS else value
            for key, value in run.manifest["settings"].items()
            if value not in (None, [], "") and value != defaults.get(key)
        },
    )
    write_text(path, page)
    return path


def person_page(exhibits: Exhibits, prevalence: float) -> str:
    """Return one printable page about the selected person, which identifies nobody else."""
    return render(
        "person.html",
        results=exhibits.results,
        exhibits=exhibits,
        person=exhibits.person,
        prevalence=prevalence,
    )
