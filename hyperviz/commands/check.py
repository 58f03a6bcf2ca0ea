"""`hyperviz check`."""

import argparse
from typing import Any

from hyperviz.commands.flags import add_settings_flags, settings_from
from hyperviz.errors import InputError


def add_cohort_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "cohort",
        metavar="COHORT",
        help="a cohort table, a tool's output folder, `demo`, `demo-multimodal` or `abide`",
    )
    add("--sites", metavar="A,B", help="use only these sites")
    add("--label", metavar="COLUMN", help="the label's column")
    add("--positive", metavar="VALUE", help="the positive class")
    add("--max-fd", metavar="MM", help="keep scans whose mean head motion is below this")
    add_settings_flags(parser)


def add_to(commands: Any) -> None:
    check = commands.add_parser(
        "check",
        help="list a cohort's problems, without training",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    add_cohort_flags(check)
    check.add_argument(
        "--out", dest="file", metavar="FILE.csv", help="also save a row for every listed scan"
    )
    check.set_defaults(command=_check)


def _check(flags: dict[str, Any]) -> None:
    from hyperviz.data.checkup import check_cohort
    from hyperviz.progress import printer
    from hyperviz.runs.plan import settle
    from hyperviz.scoring.output import output_file, save_table
    from hyperviz.settings import Settings

    file = flags.pop("file", None)
    settings = Settings.parse(settings_from(flags))
    path = file and output_file(file)
    checkup = check_cohort(settings, printer())
    print(f"{checkup}\n", flush=True)
    if path:
        save_table(path, checkup.roster.table, telltale="left_out")
    if checkup.has_classes and not checkup.faults:
        try:
            settings = settle(settings, checkup.scans)
        except InputError as error:
            checkup.faults.append(str(error))
    checkup.require_ready()
    print(
        f"Ready to run: positive class {settings.positive!r}, protocol {settings.protocol}, models "
        f"{', '.join(settings.models)}."
    )
