"""From the evidence between communities to a scan's point in the ball."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperviz.nn import geometry
from hyperviz.nn.layers import dropout
from hyperviz.nn.losses import MEANS

# How far one standard deviation of evidence moves a scan, as the sum of its coordinates.
REACH = 0.25


class Stages(NamedTuple):
    """What the network makes of each scan. Points are tangent vectors."""

    evidence: Tensor  # (scans, k, k), symmetric
    communities: Tensor  # (scans, k, k): each community's point is its row, after attention
    brain: Tensor  # (scans, k)


class PositiveAttention(nn.Module):
    """A symmetric weight for each pair of communities, with a mean of 1. All start at 1."""

    def __init__(self, communities: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(communities, communities))

    @property
    def matrix(self) -> Tensor:
        weights = (self.weight + self.weight.T).exp()
        return weights / weights.mean()


class EvidenceNetwork(nn.Module):
    """Attention weighs each pair of communities, and a scan lies at its communities' midpoint."""

    def __init__(
        self,
        communities: int,
        curvature: float = 1,
        dropout: float = 0,
        prototype_mean: str = "gyromidpoint",
    ) -> None:
        super().__init__()
        self.scale, self.rate = geometry.unit_scale(curvature), dropout
        self.prototype_mean = prototype_mean
        self.attention = PositiveAttention(communities)

    def forward(self, evidence: Tensor) -> Stages:
        count = evidence.shape[1]
        weights = dropout(self.attention.matrix, self.rate, self.training)
        communities = evidence * weights * (count * REACH)
        lifted = geometry.to_hyperboloid(communities * self.scale)
        midpoint = geometry.gyromidpoints(lifted, lifted.new_ones(1, count))[:, 0]
        brain = geometry.from_hyperboloid(midpoint) / self.scale
        return Stages(evidence, communities, brain.to(evidence.dtype))

    def regions(self, evidence: Tensor, community: Tensor) -> Tensor:
        """Return (scans, regions, k) points, from (scans, regions, regions) evidence.

        A community's point is the mean of its regions' points.
        """
        members = functional.one_hot(community).to(evidence.dtype)
        weights = self.attention.matrix * members.sum(0)[:, None] * (members.shape[1] * REACH)
        return evidence @ members * weights[community]

    def for_loss(self, evidence: Tensor, labels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return logits, from the distances to the batch's prototypes, and the stages to align."""
        stages = self(evidence)
        aligned = [stages.evidence, stages.communities, stages.brain]
        points = geometry.to_hyperboloid(stages.brain * self.scale)
        members = torch.stack([labels == 0, labels == 1])
        if not members.any(1).all():  # a batch of one class teaches nothing
            return 0 * points[:, :2], [0 * stage for stage in aligned]
        prototypes = MEANS[self.prototype_mean](points[: len(labels)], members)
        return geometry.distances(points, prototypes) * (-2 / REACH / self.scale), aligned
