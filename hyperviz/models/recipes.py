"""The models' parameters, with their defaults and limits.

An estimator inherits its recipe, and a run checks `--set epochs=5` against it without torch.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from hyperviz.fields import Amount, Count, Positive, Text

Several = Annotated[Count, Field(ge=2)]
Share = Annotated[Positive, Field(le=1)]
Rate = Annotated[Amount, Field(lt=1)]
Layer = Literal["gcn", "gat", "gin", "graphsage", "transformer", "brainnetcnn", "hgcn"]


@dataclass(kw_only=True, eq=False, repr=False)
class Recipe:
    """What every model has."""

    calibration_folds: Several = 3
    permute_labels: bool = False  # a control: train on shuffled labels, and expect chance


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralRecipe(Recipe):
    """What the training loop needs.

    The learning rate falls along a cosine to `final_rate` of it.
    """

    epochs: Count = 20
    batch_size: Several = 32
    min_batches: Count = 1  # per epoch; a small cohort gets smaller batches, and enough updates
    label_smoothing: Rate = 0
    learning_rate: Positive = 3e-3
    final_rate: Amount = 0.5
    weight_decay: Amount = 0
    dropout: Rate = 0.5

    @property
    def schedule(self) -> dict[str, Any]:
        """The arguments of `hyperviz.nn.training.train`."""
        names = "epochs", "batch_size", "min_batches", "learning_rate", "final_rate", "weight_decay"
        return {name: getattr(self, name) for name in names}


@dataclass(kw_only=True, eq=False, repr=False)
class HyperbolicRecipe(NeuralRecipe):
    """A model with an embedding in the ball of curvature −`curvature`, in which sites are
    aligned.
    """

    curvature: Amount = 1
    centre_sites: bool = True
    hmmd_weight: Amount = 0.002
    # Which of the three HMMD terms count: 1 and 2 at inner stages, 3 on the final point.
    hmmd_terms: Annotated[Text, Field(pattern="^1?2?3?$")] = "123"
    prototype_weight: Amount = 0.2
    prototype_mean: Literal["gyromidpoint", "first-point"] = "gyromidpoint"

    @property
    def has_alignment_losses(self) -> bool:
        return self.hmmd_weight > 0 or self.prototype_weight > 0


@dataclass(kw_only=True, eq=False, repr=False)
class CommunityRecipe(HyperbolicRecipe):
    n_gradients: Count = 2
    n_communities: Several = 7


@dataclass(kw_only=True, eq=False, repr=False)
class EvidenceRecipe(CommunityRecipe):
    """The default model."""

    epochs: Count = 10
    batch_size: Several = 128
    dropout: Rate = 0
    learning_rate: Positive = 1e-2
    final_rate: Amount = 0
    hmmd_weight: Amount = 0
    prototype_weight: Amount = 0
    length_power: Amount = 1  # a connection's input is scaled by its length to this power
    amplitude_weight: Amount = 0.2  # the amplitudes' variance, against the connections'
    penalty: Positive = 1.5  # the ridge's, against the connections' variance


@dataclass(kw_only=True, eq=False, repr=False)
class H2msdaRecipe(CommunityRecipe):
    """The paper's network, on a short schedule."""

    inputs: Literal["tangent", "spearman"] = "tangent"
    input_scale: Positive = 0.3
    density: Share = 0.1
    neighbour_weight: Amount = 0.1
    community_scale: Positive = 0.125


@dataclass(kw_only=True, eq=False, repr=False)
class HkgfRecipe(HyperbolicRecipe):
    epochs: Count = 10
    batch_size: Several = 16
    min_batches: Count = 8
    dropout: Rate = 0
    label_smoothing: Rate = 0.3
    learning_rate: Positive = 1e-3
    final_rate: Amount = 0
    weight_decay: Amount = 1e-4
    curvature: Amount = 0.001
    hmmd_weight: Amount = 0
    prototype_weight: Amount = 0
    backbone: Literal["hkgcn", "hkgat", "gcn", "gat", "hgcn"] = "hkgcn"
    cosine_weight: Amount = 0.01  # the paper's lambda
    edge_share: Share = 0.5  # the paper's sparsity: the share kept
    neighbour_weight: Amount = 0.02
    node_features: Literal["departures", "raw"] = "departures"
    coupling: bool = True
    readout: Literal["regional", "mean"] = "regional"
    head: Literal["hyperbolic", "mlp"] = "hyperbolic"

    @property
    def attends(self) -> bool:
        return self.backbone.endswith("gat")


@dataclass(kw_only=True, eq=False, repr=False)
class PretrainableRecipe(HkgfRecipe):
    encoder: Text | None = None  # a pretrained fMRI encoder's file


@dataclass(kw_only=True, eq=False, repr=False)
class ClassicalRecipe(Recipe):
    calibration_folds: Several = 2
    classical_input: Literal["edges", "graph-measures"] = "edges"
    edge_share: Share = 0.5  # of the graphs that are measured


@dataclass(kw_only=True, eq=False, repr=False)
class SvmRecipe(ClassicalRecipe):
    svm_cost: Positive = 1


@dataclass(kw_only=True, eq=False, repr=False)
class TreeRecipe(ClassicalRecipe):
    trees: Count = 200


@dataclass(kw_only=True, eq=False, repr=False)
class SubspaceRecipe(Recipe):
    subspace_size: Count = 150


@dataclass(kw_only=True, eq=False, repr=False)
class AdversarialRecipe(NeuralRecipe):
    calibration_folds: Several = 2
    epochs: Count = 15
    learning_rate: Positive = 1e-3
    final_rate: Amount = 0
    adversary_weight: Amount = 0.3


@dataclass(kw_only=True, eq=False, repr=False)
class GraphNetworkRecipe(NeuralRecipe):
    calibration_folds: Several = 2
    epochs: Count = 15
    batch_size: Several = 16
    final_rate: Amount = 0
    weight_decay: Amount = 1e-4
    dropout: Rate = 0.3
    edge_share: Share = 0.5
    graph_layer: Layer = "gcn"
    graph_width: Count = 32
    # A mean over regions forgets which region is which, and that is most of the signal.
    graph_readout: Literal["regions", "mean"] = "regions"
    fusion_stage: Literal["early", "late"] = "late"


H2MSDA_PAPER = H2msdaRecipe(
    calibration_folds=2,
    epochs=500,
    learning_rate=1e-4,
    dropout=0.3,
    centre_sites=False,
    prototype_mean="first-point",
    inputs="spearman",
    neighbour_weight=1,
    community_scale=1,
)
NO_ALIGNMENT = {"centre_sites": False, "hmmd_weight": 0.0, "prototype_weight": 0.0}


def checked(recipe: type[Recipe], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return some of a recipe's values in their own types, or raise pydantic's ValidationError."""
    whole = _validator(recipe).validate_python(values)
    return {name: getattr(whole, name) for name in values}


_validator: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
