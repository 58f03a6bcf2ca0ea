"""Take a cohort and estimators as Python objects, where the commands take names."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from hyperviz import models
from hyperviz.data.cohort import Cohort
from hyperviz.data.options import CohortOptions
from hyperviz.data.roster import Roster
from hyperviz.errors import InputError

_OWN = "own:"


def roster_of(cohort: Cohort) -> Roster:
    """Return the roster, from which results take their labels, if it still describes the scans."""
    roster = cohort.roster
    used = roster.used
    # Labels that are all of one class are listed, and not used.
    table = cohort.table if cohort.labelled.any() else cohort.table.drop(columns="label")
    for column in table.columns.intersection(used.columns):
        if table[column].to_csv(header=False) != used[column].to_csv(header=False):
            raise InputError(
                f"The cohort's `{column}` was changed after it was read. Change the table that "
                "you give to `read_cohort` or `Cohort.from_arrays`, and read it again."
            )
    return roster


def refuse_reading_settings(settings: Mapping[str, Any], allowed: Collection[str] = ()) -> None:
    """Stop at a setting that comes too late, because the cohort is already read."""
    for name, value in settings.items():
        if name in CohortOptions.model_fields and name not in allowed and value is not None:
            raise InputError(
                f"`{name}` says how to read a cohort, and this one is read already. Give it to "
                "`read_cohort` or `Cohort.from_arrays`."
            )


def name_models(given: Any) -> tuple[list[str], dict[str, Any]]:
    """Return the names of the models in `run(models=...)`, and its estimators by those names."""
    if isinstance(given, str):
        given = [name.strip() for name in given.split(",") if name.strip()]
    pairs: Iterable[tuple[str | None, Any]]
    if isinstance(given, Mapping):
        pairs = ((str(name), model) for name, model in given.items())
    else:
        pairs = ((None, model) for model in (given if isinstance(given, list | tuple) else [given]))
    names, estimators = [], {}
    for key, model in pairs:
        if isinstance(model, str):
            if key not in (None, model):
                raise InputError(f"Only an estimator can be named, so {model!r} keeps its name.")
            if model.startswith(_OWN):
                raise InputError(f"Give `models` the estimator itself, not its name {model!r}.")
            names.append(model)
            continue
        name = models.register(model, key)
        if name in estimators:
            raise InputError(
                f"Two estimators would be called {name}. Name them, as in "
                '`models={"weak": first, "strong": second}`.'
            )
        names.append(name)
        estimators[name] = model
    return names, estimators


def register_all(estimators: Mapping[str, Any]) -> None:
    """Make the estimators that `name_models` named known in another process."""
    for name, estimator in estimators.items():
        models.register(estimator, name.removeprefix(_OWN))
