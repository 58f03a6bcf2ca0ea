"""The papers' layers and losses, as ordinary torch modules and functions.

Points of the Poincaré ball are passed as tangent vectors at its origin: `to_ball` and `from_ball`
convert. Graphs are dense batches.
"""

from hyperviz.nn.encoders import (
    HyperbolicConvolution,
    KernelAttention,
    KernelConvolution,
    prepare_graph,
)
from hyperviz.nn.geometry import distance, from_ball, mobius_add, to_ball
from hyperviz.nn.layers import CommunityConvolution, HyperbolicLinear, SymmetricAttention
from hyperviz.nn.losses import H2MSDALoss, hmmd, prototype_alignment

__all__ = [
    "CommunityConvolution",
    "H2MSDALoss",
    "HyperbolicConvolution",
    "HyperbolicLinear",
    "KernelAttention",
    "KernelConvolution",
    "SymmetricAttention",
    "distance",
    "from_ball",
    "hmmd",
    "mobius_add",
    "prepare_graph",
    "prototype_alignment",
    "to_ball",
]
