"""The HKGF network: an encoder per modality, a third on their coupling graph, and a head."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperviz.nn.encoders import WIDTH, Encoder, kernel_factor, prepare_graph
from hyperviz.nn.layers import RegionalReadout, dropout

HEAD_WIDTH, CHANNELS = 32, 8


@dataclass(frozen=True)
class ModalityGraphs:
    """Each modality's node features, and its graph from `prepare_graph`."""

    features: dict[str, Tensor]
    graphs: dict[str, Tensor]

    def __getitem__(self, scans: Tensor) -> Self:
        return type(self)(
            *(
                {name: part.index_select(0, scans) for name, part in parts.items()}
                for parts in (self.features, self.graphs)
            )
        )


class Stages(NamedTuple):
    modalities: dict[str, Tensor]  # each (scans, regions, 64)
    coupling: Tensor | None  # (scans, regions, regions)
    regions: Tensor  # (scans, regions, width), after fusion
    brain: Tensor  # (scans, 32)
    logits: Tensor  # (scans, 2)


def _side_by_side(embeddings: Mapping[str, Tensor]) -> Tensor:
    return torch.cat(list(embeddings.values()), dim=-1)


class HkgfNetwork(nn.Module):
    def __init__(
        self,
        regions: int,
        widths: Mapping[str, int],
        backbone: str = "hkgcn",
        curvature: float = 0.001,
        cosine_weight: float = 0.01,
        neighbour_weight: float = 1,
        coupling: bool = True,
        readout: str = "mean",
        head: str = "hyperbolic",
        dropout: float = 0,
    ) -> None:
        super().__init__()
        self.curvature, self.head, self.rate = curvature, head, dropout
        self.prepare = partial(
            prepare_graph, neighbour_weight=neighbour_weight, attention=backbone.endswith("gat")
        )
        encoder = partial(
            Encoder, backbone=backbone, curvature=curvature, cosine_weight=cosine_weight
        )
        self.encoders = nn.ModuleDict({name: encoder(n) for name, n in widths.items()})
        fused = WIDTH * len(widths)
        self.fusion = encoder(fused) if coupling and len(widths) > 1 else None
        fused = WIDTH if self.fusion else fused
        read = {**widths, "fused": fused} if readout == "regional" else {}
        self.readouts = nn.ModuleDict(
            {name: RegionalReadout(regions * width, CHANNELS) for name, width in read.items()}
        )
        self.hidden = nn.Linear(CHANNELS if read else fused, HEAD_WIDTH)
        self.classifier = nn.Linear(HEAD_WIDTH, 2)

    def _kernel(self, x: Tensor) -> Tensor:
        return x * kernel_factor(x, self.curvature) if self.head == "hyperbolic" else x

    def forward(self, batch: ModalityGraphs) -> Stages:
        embeddings = {
            name: encoder(batch.features[name], batch.graphs[name])
            for name, encoder in self.encoders.items()
        }
        regions, coupling = _side_by_side(embeddings), None
        if self.fusion:
            units = [functional.normalize(embedding, dim=-1) for embedding in embeddings.values()]
            coupling = torch.stack([a @ b.mT for a, b in combinations(units, 2)]).mean(0)
            regions = self.fusion(regions, self.prepare(coupling.abs()))
        if self.readouts:
            # The inputs are read too: 64 features a region lose most of a connectivity row.
            read = batch.features | {"fused": regions}
            pooled = torch.stack(
                [
                    readout(dropout(read[name], self.rate, self.training))
                    for name, readout in self.readouts.items()
                ]
            ).sum(0)
        else:
            pooled = dropout(regions, self.rate, self.training).mean(1)
        brain = self.hidden(self._kernel(pooled)).relu()
        return Stages(embeddings, coupling, regions, brain, self.classifier(self._kernel(brain)))

    def attention(self, batch: ModalityGraphs, stages: Stages) -> Tensor:
        """Return the last stage's attention: on the coupling graph, or else the modalities'
        mean.
        """
        if self.fusion and stages.coupling is not None:
            return self.fusion.attention(
                _side_by_side(stages.modalities), self.prepare(stages.coupling.abs())
            )
        own = [
            cast(Encoder, encoder).attention(batch.features[name], batch.graphs[name])
            for name, encoder in self.encoders.items()
        ]
        return torch.stack(own).mean(0)

    def for_loss(self, batch: ModalityGraphs, labels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the logits, and the three stages to align."""
        stages = self(batch)
        modalities = torch.stack([nodes.mean(1) for nodes in stages.modalities.values()], dim=1)
        return stages.logits, [modalities, stages.regions.mean(1), stages.brain]
