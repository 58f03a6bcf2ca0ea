"""Train a study's arms, each as an ordinary run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hyperviz.data.cohort import Cohort
from hyperviz.data.roster import Roster
from hyperviz.errors import InputError, listing
from hyperviz.evaluation.protocols import splits
from hyperviz.files import write_json
from hyperviz.progress import say
from hyperviz.runs.plan import claim_folder, settle, start_run
from hyperviz.runs.train import train_part
from hyperviz.settings import Settings
from hyperviz.studies.definition import Study, Values
from hyperviz.studies.folder import STUDY, StudyFolder


class _Task(NamedTuple):
    arm: str
    title: str
    settings: Settings
    cohort: Cohort


def train_study(
    study: Study,
    cohort: Cohort,
    roster: Roster,
    out: str | Path,
    only: Sequence[str] = (),
    worker: tuple[int, int] = (0, 1),
) -> StudyFolder:
    """Train what the folder lacks of the arms named in `only`, or of all.

    Worker i of n starts with every nth run from the ith, so several can share a folder.
    """
    folder = start_study(study, cohort, out, only)
    tasks = [task for task in _tasks(folder, cohort) if not only or task.arm in only]
    order = sorted(range(len(tasks)), key=lambda number: (number - worker[0]) % worker[1])
    for done, task in enumerate((tasks[number] for number in order), start=1):
        say(f"[{done}/{len(tasks)}] {task.title}")
        run = start_run(task.settings, task.cohort, _roster_of(task.cohort, cohort, roster))
        for part in task.settings.targets:
            if part not in run.finished_parts:
                train_part(run, task.cohort, part)
    return folder


def start_study(study: Study, cohort: Cohort, out: str | Path, only: Sequence[str]) -> StudyFolder:
    """Settle every arm first, so that a mistake in the last one costs no training."""
    if unknown := [arm for arm in only if arm not in study.arms]:
        raise InputError(
            f"The study has no arm {unknown[0]!r}. Choose from "
            f"{listing(map(repr, study.arms), 40)}."
        )
    path = Path(out).expanduser()
    arms = {name: settle(settings, cohort) for name, settings in study.arms.items()}
    claim_folder(path, STUDY, "grids")
    flat = {name: settings.flat() for name, settings in arms.items()}
    write_json(
        path / STUDY, {"title": study.title, "kind": study.kind, "arms": flat, "grids": study.grids}
    )
    return StudyFolder(path)


def _tasks(folder: StudyFolder, cohort: Cohort) -> Iterator[_Task]:
    arms, shared = folder.study.arms, folder.study.shared
    for arm, settings in arms.items():
        yield _Task(
            arm, arm, settings.model_copy(update={"out": str(folder.run_path(arm))}), cohort
        )
    if folder.study.kind != "sweep":
        return
    assert shared.protocol, "a study's settings are settled"
    for part in folder.parts:
        for repeat in folder.inner_repeats:
            # The scans that this part's models train on: no held-out scan, with or without label.
            source = next(splits(cohort, shared.protocol, part, shared.seed + repeat)).source
            by_site = shared.protocol != "pooled" and len(set(source.sites)) > 1
            inner: Values = {
                "protocol": "site" if by_site else "pooled",
                "targets": [],
                "fold": None,
                "repeats": 1,
            }
            for arm, settings in arms.items():
                own = settings.model_copy(
                    update=inner | {"out": str(folder.inner_path(arm, part, repeat))}
                )
                yield _Task(
                    arm, f"{arm}, within the training scans of {part}", settle(own, source), source
                )


def _roster_of(scans: Cohort, cohort: Cohort, roster: Roster) -> Roster:
    if len(scans) == len(cohort):
        return roster
    return replace(roster, table=roster.table[roster.table["scan"].isin(scans.table.index)])
