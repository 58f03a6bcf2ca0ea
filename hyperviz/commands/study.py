"""`hyperviz study` and `hyperviz tables`."""

import argparse
from pathlib import Path
from typing import Any

from hyperviz.commands.flags import add_pool_flags, settings_from


def add_to(commands: Any) -> None:
    options = {"argument_default": argparse.SUPPRESS, "allow_abbrev": False}
    study = commands.add_parser("study", help="run a comparison, ablation or sweep", **options)
    add = study.add_argument
    add("file", type=Path, metavar="FILE.yaml", help="the study")
    add("--out", required=True, metavar="FOLDER", help="the study folder")
    add("--cohort", metavar="COHORT", help="use this cohort in place of the file's")
    add("--only", action="append", metavar="ARM", help="train only this arm; repeatable")
    add_pool_flags(study)
    add(
        "--set",
        action="append",
        metavar="KEY=VALUE",
        help="change a shared setting, as in repeats=5; repeatable",
    )
    study.set_defaults(command=_study)

    tables = commands.add_parser("tables", help="rewrite a Markdown page's study tables", **options)
    tables.add_argument("page", type=Path, metavar="PAGE.md", help="the page")
    tables.add_argument("studies", type=Path, metavar="FOLDER", help="where its study folders are")
    tables.set_defaults(command=_tables)


def _study(flags: dict[str, Any]) -> None:
    from hyperviz.pages.comparison import performance
    from hyperviz.results.verdict import about_the_cohort
    from hyperviz.studies.launcher import launch_study

    file, only = flags.pop("file"), flags.pop("only", [])
    scheduler = flags.pop("scheduler", None)
    folder = launch_study(file, settings_from(flags), only, scheduler)
    shown = performance(folder.comparison)
    if shown.table is not None:
        print(
            "\n"
            + shown.table[["Model", "AUC", "Accuracy", "Used target's scans"]].to_string(
                index=False
            )
        )
    print(f"\n{shown.caption}{' Simulated data.' * folder.comparison.run.simulated}")
    print(f"\n{about_the_cohort(folder.comparison.run, folder.comparison.predictions)}")
    print(f"\nTables: {folder.path / 'tables'}\nReport: {folder.path / 'report.html'}")


def _tables(flags: dict[str, Any]) -> None:
    from hyperviz.studies.report import update_page

    print(f"Rewrote {update_page(flags['page'], flags['studies'])} tables in {flags['page']}.")
