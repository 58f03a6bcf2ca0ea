"""One browser's selection, over results that all browsers share."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import param

from hyperviz.pages.exhibits import Exhibits
from hyperviz.results.results import Results


def open_results(path: Path) -> Results:
    """Read a run once, and again whenever its files change."""
    files = sorted(path.glob("[!.]*"))
    return _read(path, tuple((file.name, file.stat().st_mtime_ns) for file in files))


@lru_cache(maxsize=1)
def _read(path: Path, state: object) -> Results:
    return Results(path)


class Store(param.Parameterized):
    exhibits: Exhibits = param.Parameter()  # type: ignore[assignment]

    def __init__(self, results: Results) -> None:
        super().__init__(exhibits=Exhibits.first(results, named=True))
        self.results = results

    def select(self, **changes: Any) -> None:
        """Change the model, the scan or the communities, or move to another `part`."""
        chosen = self.exhibits.select(**changes)
        if chosen != self.exhibits:
            self.exhibits = chosen
