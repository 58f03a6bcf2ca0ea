"""`hyperviz predict`."""

import argparse
from typing import Any

from hyperviz.commands.check import add_cohort_flags
from hyperviz.commands.flags import settings_from


def add_to(commands: Any) -> None:
    predict = commands.add_parser(
        "predict",
        help="score new scans with a saved run",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    predict.add_argument("run", metavar="RUN", help="the run folder")
    add_cohort_flags(predict)
    predict.add_argument(
        "--out", dest="file", metavar="FILE.csv", required=True, help="where the scores go"
    )
    predict.set_defaults(command=_predict)


def _predict(flags: dict[str, Any]) -> None:
    from hyperviz.progress import printer
    from hyperviz.runs.folder import Run
    from hyperviz.scoring.scores import score_cohort, scores_file

    run = Run(flags.pop("run"))
    path = scores_file(flags.pop("file"))
    scores = score_cohort(run, settings_from(flags), printer())
    scores.save(path)
    print(f"{scores}\nScores: {path}")
