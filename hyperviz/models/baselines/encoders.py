"""Encoders from (scans, regions, features) and (scans, regions, regions) to (scans, width)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperviz.models.recipes import GraphNetworkRecipe
from hyperviz.nn.encoders import HyperbolicConvolution

_EDGE_MAPS = 4


class _Hgcn(HyperbolicConvolution):
    """With the neighbours' mean in the tangent space (Chami et al. 2019)."""

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        linked = graph + torch.eye(graph.shape[1], device=graph.device)
        return super().forward(x, linked / linked.sum(dim=2, keepdim=True))


class _MessagePassing(nn.Module):
    def __init__(
        self, layer: Callable[[int, int], nn.Module], n_in: int, width: int, scale: float
    ) -> None:
        super().__init__()
        self.first, self.second, self.scale = layer(n_in, width), layer(width, width), scale

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        hidden = self.first(x if self.scale == 1 else x * self.scale, adjacency).relu()
        nodes: Tensor = self.second(hidden, adjacency).relu()
        return nodes / self.scale


class _Transformer(nn.Module):
    """Regions are tokens, and all attend to each other."""

    def __init__(self, n_in: int, width: int) -> None:
        super().__init__()
        heads = 2 if width % 2 == 0 else 1
        self.layers = nn.Sequential(
            nn.Linear(n_in, width),
            *(
                nn.TransformerEncoderLayer(width, heads, width, 0, batch_first=True)
                for _ in range(2)
            ),
        )

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        nodes: Tensor = self.layers(x)
        return nodes


class _BrainNetCnn(nn.Module):
    """Edge-to-edge, edge-to-node and node-to-graph filters (Kawahara et al. 2017).

    Each filter spans a whole row, so it is a linear layer. The matrices are symmetric, so a column
    filter reads rows too.
    """

    def __init__(self, regions: int, n_in: int, width: int) -> None:
        super().__init__()
        self.row, self.column = nn.Linear(n_in, _EDGE_MAPS), nn.Linear(n_in, _EDGE_MAPS, bias=False)
        self.to_node = nn.Linear(_EDGE_MAPS * regions, width)
        self.to_graph = nn.Linear(width * regions, width)

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        edges = self.row(x)[..., None] + self.column(x).mT.contiguous()[:, None]
        nodes = self.to_node(functional.leaky_relu_(edges, 0.33).flatten(2))
        graph = self.to_graph(functional.leaky_relu(nodes, 0.33).flatten(1))
        return functional.leaky_relu(graph, 0.33)


class _Readout(nn.Module):
    """From the regions' encodings to the scan's: a linear map of them all, or their mean."""

    def __init__(self, nodes: nn.Module, regions: int, recipe: GraphNetworkRecipe) -> None:
        super().__init__()
        width, by_region = recipe.graph_width, recipe.graph_readout == "regions"
        self.nodes, self.linear = nodes, nn.Linear(regions * width, width) if by_region else None

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        nodes = self.nodes(x, adjacency)
        scan: Tensor = nodes.mean(dim=1) if self.linear is None else self.linear(nodes.flatten(1))
        return scan


def make_encoder(regions: int, n_in: int, recipe: GraphNetworkRecipe) -> nn.Module:
    layer, width = recipe.graph_layer, recipe.graph_width
    if layer == "brainnetcnn":
        return _BrainNetCnn(regions, n_in, width)
    if layer == "transformer":
        return _Readout(_Transformer(n_in, width), regions, recipe)
    if layer == "hgcn":
        # Rows of unit variance would all lie on the rim of the ball; these are about 1 long.
        return _Readout(_MessagePassing(_Hgcn, n_in, width, n_in**-0.5), regions, recipe)
    from hyperviz.models.baselines.geometric import LAYERS  # an optional dependency

    return _Readout(_MessagePassing(LAYERS[layer], n_in, width, 1), regions, recipe)
