"""Pretrain HKGF's fMRI encoder without labels (SimSiam), and keep it in one safetensors file."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save
from torch import Tensor, nn

from hyperviz.data.cohort import Cohort
from hyperviz.errors import InputError, listing
from hyperviz.features.harmonize import sites_with_statistics
from hyperviz.files import atomic
from hyperviz.models.hkgf_inputs import fit_inputs, inputs
from hyperviz.nn.encoders import WIDTH, Encoder
from hyperviz.nn.training import moved, seeded, step, training_device
from hyperviz.progress import Report, silent
from hyperviz.recipes import HkgfRecipe

# The settings that change what an encoder's weights mean.
_SHAPING = (
    "backbone",
    "curvature",
    "cosine_weight",
    "node_features",
    "edge_share",
    "neighbour_weight",
)
_SCANS = "pretrained_on"
_BATCH, _RATE = 32, 0.05


def unused_path(file: str | Path) -> Path:
    if (path := Path(file).expanduser()).exists():
        raise InputError(
            f"{path} exists, and runs may depend on it. Choose another `out`, or delete it."
        )
    return path


def pretrain(
    scans: Cohort, recipe: HkgfRecipe, seed: int, report: Report = silent
) -> tuple[Encoder, list[dict[str, float]]]:
    """Teach an encoder to embed the first and the last 90% of a scan alike.

    Return it with each epoch's `loss`, and the embeddings' `spread`, which is 0 if they collapse.
    """
    if "pearson_first" not in scans.store or scans.array("has_fmri").sum() < 4:
        raise InputError(
            "Pretraining needs at least four fMRI series; ready matrices cannot be cut in time."
        )
    scans = scans.take(scans.array("has_fmri"))
    sites = sites_with_statistics(scans) if recipe.centre_sites else []
    statistics = fit_inputs(scans, ["fmri"], sites, recipe)
    views = [
        inputs(
            replace(scans, store=scans.store | {"pearson": scans.store[f"pearson_{end}"]}),
            sites,
            recipe,
            statistics,
        )
        for end in ("first", "last")
    ]
    history, epochs, device = [], recipe.epochs, training_device()
    with seeded(seed):
        encoder = Encoder(len(scans.regions), recipe)
        # Without the normalizations, every scan's embedding is nearly the same from the start.
        centre = nn.BatchNorm1d(WIDTH, affine=False)
        predictor = nn.Sequential(
            nn.Linear(WIDTH, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, WIDTH)
        )
        weights = nn.ModuleList([encoder, centre, predictor]).to(device).parameters()
        optimizer = torch.optim.SGD(weights, _RATE, momentum=0.9, weight_decay=1e-4)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
        for epoch in range(epochs):
            measures = []
            for rows in torch.randperm(len(scans)).tensor_split(max(1, len(scans) // _BATCH)):
                a, b = (
                    centre(encoder(batch.features["fmri"], batch.graphs["fmri"]).mean(1))
                    for batch in (moved(view[rows], device) for view in views)
                )
                guesses, goals = torch.cat([predictor(a), predictor(b)]), torch.cat([b, a]).detach()
                loss = -torch.cosine_similarity(guesses, goals).mean()
                step(optimizer, loss)
                spread = nn.functional.normalize(a.detach()).std(0).mean() * WIDTH**0.5
                measures.append([loss.item(), spread.item()])
            schedule.step()
            history.append(
                dict(zip(("loss", "spread"), np.mean(measures, axis=0).tolist(), strict=True))
            )
            report("pretraining, epochs", epoch + 1, epochs)
    return encoder.cpu(), history


def save_encoder(file: str | Path, encoder: Encoder, recipe: HkgfRecipe, scans: Cohort) -> None:
    path = unused_path(file)
    arrays = {name: values.numpy() for name, values in encoder.state_dict().items()}
    about = {
        "regions": scans.regions["code"].tolist(),
        "settings": recipe.model_dump(include=set(_SHAPING)),
    }
    with atomic(path) as draft:
        draft.write_bytes(
            save(arrays | {_SCANS: scans.array("checksum")}, {"hyperviz": json.dumps(about)})
        )


def load_encoder(recipe: HkgfRecipe, cohort: Cohort) -> tuple[dict[str, Tensor], np.ndarray]:
    """Return the weights in `recipe.encoder` and its scans' checksums, if it suits recipe
    and cohort.
    """
    path = Path(str(recipe.encoder)).expanduser()
    try:
        with safe_open(path, "numpy") as file:
            about = json.loads(file.metadata()["hyperviz"])
            regions, settings, scans = about["regions"], about["settings"], file.get_tensor(_SCANS)
            weights = {name: torch.tensor(values) for name, values in load_file(path).items()}
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is missing or not a hyperviz encoder. Make one with notebooks/pretrain.ipynb."
        ) from error
    if "fmri" not in cohort.modalities:
        raise InputError(
            f"{path} encodes fMRI, and this cohort has none. Remove the `encoder` setting."
        )
    if regions != (own := cohort.regions["code"].tolist()):
        raise InputError(
            f"{path} was pretrained on another atlas: {len(regions)} regions "
            f"({listing(regions, 3)}), where this cohort has {len(own)} ({listing(own, 3)}). "
            "Pretrain on this cohort's atlas, or remove the `encoder` setting."
        )
    if other := [
        f"{key}={value}" for key, value in settings.items() if getattr(recipe, key) != value
    ]:
        raise InputError(
            f"{path} was pretrained with {listing(other)}. Train with the same, or pretrain again."
        )
    del weights[_SCANS]
    return weights, scans
