"""`hyperviz run`."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from hyperviz.commands.flags import add_pool_flags, add_settings_flags, settings_from
from hyperviz.errors import InputError


def add_to(commands: Any) -> None:
    run = commands.add_parser(
        "run",
        help="train and score a cohort, and write a report",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    add = run.add_argument
    add(
        "cohort",
        nargs="?",
        metavar="COHORT",
        help="a cohort table, a tool's output folder, `demo`, `demo-multimodal` or `abide`",
    )
    add("--out", metavar="RUN", help="the run folder")
    add(
        "--model",
        dest="models",
        action="extend",
        type=_names,
        metavar="NAME",
        help="a model to train; repeatable",
    )
    add(
        "--protocol",
        choices=["site", "site-folds", "pooled"],
        help="who is held out (default: site, or pooled for one site)",
    )
    add("--sites", metavar="A,B", help="use only these sites")
    add(
        "--target",
        dest="targets",
        action="append",
        metavar="SITE",
        help="hold out only this site; repeatable",
    )
    add("--label", metavar="COLUMN", help="the label's column (default: diagnosis)")
    add("--positive", metavar="VALUE", help="the positive class")
    add("--max-fd", metavar="MM", help="keep scans whose mean head motion is below this")
    add("--seed", metavar="N", help="the first repeat's seed (default: 0)")
    add("--repeats", metavar="N", help="how many seeds to run (default: 1)")
    add_pool_flags(run)
    add_settings_flags(run)
    run.set_defaults(command=_run)


def _names(text: str) -> list[str]:
    return text.split(",")


def _run(flags: dict[str, Any]) -> None:
    scheduler = flags.pop("scheduler", None)
    values = settings_from(flags)
    if not {"cohort", "out"} <= values.keys():
        raise InputError(
            "Give a cohort and a folder for the results: hyperviz run COHORT --out RUN"
        )
    path = train(values, scheduler)
    print(f"Explore it with: hyperviz serve {shlex.quote(str(path))}")


def train(values: dict[str, Any], scheduler: str | None = None) -> Path:
    from hyperviz.settings import Settings

    settings = Settings.parse(values)

    from hyperviz.launcher import launch
    from hyperviz.results.summary import performance_table, verdict

    run = launch(settings, scheduler)
    table = performance_table(run.metrics())
    print(f"\n{table.to_string(index=False)}" if len(table) else "")
    print(
        f"\n{verdict(run)}\n\nPredictions: {run.path / 'predictions.csv'}\nReport: "
        f"{run.path / 'report.html'}"
    )
    return run.path
