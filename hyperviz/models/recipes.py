"""The models' settings. Any field can be changed for a run, as in `--set epochs=5`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from hyperviz.fields import Amount, Count, Positive, Text


class Recipe(BaseModel):
    """What every model has."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    calibration_folds: Annotated[Count, Field(ge=2)] = 3
    permute_labels: bool = False  # a control: train on shuffled labels, and expect chance


class NeuralRecipe(Recipe):
    """What the training loop needs.

    The learning rate falls along a cosine to `final_rate` of it.
    """

    epochs: Count = 20
    batch_size: Annotated[Count, Field(ge=2)] = 32
    min_batches: Count = 1  # per epoch; a small cohort gets smaller batches, and enough updates
    label_smoothing: Annotated[Amount, Field(lt=1)] = 0
    learning_rate: Positive = 3e-3
    final_rate: Amount = 0.5
    weight_decay: Amount = 0
    dropout: Annotated[Amount, Field(lt=1)] = 0.5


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


class CommunityRecipe(HyperbolicRecipe):
    n_gradients: Count = 2
    n_communities: Annotated[Count, Field(ge=2)] = 7


class EvidenceRecipe(CommunityRecipe):
    """The default model."""

    epochs: Count = 10
    batch_size: Annotated[Count, Field(ge=2)] = 128
    dropout: Annotated[Amount, Field(lt=1)] = 0
    learning_rate: Positive = 1e-2
    final_rate: Amount = 0
    hmmd_weight: Amount = 0
    prototype_weight: Amount = 0
    length_power: Amount = 1  # a connection's input is scaled by its length to this power
    amplitude_weight: Amount = 0.2  # the amplitudes' variance, against the connections'
    penalty: Positive = 1.5  # the ridge's, against the connections' variance


class H2msdaRecipe(CommunityRecipe):
    """The paper's network, on a short schedule."""

    inputs: Literal["tangent", "spearman"] = "tangent"
    input_scale: Positive = 0.3
    density: Annotated[Positive, Field(le=1)] = 0.1
    neighbour_weight: Amount = 0.1
    community_scale: Positive = 0.125


class HkgfRecipe(HyperbolicRecipe):
    epochs: Count = 10
    batch_size: Annotated[Count, Field(ge=2)] = 16
    min_batches: Count = 8
    dropout: Annotated[Amount, Field(lt=1)] = 0
    label_smoothing: Annotated[Amount, Field(lt=1)] = 0.3
    learning_rate: Positive = 1e-3
    final_rate: Amount = 0
    weight_decay: Amount = 1e-4
    curvature: Amount = 0.001
    hmmd_weight: Amount = 0
    prototype_weight: Amount = 0
    backbone: Literal["hkgcn", "hkgat", "gcn", "gat", "hgcn"] = "hkgcn"
    cosine_weight: Amount = 0.01  # the paper's lambda
    edge_share: Annotated[Positive, Field(le=1)] = 0.5  # the paper's sparsity: the share kept
    neighbour_weight: Amount = 0.02
    node_features: Literal["departures", "raw"] = "departures"
    coupling: bool = True
    readout: Literal["regional", "mean"] = "regional"
    head: Literal["hyperbolic", "mlp"] = "hyperbolic"
    encoder: Text | None = None  # a pretrained fMRI encoder's file

    @property
    def attends(self) -> bool:
        return self.backbone.endswith("gat")


HKGF_GCN, HKGF_GAT = HkgfRecipe(), HkgfRecipe(backbone="hkgat")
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
