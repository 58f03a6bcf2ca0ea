"""Models on disk: settings as JSON and numbers as safetensors, so that loading runs no code."""

from dataclasses import asdict, replace
from pathlib import Path

from hyperviz.errors import InputError
from hyperviz.files import write_arrays, write_json
from hyperviz.models import MODELS, build_model, is_own
from hyperviz.models.adapter import Model
from hyperviz.models.calibration import Calibration
from hyperviz.models.recipes import checked
from hyperviz.runs.folder import read_arrays, read_json, reading


def save_model(model: Model, folder: Path) -> None:
    """Save a fit. A user's own is saved as a built-in model that scores alike, if any does."""
    name, recipe, arrays = model.name, model.recipe, model.arrays_
    if is_own(name):
        from hyperviz.models.own import built_in_twin

        name, recipe, arrays = built_in_twin(model.estimator) or (name, recipe, {})
    write_arrays(folder / "weights.safetensors", arrays)
    details = {
        "model": name,
        "recipe": checked(type(recipe), vars(recipe)),
        "seed": model.seed,
        "sites": model.sites_,
        "calibration": asdict(model.calibration_),
        "inconclusive": model.calibration_.inconclusive(),
        "losses": getattr(model.estimator, "losses_", []),
    }
    write_json(folder / "model.json", details)


def load_model(folder: Path) -> Model:
    details = read_json(folder / "model.json")
    with reading(folder / "model.json"):
        if is_own(name := details["model"]):
            raise InputError(
                f"The run holds the predictions of {name}, but not the model: of your own, only a "
                "linear one can be saved without its code. Choose another --model, or add the new "
                "scans to the cohort without labels and train again."
            )
        default = MODELS[name].recipe
        recipe = replace(default, **checked(type(default), details["recipe"]))
        model = build_model(name, recipe, details["seed"])
        sites, calibration = details["sites"], Calibration(**details["calibration"])
    model.estimator.restore(read_arrays(folder / "weights.safetensors"), sites, calibration)
    return model
