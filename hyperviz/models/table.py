"""Every model, by name. A model's module is imported only when it is used."""

import pkgutil
from typing import TYPE_CHECKING, NamedTuple

from hyperviz.models.baselines import recipes
from hyperviz.recipes import (
    H2MSDA_PAPER,
    HKGF_GAT,
    HKGF_GCN,
    EvidenceRecipe,
    H2msdaRecipe,
    HkgfRecipe,
    Recipe,
)

if TYPE_CHECKING:
    from hyperviz.models.base import Model


class Entry(NamedTuple):
    implementation: str
    recipe: Recipe
    description: str
    needs_fmri: bool = True

    @property
    def allows_for_mix(self) -> bool:
        """Whether its site centring leaves room for a site that is mostly of one class."""
        return isinstance(self.recipe, EvidenceRecipe | HkgfRecipe)


def _baseline(implementation: str, recipe: Recipe, description: str) -> Entry:
    return Entry(f"baselines.{implementation}", recipe, description, needs_fmri=False)


_NETWORKS: dict[recipes.Layer, str] = {
    "gcn": "graph convolutional network",
    "gat": "graph attention network",
    "gin": "graph isomorphism network",
    "graphsage": "GraphSAGE network",
    "transformer": "transformer over regions",
    "brainnetcnn": "convolutional network for connectomes",
    "hgcn": "hyperbolic graph convolutional network",
}
MODELS: dict[str, Entry] = {
    "h2msda": Entry("evidence:EvidenceModel", EvidenceRecipe(), "hyperbolic model of communities"),
    "h2msda-euclidean": Entry(
        "evidence:EvidenceModel", EvidenceRecipe(curvature=0), "h2msda in flat space"
    ),
    "h2msda-short": Entry("h2msda:H2msda", H2msdaRecipe(), "H2MSDA's network on a short schedule"),
    "h2msda-paper": Entry("h2msda:H2msda", H2MSDA_PAPER, "H2MSDA on its published recipe"),
    "hkgf-gcn": Entry("hkgf:Hkgf", HKGF_GCN, "hyperbolic fusion by graph convolution", False),
    "hkgf-gat": Entry("hkgf:Hkgf", HKGF_GAT, "hyperbolic fusion by graph attention", False),
    "edge-ridge": Entry("ridge:EdgeRidge", Recipe(), "linear model of every connection", False),
    "tangent-ridge": Entry("ridge:TangentRidge", Recipe(), "linear model of connectivity"),
    "confounds": Entry("confounds:Confounds", Recipe(), "the covariates alone", False),
    "svm": _baseline("classical:Svm", recipes.SvmRecipe(), "linear support vector machine"),
    "random-forest": _baseline("classical:RandomForest", recipes.TreeRecipe(), "random forest"),
    "xgboost": _baseline("classical:Xgboost", recipes.TreeRecipe(), "gradient-boosted trees"),
    "combat": _baseline("adaptation:Combat", Recipe(), "linear model after ComBat"),
    "coral": _baseline("adaptation:Coral", recipes.SubspaceRecipe(), "linear model after CORAL"),
    "tp-mida": Entry(
        "baselines.adaptation:TangentMida",
        recipes.SubspaceRecipe(),
        "linear model of site-independent connectivity",
    ),
    "dann": _baseline(
        "adversarial:Adversarial", recipes.AdversarialRecipe(), "site-adversarial network"
    ),
    **{
        str(name): _baseline(
            "graph_networks:GraphNetwork",
            recipes.GraphNetworkRecipe(graph_layer=name),
            description,
        )
        for name, description in _NETWORKS.items()
    },
}
# Not in the table, because it is whichever hyperbolic model the run has, without alignment.
UNALIGNED = "unaligned"


def build_model(name: str, recipe: Recipe | None = None, seed: int = 0) -> "Model":
    """Return an unfitted model, on its own recipe unless given another."""
    entry = MODELS[name]
    model: Model = pkgutil.resolve_name(f"{__name__}.{entry.implementation}")(
        name, recipe or entry.recipe, seed
    )
    return model
