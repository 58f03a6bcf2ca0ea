"""PyTorch Geometric's dense layers, which suit brain graphs: small, and half full."""

from torch import Tensor, nn
from torch_geometric.nn.dense import DenseGATConv, DenseGCNConv, DenseGINConv, DenseSAGEConv


class _Gin(DenseGINConv):
    def __init__(self, n_in: int, n_out: int) -> None:
        # A sum over fifty neighbours is large, so it is normalized before the nonlinearity.
        super().__init__(
            nn.Sequential(nn.LayerNorm(n_out), nn.ReLU(), nn.Linear(n_out, n_out)), train_eps=True
        )
        self.first = nn.Linear(n_in, n_out, bias=False)  # commutes with the sum; cheaper first

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        mixed: Tensor = super().forward(self.first(x), adjacency)
        return mixed


class _Sage(DenseSAGEConv):
    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        mixed: Tensor = super().forward(x, adjacency.sign())
        return mixed


LAYERS = {"gcn": DenseGCNConv, "gat": DenseGATConv, "gin": _Gin, "graphsage": _Sage}
