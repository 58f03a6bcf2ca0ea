"""Read a study folder. Nothing here needs torch."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from hyperviz.errors import InputError
from hyperviz.evaluation.metrics import OVERALL, measure
from hyperviz.files import safe_name
from hyperviz.results.comparison import Comparison
from hyperviz.runs.folder import MANIFEST, Run, read_json, reading
from hyperviz.settings import Settings
from hyperviz.studies.definition import Study

STUDY = "study.json"
CHOSEN = "chosen in training folds"
_WHO = ["participant_id", "site", "label", "family"]


class StudyFolder:
    """A study, finished or not. Only arms that have every part trained are reported."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if not (self.path / STUDY).is_file():
            raise InputError(
                f"There is no study in {self.path}. Make one with `hyperviz study FILE --out "
                "FOLDER`."
            )
        manifest = read_json(self.path / STUDY)
        with reading(self.path / STUDY):
            arms = {name: Settings.parse(values) for name, values in manifest["arms"].items()}
            self.study = Study(manifest["title"], manifest["kind"], arms, manifest["grids"])
        self.parts = self.study.shared.targets

    def run_path(self, arm: str) -> Path:
        return self.path / "runs" / safe_name(arm)

    def inner_path(self, arm: str, part: str, repeat: int) -> Path:
        """Where a sweep scores an arm among the people that `part` was trained on."""
        return self.path / "inner" / safe_name(part) / f"repeat-{repeat}" / safe_name(arm)

    @property
    def inner_repeats(self) -> range:
        """Only `pooled` trains on other people in each repeat."""
        shared = self.study.shared
        return range(shared.repeats if shared.protocol == "pooled" else 1)

    @cached_property
    def runs(self) -> dict[str, Run]:
        started = {
            arm: Run(self.run_path(arm))
            for arm in self.study.arms
            if (self.run_path(arm) / MANIFEST).is_file()
        }
        runs = {arm: r for arm, r in started.items() if set(self.parts) <= set(r.finished_parts)}
        if not runs:
            raise InputError(
                f"No arm of the study in {self.path} is finished. Repeat its `hyperviz study` "
                "command."
            )
        first = next(iter(runs.values()))
        for arm, run in runs.items():
            if _essentials(run.settings) != _essentials(self.study.arms[arm]):
                raise InputError(
                    f"{run.path} was trained with other settings than the study now gives {arm!r}. "
                    "Delete that folder."
                )
            if not run.roster.used[_WHO].equals(first.roster.used[_WHO]):
                raise InputError(
                    f"{run.path} and {first.path} hold different people, so they cannot be "
                    "compared. Delete the older."
                )
        return runs

    @property
    def unfinished(self) -> list[str]:
        return [arm for arm in self.study.arms if arm not in self.runs]

    @cached_property
    def inner_scores(self) -> pd.DataFrame:
        """A sweep's AUC for each part, repeat and arm among training people; empty until
        all exist.
        """
        records, columns = [], ["part", "repeat", "arm", "auc"]
        for part in self.parts:
            for repeat in self.inner_repeats:
                for arm in self.study.arms:
                    path = self.inner_path(arm, part, repeat)
                    run = Run(path) if (path / MANIFEST).is_file() else None
                    if run is None or run.finished_parts != run.parts or self.unfinished:
                        return pd.DataFrame(columns=columns)
                    records.append([part, repeat, arm, _mean_auc(run)])
        return pd.DataFrame(records, columns=columns)

    @cached_property
    def choices(self) -> pd.DataFrame:
        """The best of `inner_scores` for each part and repeat. A tie goes to the earlier arm."""
        best = self.inner_scores.sort_values("auc", ascending=False, kind="stable")
        return best.drop_duplicates(["part", "repeat"]).sort_index().reset_index(drop=True)

    @cached_property
    def comparison(self) -> Comparison:
        tables = []
        for part, repeat, arm, _ in self.choices.itertuples(index=False):
            rows = self.runs[arm].predictions(part).assign(model=CHOSEN)
            tables.append(rows[rows["repeat"] == repeat] if len(self.inner_repeats) > 1 else rows)
        tables += [
            run.predictions(part).assign(model=arm)
            for arm, run in self.runs.items()
            for part in self.parts
        ]
        predictions = pd.concat(tables, ignore_index=True)
        return Comparison(next(iter(self.runs.values())), predictions, predictions["model"][0])


def _essentials(settings: Settings) -> dict[str, object]:
    return settings.model_dump(
        include={"models", "protocol", "positive", "seed", "repeats", "changes"}
    )


def _mean_auc(run: Run) -> float:
    """Average over parts, so that differences between their calibrations play no part."""
    metrics = pd.concat(measure(run.predictions(part), run.classes[1]) for part in run.parts)
    return float(metrics["auc"][metrics["scope"] == OVERALL].mean())
