"""`hyperviz study`: several copies of the study's notebook, which share its runs between them."""

from pathlib import Path
from typing import Any

from hyperviz import cache
from hyperviz.data.load import load_cohort
from hyperviz.errors import InputError
from hyperviz.pools import open_pool
from hyperviz.progress import printer
from hyperviz.settings import Settings
from hyperviz.studies.definition import read_study
from hyperviz.studies.folder import StudyFolder
from hyperviz.studies.train import start_study


def launch_study(
    file: Path, values: dict[str, Any], only: list[str], scheduler: str | None = None
) -> StudyFolder:
    """Train what the folder `values["out"]` lacks of the study, and write its tables and report."""
    overrides = dict(values)
    where = Settings.parse({key: overrides.pop(key, None) for key in ("out", "jobs")})
    study = read_study(file, overrides)
    with cache.sharing(Path(where.out)), open_pool(where.jobs, scheduler) as pool:
        cohort, roster = load_cohort(study.shared, printer())
        print(roster.by_name(), flush=True)
        folder = start_study(study, cohort, where.out, only)
        del cohort  # the notebooks map it from the cache
        jobs = min(pool.jobs, len(only or study.arms))
        print(f"\n{study.title}: {len(only or study.arms)} arms, {jobs} at a time.", flush=True)
        parameters = overrides | {"study": str(file), "out": where.out, "only": only}
        futures = [
            pool.submit(
                f"{study.kind}.ipynb",
                folder.path / "notebooks" / f"{study.kind}_{number}.ipynb",
                parameters | {"worker": f"{number}/{jobs}"},
            )
            for number in range(1, jobs + 1)
        ]
        if failures := dict.fromkeys(str(error) for f in futures if (error := f.exception())):
            advice = "Finished arms are kept, and the same command carries on from them."
            raise InputError("\n".join([*failures, advice]))
    return StudyFolder(folder.path)
