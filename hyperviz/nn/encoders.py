"""HKGF's two-layer graph encoders, on dense batches: (scans, nodes, features) and (scans,
nodes, nodes).
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperviz.nn.geometry import clip, length, unit_scale
from hyperviz.nn.kernels import project_rows
from hyperviz.nn.layers import HyperbolicLinear

WIDTH, HEADS = 64, 4
_MAX_RADIUS = 1 - 1e-3


def kernel_factor(x: Tensor, curvature: float) -> Tensor:
    """Return f such that K(x) = log₀(proj(x)) = f·x."""
    radius = length(x) * unit_scale(curvature)
    return radius.clamp_max(_MAX_RADIUS).atanh() / radius


def prepare_graph(edges: Tensor, neighbour_weight: float = 1, attention: bool = False) -> Tensor:
    """Turn (scans, nodes, nodes) |A| into Â for convolution, or a term of `attention`'s scores.

    Plain attention ignores weights, and on the dense coupling graph would ignore the graph
    altogether, so the term is log(|A| + I); an absent edge gets no attention.

    >>> prepare_graph(torch.tensor([[[0.0, 1.0], [1.0, 0.0]]]))
    tensor([[[0.5000, 0.5000],
             [0.5000, 0.5000]]])
    """
    linked = edges * neighbour_weight + torch.eye(edges.shape[-1], device=edges.device)
    if attention:
        return linked.clamp_min(1e-30).log()
    scale = linked.sum(-1, keepdim=True).rsqrt()
    return scale * linked * scale.mT


class KernelLayer(nn.Module):
    """Holds W, and gives K(x) and the cosine features. At curvature 0, K is the identity."""

    def __init__(self, n_in: int, n_out: int, curvature: float, cosine_weight: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(n_out, n_in)))
        self.curvature, self.cosine_weight = curvature, cosine_weight

    def mapped(self, x: Tensor) -> Tensor:
        return x * kernel_factor(x, self.curvature) if self.curvature else x

    def activate(self, z: Tensor, rectify: bool) -> Tensor:
        if not self.cosine_weight:
            return z.relu() if rectify else functional.elu(z)
        activated = z.relu() if rectify else nn.functional.elu(z)
        return torch.add(activated, z.cos(), alpha=self.cosine_weight)


class KernelConvolution(KernelLayer):
    """ReLU(Z) + λ·cos(Z), with Z = Â·K(X)·W + b: HKGF's HKGCN layer.

    From (scans, nodes, n_in) and a graph from `prepare_graph`, to (scans, nodes, n_out).

    >>> graph = prepare_graph(torch.rand(8, 10, 10))
    >>> KernelConvolution(5, 64)(torch.rand(8, 10, 5), graph).shape
    torch.Size([8, 10, 64])
    """

    def __init__(
        self, n_in: int, n_out: int, curvature: float = 0.001, cosine_weight: float = 0.01
    ) -> None:
        super().__init__(n_in, n_out, curvature, cosine_weight)
        self.bias = nn.Parameter(torch.zeros(n_out))

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        z = torch.baddbmm(self.bias, graph, project_rows(self.mapped(x), self.weight))
        return self.activate(z, rectify=True)


class KernelAttention(KernelLayer):
    """ELU(Z) + λ·cos(Z), with Z each head's attention-weighted sum of K(X)·W, side by side.

    HKGF's HKGAT layer: from (scans, nodes, n_in) and a graph, to (scans, nodes, 64 × heads).

    >>> graph = prepare_graph(torch.rand(8, 10, 10), attention=True)
    >>> KernelAttention(5, heads=4)(torch.rand(8, 10, 5), graph).shape
    torch.Size([8, 10, 256])
    """

    def __init__(
        self, n_in: int, heads: int = HEADS, curvature: float = 0.001, cosine_weight: float = 0.01
    ) -> None:
        super().__init__(n_in, heads * WIDTH, curvature, cosine_weight)
        # A pair's score is a sum of a term for the node and a term for its neighbour.
        self.terms = nn.Parameter(torch.empty(heads, WIDTH, 2).uniform_(-0.3, 0.3))

    def _heads(self, x: Tensor, graph: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each head's attention and values, singly, so that they stay in the cache."""
        x = self.mapped(x)
        for weight, terms in zip(self.weight.split(WIDTH), self.terms, strict=True):
            values = project_rows(x, weight)
            own, other = project_rows(values, terms.T).mT.contiguous().unbind(1)
            scores = functional.leaky_relu_(own[:, :, None] + other[:, None], 0.2)
            yield (scores + graph).softmax(-1), values

    def attention(self, x: Tensor, graph: Tensor) -> Tensor:
        """Return the (scans, nodes, nodes) attention, averaged over heads."""
        return torch.stack([attention for attention, _ in self._heads(x, graph)]).mean(0)

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        heads = [self.activate(a.bmm(values), rectify=False) for a, values in self._heads(x, graph)]
        return torch.cat(heads, dim=-1) if len(heads) > 1 else heads[0]


class HyperbolicConvolution(nn.Module):
    """HGCN: exp₀(ReLU(Â·log₀(W ⊗ x ⊕ b))), in tangent coordinates.

    From (scans, nodes, n_in) and a (scans, nodes, nodes) graph, to (scans, nodes, n_out).

    >>> graph = prepare_graph(torch.rand(8, 10, 10))
    >>> HyperbolicConvolution(5, 16)(torch.rand(8, 10, 5), graph).shape
    torch.Size([8, 10, 16])
    """

    def __init__(self, n_in: int, n_out: int, curvature: float = 1) -> None:
        super().__init__()
        self.linear = HyperbolicLinear(n_in, n_out, curvature=curvature)

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        return (graph @ self.linear(clip(x, self.linear.scale))).relu()


class Encoder(nn.Module):
    """Two layers of hkgcn, hkgat, gcn, gat or hgcn.

    GCN and GAT are the kernel layers without K and cosine.
    """

    def __init__(
        self,
        n_in: int,
        backbone: str = "hkgcn",
        curvature: float = 0.001,
        cosine_weight: float = 0.01,
    ) -> None:
        super().__init__()
        kernel = (curvature, cosine_weight) if backbone.startswith("hk") else (0, 0)
        self.first: nn.Module
        self.second: nn.Module
        if backbone.endswith("gat"):
            self.first, self.second = (
                KernelAttention(n_in, HEADS, *kernel),
                KernelAttention(HEADS * WIDTH, 1, *kernel),
            )
        elif backbone == "hgcn":
            self.first, self.second = (
                HyperbolicConvolution(n, WIDTH, curvature) for n in (n_in, WIDTH)
            )
        else:
            self.first, self.second = (KernelConvolution(n, WIDTH, *kernel) for n in (n_in, WIDTH))

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        return self.second(self.first(x, graph), graph)

    def attention(self, x: Tensor, graph: Tensor) -> Tensor:
        """Return the second layer's attention."""
        assert isinstance(self.second, KernelAttention)
        return self.second.attention(self.first(x, graph), graph)
