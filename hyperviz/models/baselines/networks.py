"""The neural comparison methods: graph networks, and a site-adversarial network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import Tensor, nn
from torch.nn import functional

from hyperviz.features.scans import Arrays
from hyperviz.models.baselines.encoders import make_encoder
from hyperviz.models.recipes import AdversarialRecipe, GraphNetworkRecipe, NeuralRecipe
from hyperviz.nn.training import restored, seeded, train, weights_of
from hyperviz.progress import Report, silent

_BATCH, _HEAD, _WIDTH = 32, 32, 32
# From a network, a batch and the ramp: log-odds, and any losses beside the labels'.
Forward = Callable[[nn.Module, list[Tensor], float], tuple[Tensor, dict[str, Tensor]]]


def _trained(
    build: Callable[[], nn.Module],
    forward: Forward,
    inputs: list[Tensor],
    y: np.ndarray,
    recipe: NeuralRecipe,
    seed: int | None,
    report: Report,
) -> Arrays:
    # The classes weigh the same, so that log-odds of 0 are no evidence.
    balance = (y == 0).sum() / max(1, (y == 1).sum())

    def loss(batch: list[Tensor], known: Tensor, ramp: float) -> dict[str, Tensor]:
        odds, others = forward(network, batch, ramp)
        wanted = known + (0.5 - known) * recipe.label_smoothing
        return others | {
            "classification": functional.binary_cross_entropy_with_logits(
                odds[: len(known)], wanted, pos_weight=odds.new_tensor(balance)
            )
        }

    rows = map(torch.from_numpy, (np.flatnonzero(y >= 0), y[y >= 0], np.flatnonzero(y < 0)))
    with seeded(seed or 0):
        network = build()
        train(
            network,
            lambda batch: [part[batch] for part in inputs],
            loss,
            *rows,
            **recipe.schedule,
            report=report,
        )
    return weights_of(network)


@torch.no_grad()
def _log_odds(network: nn.Module, inputs: list[Tensor]) -> np.ndarray:
    batches = zip(*(part.split(_BATCH) for part in inputs), strict=True)
    return torch.cat([network(*batch) for batch in batches]).double().numpy()


class _GraphNetwork(nn.Module):
    """One encoder for each (node features, adjacency) pair, and a two-layer head on them all."""

    def __init__(self, features: list[Tensor], recipe: GraphNetworkRecipe) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(
            make_encoder(nodes.shape[1], nodes.shape[2], recipe) for nodes in features[::2]
        )
        width = recipe.graph_width * len(self.encoders)
        self.head = nn.Sequential(
            # Encodings differ little between scans, and would take long to grow apart.
            nn.BatchNorm1d(width),
            nn.Linear(width, _HEAD),
            nn.ReLU(),
            nn.Dropout(recipe.dropout),
            nn.Linear(_HEAD, 1),
        )

    def forward(self, *graphs: Tensor) -> Tensor:
        pairs = zip(self.encoders, graphs[::2], graphs[1::2], strict=True)
        odds: Tensor = self.head(torch.cat([encode(x, a) for encode, x, a in pairs], dim=1))[:, 0]
        return odds


@dataclass(kw_only=True, eq=False, repr=False)
class GraphNetwork(GraphNetworkRecipe, ClassifierMixin, BaseEstimator):
    """On the records of `NodesAndLinks`, as the HKGF paper compares them."""

    random_state: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray, report: Report = silent) -> Self:
        inputs = _fields(X)
        self.arrays_ = _trained(
            lambda: _GraphNetwork(inputs, self),
            lambda network, batch, _: (network(*batch), {}),
            inputs,
            y,
            self,
            self.random_state,
            report,
        )
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        inputs = _fields(X)
        return _log_odds(restored(lambda: _GraphNetwork(inputs, self), self.arrays_), inputs)


def _fields(records: np.ndarray) -> list[Tensor]:
    return [torch.from_numpy(records[name].copy()) for name in records.dtype.names or ()]


def reverse_gradient(values: Tensor, weight: float) -> Tensor:
    """Return the values, with their gradient multiplied by −`weight`."""
    return values.detach() - weight * (values - values.detach())


class _AdversarialNetwork(nn.Module):
    def __init__(self, n_in: int, sites: int, dropout: float) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(n_in, _WIDTH), nn.Tanh(), nn.Dropout(dropout))
        self.label = nn.Linear(_WIDTH, 1)
        self.site = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, sites))

    def forward(self, values: Tensor) -> Tensor:
        odds: Tensor = self.label(self.encoder(values))[:, 0]
        return odds


@dataclass(kw_only=True, eq=False, repr=False)
class Adversarial(AdversarialRecipe, ClassifierMixin, BaseEstimator):
    """Ganin et al.'s (2016), with each site as a domain. Without a target it is a plain network."""

    random_state: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray, sites: np.ndarray, report: Report = silent) -> Self:
        names, site = np.unique(sites, return_inverse=True)

        def forward(
            network: nn.Module, batch: list[Tensor], ramp: float
        ) -> tuple[Tensor, dict[str, Tensor]]:
            assert isinstance(network, _AdversarialNetwork)
            code = network.encoder(batch[0])
            odds = network.label(code)[:, 0]
            if (y >= 0).all():
                return odds, {}
            guess = network.site(reverse_gradient(code, ramp * self.adversary_weight))
            return odds, {"site": functional.cross_entropy(guess, batch[1])}

        self.arrays_ = {"site_count": np.array([len(names)])}
        inputs = [_scaled(X), torch.from_numpy(site)]
        self.arrays_ |= _trained(
            lambda: self._network(X), forward, inputs, y, self, self.random_state, report
        )
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return _log_odds(restored(lambda: self._network(X), self.arrays_), [_scaled(X)])

    def _network(self, X: np.ndarray) -> nn.Module:
        return _AdversarialNetwork(X.shape[1], int(self.arrays_["site_count"][0]), self.dropout)


def _scaled(values: np.ndarray) -> Tensor:
    """Rows of length 1 move the first layer too slowly, and unit variances saturate it."""
    return torch.from_numpy(values).float() * values.shape[1] ** 0.25
