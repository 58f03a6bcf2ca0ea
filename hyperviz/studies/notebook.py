"""The parameters of the comparison, ablation and sweep notebooks."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hyperviz.errors import InputError
from hyperviz.parameters import Namespace, parameter_values
from hyperviz.settings import RECIPE_KEYS, Settings
from hyperviz.studies.definition import Kind, Study, read_study


class Request(NamedTuple):
    study: Study
    out: str
    only: list[str]
    worker: tuple[int, int]


def notebook_study(namespace: Namespace, kind: Kind) -> Request:
    """Return what the notebook whose `globals()` these are was asked to do."""
    settings = {*Settings.model_fields, *RECIPE_KEYS} - {"changes", "models", "jobs"}
    values = parameter_values(
        namespace, settings | {"study", "only", "worker"}, "study cohort out only worker"
    )
    content, out, only, worker = (
        values.pop(key, None) for key in ("study", "out", "only", "worker")
    )
    share = re.fullmatch(r"([1-9]\d*)/([1-9]\d*)", str(worker or "1/1"))
    if not share or int(share[1]) > int(share[2]):
        raise InputError(f"`worker` should read like 2/4, the second of four (got {worker!r}).")
    study = read_study(content if isinstance(content, Mapping) else str(content), values)
    if study.kind != kind:
        raise InputError(f"This study's kind is {study.kind}. Run it with {study.kind}.ipynb.")
    names = only if isinstance(only, list) else [only] * (only is not None)
    folder = Settings.parse({"out": out or f"runs/{kind}"}).out
    return Request(study, folder, list(map(str, names)), (int(share[1]) - 1, int(share[2])))
