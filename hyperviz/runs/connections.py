"""The HKGF paper's two ways to find discriminative connections, over a run's held-out scans."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from hyperviz.data.flags import LACKING, has_flag
from hyperviz.evaluation.discriminative import discriminative_connections
from hyperviz.features.connectivity import upper_edges
from hyperviz.files import write_csv
from hyperviz.models.recipes import HkgfRecipe
from hyperviz.runs.folder import CONNECTIONS, Run


def _correlations(embeddings: np.ndarray) -> np.ndarray:
    centred = embeddings - embeddings.mean(axis=2, keepdims=True)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=2, keepdims=True), 1e-12)
    return unit @ unit.swapaxes(1, 2)


def _both_ways(attention: np.ndarray) -> np.ndarray:
    return attention + attention.swapaxes(1, 2)


# Each method's stored array, and how that becomes a region-by-region matrix.
METHODS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "embedding": ("region_embeddings", _correlations),
    "attention": ("region_attention", _both_ways),
}


def find_connections(run: Run) -> None:
    """Write the connections that differ between classes. Each family counts once, when held out."""
    predictions = pd.concat(
        [run.predictions_of(part).assign(part=part) for part in run.finished_parts]
    )
    # Without one of their modalities, a person's embeddings differ for that reason.
    complete = ~has_flag(predictions["note_codes"], *LACKING.values())
    usable = predictions[(predictions["repeat"] == 0) & (predictions["label"] != "") & complete]
    tables = [
        pd.DataFrame(
            {"region": 0, "other_region": 0, "t": 0.0, "q": 0.0, "model": "", "method": ""}, []
        )
    ]
    for model in run.settings.hyperbolic_models:
        people = usable[usable["model"] == model].drop_duplicates("family")
        fits = [
            (run.fit(part, model, 0, fold).embeddings, rows)
            for (part, fold), rows in people.groupby(["part", "fold"])
        ]
        for method, (name, to_matrices) in METHODS.items():
            if not fits or name not in fits[0][0]:
                continue
            own = (
                embeddings[name][np.searchsorted(embeddings["held_out"], rows["scan"])]
                for embeddings, rows in fits
            )
            values = np.concatenate(
                [upper_edges(to_matrices(part.astype(np.float32))) for part in own]
            )
            tested = pd.concat([rows for _, rows in fits])
            strata = tested.groupby(["part", "fold", "site"]).ngroup().to_numpy()
            labels = (tested["label"] == run.classes[1]).to_numpy()
            found = discriminative_connections(values, labels, strata, len(run.regions))
            tables.append(found.assign(model=model, method=method))
    if any(isinstance(run.settings.recipe(model)[1], HkgfRecipe) for model in run.settings.models):
        table = pd.concat(tables)
        names = run.regions["name"].to_numpy()
        write_csv(
            run.path / CONNECTIONS,
            table.assign(name=names[table["region"]], other_name=names[table["other_region"]]),
        )
