"""A random forest and XGBoost, each kept as arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight


@dataclass(eq=False, repr=False)
class Forest(ClassifierMixin, BaseEstimator):
    """scikit-learn's, as arrays of nodes, since it can only pickle them."""

    trees: int = 200
    random_state: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            self.trees, min_samples_leaf=2, class_weight="balanced", random_state=self.random_state
        )
        self.arrays_ = forest_arrays(forest.fit(X, y))
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return forest_votes(self.arrays_, X) - 0.5


def forest_arrays(forest: Any) -> dict[str, np.ndarray]:
    """Return (trees, nodes) arrays, padded with zeros. A leaf's children are −1."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    columns = {
        name: [getattr(tree, name) for tree in trees]
        for name in ("children_left", "children_right", "feature", "threshold")
    } | {"vote": [tree.value[:, 0, 1] for tree in trees]}
    size = max(tree.node_count for tree in trees)
    return {
        name: np.stack([np.pad(nodes, (0, size - len(nodes))) for nodes in column])
        for name, column in columns.items()
    }


def forest_votes(arrays: dict[str, np.ndarray], values: np.ndarray) -> np.ndarray:
    """Return the forest's probability of the positive class for (scans, features) values."""
    left, right = arrays["children_left"], arrays["children_right"]
    tree, node = np.arange(len(left)), np.zeros((len(values), len(left)), int)
    for _ in range(left.shape[1]):  # bounded, so that a damaged file cannot loop for ever
        if not (inner := left[tree, node] > 0).any():
            break
        asked = np.take_along_axis(values.astype("f4"), arrays["feature"][tree, node] * inner, 1)
        onward = np.where(
            asked <= arrays["threshold"][tree, node], left[tree, node], right[tree, node]
        )
        node = np.where(inner, onward, node)
    votes: np.ndarray = arrays["vote"][tree, node].mean(axis=1)
    return votes


@dataclass(eq=False, repr=False)
class BoostedTrees(ClassifierMixin, BaseEstimator):
    """Shallow trees, each on a twentieth of the features, in XGBoost's own format."""

    trees: int = 200
    random_state: int | None = None

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        import xgboost

        options = {
            "objective": "binary:logistic",
            "base_score": 0.5,
            "max_depth": 3,
            "eta": 0.1,
            "subsample": 0.8,
            "colsample_bytree": 0.05,
            "max_bin": 16,
            "nthread": 1,
            "seed": self.random_state or 0,
        }
        weights = compute_sample_weight("balanced", y)
        data = xgboost.DMatrix(X, y, weight=weights, nthread=1)
        booster = xgboost.train(options, data, self.trees)
        self.arrays_ = {"booster": np.frombuffer(booster.save_raw("ubj"), np.uint8)}
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        import xgboost

        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.arrays_["booster"]))
        return np.asarray(booster.inplace_predict(X, predict_type="margin"), float)
