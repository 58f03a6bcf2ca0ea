"""H2MSDA's layers. Inputs and outputs are tangent vectors at the origin."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperviz.nn.geometry import bias_weights, length, to_ball, unit_scale
from hyperviz.nn.kernels import BlockConvolution, project_rows


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Drop out as torch does, at a third of the cost of its Bernoulli sampler on a CPU."""
    if not training or rate == 0:
        return values
    return values * torch.rand_like(values).ge_(rate).div_(1 - rate)


class HyperbolicLinear(nn.Module):
    """proj(W ⊗ x ⊕ b), using W ⊗ exp₀(v) = exp₀(Wv): from (..., n_in) to (..., n_out).

    `weight_dropout` drops weights in training, with one mask for a batch.

    >>> HyperbolicLinear(5, 3, weight_dropout=0.0, curvature=1)(torch.rand(8, 5)).shape
    torch.Size([8, 3])
    """

    def __init__(
        self, n_in: int, n_out: int, weight_dropout: float = 0.0, curvature: float = 1
    ) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(n_out, n_in)))
        self.bias = nn.Parameter(torch.zeros(n_out))
        self.weight_dropout, self.scale = weight_dropout, unit_scale(curvature)

    def forward(self, v: Tensor) -> Tensor:
        weight = dropout(self.weight, self.weight_dropout, self.training)
        u, bias = project_rows(v, weight * self.scale), to_ball(self.bias * self.scale)
        alpha, beta = bias_weights(length(u), (u @ bias).unsqueeze(-1), bias @ bias)
        moved = torch.addcmul(alpha * u, beta, bias)
        return moved if self.scale == 1 else moved / self.scale


class CommunityConvolution(nn.Module):
    """One Conv1d (its regions → 1 channel) and LayerNorm per community, then SELU and dropout.

    From (scans, regions, width) to (scans, communities, width). Regions arrive sorted by community,
    `sizes` of each, and the `kernel` is odd.

    >>> CommunityConvolution([6, 4], width=32, kernel=15)(torch.rand(8, 10, 32)).shape
    torch.Size([8, 2, 32])
    """

    def __init__(
        self,
        sizes: Sequence[int],
        width: int,
        kernel: int = 15,
        dropout: float = 0,
        curvature: float = 1,
    ) -> None:
        super().__init__()
        self.sizes, self.rate, self.scale = list(sizes), dropout, unit_scale(curvature)
        bound = (torch.tensor(sizes) * kernel).rsqrt().repeat_interleave(torch.tensor(sizes))
        self.kernels = nn.Parameter(torch.empty(kernel, sum(sizes)).uniform_(-1, 1) * bound)
        # The convolution has no bias of its own: LayerNorm would subtract it again.
        self.gain = nn.Parameter(torch.ones(len(sizes), width))
        self.shift = nn.Parameter(torch.zeros(len(sizes), width))

    def forward(self, regions: Tensor) -> Tensor:
        mixed = BlockConvolution.apply(regions, self.kernels, self.sizes, self.scale)
        normed = torch.addcmul(
            self.shift, functional.layer_norm(mixed, mixed.shape[-1:]), self.gain
        )
        return dropout(functional.selu(normed), self.rate, self.training)


class SymmetricAttention(nn.Module):
    """The community graph D^-½ (ReLU(C·Cᵀ ∘ M) + I) D^-½, with learned M = W + Wᵀ.

    From (scans, communities, width) to (scans, communities, communities).

    >>> SymmetricAttention(communities=7)(torch.rand(8, 7, 32)).shape
    torch.Size([8, 7, 7])
    """

    def __init__(self, communities: int) -> None:
        super().__init__()
        # Every cell starts at 1, so whatever differs from 1 was learned, not drawn.
        self.weight = nn.Parameter(torch.full((communities, communities), 0.5))

    @property
    def matrix(self) -> Tensor:
        return self.weight + self.weight.T

    def forward(self, c: Tensor) -> Tensor:
        loops = torch.eye(len(self.weight), dtype=c.dtype, device=c.device)
        adjacency = (c @ c.mT * self.matrix).relu() + loops
        scale = adjacency.sum(-1, keepdim=True).rsqrt()
        return scale * adjacency * scale.mT


class RegionalReadout(nn.Module):
    """Sum over regions with weights of each region's own, so that their identity is kept.

    The weights start at 0, so that like a ridge's they hold only what the data put there.
    """

    def __init__(self, n_in: int, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(channels, n_in))
        # Adam moves every weight at one pace, so the output's pace would grow with their number.
        self.gain = 3000 / n_in

    def forward(self, rows: Tensor) -> Tensor:
        return rows.flatten(1) @ self.weight.T * self.gain
