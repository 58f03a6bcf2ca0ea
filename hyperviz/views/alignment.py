"""Site alignment before and after, as the report step stored it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hyperviz.models import UNALIGNED
from hyperviz.results.results import Results
from hyperviz.runs.folder import INPUT, SUMMARY, read_arrays, read_json, reading

METHODS = ("UMAP", "t-SNE")


@dataclass(frozen=True)
class AlignmentStage:
    title: str
    people: pd.DataFrame  # `site` and `title`, by scan
    pictures: dict[str, np.ndarray]
    discrepancy: np.ndarray  # (sites, sites)
    site_auc: float
    label_auc: float | None


@dataclass(frozen=True)
class Alignment:
    """The input, the unaligned model and an aligned one, as far as the run has them."""

    stages: list[AlignmentStage]
    sites: list[str]

    @staticmethod
    def is_in(results: Results) -> bool:
        return len(results.sites) > 1 and bool(results.settings.hyperbolic_models)

    @classmethod
    def of(cls, results: Results, model: str, part: str) -> Self:
        run = results.run
        run.require_summary()
        model = run.settings.main_model if model == UNALIGNED else model
        titles = {
            INPUT: "Input connectivity",
            model: f"Aligned model ({model})",
            UNALIGNED: "Unaligned model",
        }
        summary, arrays = (
            read_json(run.path / SUMMARY),
            read_arrays(run.part_path(part) / "alignment.safetensors"),
        )
        people = results.people[["site"]].assign(title=results.titles)
        with reading(run.path / SUMMARY):
            measures = {row["space"]: row for row in summary["alignment"] if row["part"] == part}
            stages = [
                AlignmentStage(
                    titles[space],
                    people.loc[arrays[f"{space}/scans"]],
                    {method: arrays[f"{space}/{method}"] for method in METHODS},
                    arrays[f"{space}/discrepancy"],
                    measures[space]["site_auc"],
                    measures[space]["label_auc"],
                )
                for space in dict.fromkeys([INPUT, UNALIGNED, model])
                if space in measures and (space != UNALIGNED or model == run.settings.main_model)
            ]
            return cls(stages, summary["sites"])

    def table(self) -> pd.DataFrame:
        pairs = np.triu_indices(len(self.sites), 1)
        return pd.DataFrame(
            {
                "Space": stage.title,
                "Site AUC (0.5 is best)": f"{stage.site_auc:.2f}",
                "Discrepancy (0 is best)": f"{np.nanmean(stage.discrepancy[pairs]):.3f}",
                "Label AUC (1 is best)": "no labels of both classes"
                if stage.label_auc is None
                else f"{stage.label_auc:.2f}",
            }
            for stage in self.stages
        )
