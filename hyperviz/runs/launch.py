"""`hyperviz run`: one training notebook per target site, in parallel, and then the report."""

import time
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

from hyperviz import cache
from hyperviz.data.load import load_cohort
from hyperviz.errors import InputError
from hyperviz.kernels import unfinished_path
from hyperviz.pools import Pool, open_pool
from hyperviz.progress import printer, say
from hyperviz.runs.folder import Run
from hyperviz.runs.plan import settle, start_run
from hyperviz.settings import Settings


def launch(settings: Settings, scheduler: str | None = None) -> Run:
    """Train whatever the run in `settings.out` still lacks, and write its report."""
    with cache.sharing(Path(settings.out)), open_pool(settings.jobs, scheduler) as pool:
        settings, run = _prepare(settings)
        if failures := _train(settings, run, pool):
            advice = "Finished sites are kept, and the same command carries on from them."
            raise InputError("\n".join([*failures, advice]))
        report = run.path / "notebooks" / "report.ipynb"
        pool.submit("report.ipynb", report, {"out": str(run.path)}).result()
    return run


def _prepare(settings: Settings) -> tuple[Settings, Run]:
    cohort, roster = load_cohort(settings, printer())
    print(roster.by_name(), flush=True)
    settings = settle(settings, cohort)
    settings.refuse_unused()
    return settings, start_run(settings, cohort, roster)


def _train(settings: Settings, run: Run, pool: Pool) -> list[str]:
    """Run the notebooks that have not yet run to their end, and return what failed."""
    waiting = [
        part
        for part in settings.targets
        if part not in run.finished_parts or unfinished_path(run.notebook_path(part)).exists()
    ]
    done = len(settings.targets) - len(waiting)
    print(
        f"\nProtocol {settings.protocol}; positive class {settings.positive!r}; models "
        f"{', '.join(settings.models)}.\n"
        f"Holding out in turn, {pool.where}: {', '.join(waiting) or 'nothing'}"
        + (f" ({done} already trained)." if done else "."),
        flush=True,
    )
    failures, started = [], time.monotonic()
    futures = {
        pool.submit(
            "train_site.ipynb", run.notebook_path(part), _parameters(settings, run, part)
        ): part
        for part in waiting
    }
    for number, future in enumerate(as_completed(futures), start=done + 1):
        if error := future.exception():
            failures.append(f"{futures[future]} failed. {error}")
        say(
            f"[{number}/{len(settings.targets)}] {futures[future]} "
            f"{'failed' if error else 'finished'} after {time.monotonic() - started:.0f} s"
        )
    return failures


def _parameters(settings: Settings, run: Run, part: str) -> dict[str, Any]:
    parameters = {
        key: value for key, value in settings.flat().items() if key not in ("targets", "jobs")
    }
    if settings.protocol == "pooled":
        return parameters | {"fold": run.parts.index(part) + 1}
    return parameters | {"target_site": part}
