"""What age, sex and head motion predict with no brain data: the floor for any imaging model."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from hyperviz.data.cohort import Cohort
from hyperviz.models.base import Model
from hyperviz.progress import Report
from hyperviz.recipes import Recipe


class Confounds(Model[Recipe]):
    """Logistic regression. A missing value counts as the training mean."""

    def _fit_features(self, scans: Cohort, n_source: int) -> np.ndarray:
        sexes = scans.table["sex"][scans.table["sex"] != ""]
        commonest = sexes.mode().iloc[0] if len(sexes) else ""
        self.arrays_["commonest_sex"] = np.frombuffer(commonest.encode(), np.uint8)
        return self._features(scans)

    def _features(self, scans: Cohort) -> np.ndarray:
        sex = scans.table["sex"]
        is_commonest = np.where(
            sex == "", np.nan, sex == self.arrays_["commonest_sex"].tobytes().decode()
        )
        return np.column_stack([scans.table["age"], is_commonest, scans.table["mean_fd"]])

    def _learn(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        labels: np.ndarray,
        unlabelled: np.ndarray,
        report: Report,
    ) -> None:
        known = np.ma.masked_invalid(features[rows])
        mean, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        scale = np.divide(1, spread, where=spread > 1e-9, out=np.zeros_like(spread))
        fitted = LogisticRegression(class_weight="balanced").fit(
            ((known - mean) * scale).filled(0), labels
        )
        self.arrays_ |= {
            "mean": mean,
            "weights": fitted.coef_[0] * scale,
            "intercept": fitted.intercept_,
        }

    def _score(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        centred = np.nan_to_num(features[rows] - self.arrays_["mean"])
        scores: np.ndarray = centred @ self.arrays_["weights"] + self.arrays_["intercept"]
        return scores
