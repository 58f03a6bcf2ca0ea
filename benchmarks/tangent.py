"""SiteTangent beside nilearn's tangent measure: `python benchmarks/tangent.py ABIDE_pcp`.

Each is followed by a RidgeClassifier, and each of the paper's four sites is held out in turn.
"""

import sys
import time

import torch  # noqa: F401  # so that no import is timed
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_validate
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import hyperviz as hv


def main(folder: str) -> None:
    cohort = hv.read_cohort(folder, sites="NYU,UM,USM,UCLA", max_fd=0.2)
    X, y, sites = cohort.timeseries(), cohort.labels, cohort.sites
    rivals = {
        "nilearn": (ConnectivityMeasure(kind="tangent", vectorize=True), {}),
        "SiteTangent": (hv.SiteTangent(), {}),
        "SiteTangent, given the sites": (hv.SiteTangent(), {"sitetangent__sites": sites}),
    }
    seconds = {}
    for name, (features, params) in rivals.items():
        started = time.perf_counter()
        scores = cross_validate(
            make_pipeline(features, RidgeClassifier()),
            X,
            y,
            groups=sites,
            cv=LeaveOneGroupOut(),
            scoring=["roc_auc", "accuracy"],
            params=params,
        )
        seconds[name] = time.perf_counter() - started
        print(
            f"{name}: {seconds[name]:.1f} s ({seconds['nilearn'] / seconds[name]:.1f}x), AUC "
            f"{scores['test_roc_auc'].mean():.3f}, accuracy {scores['test_accuracy'].mean():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1])
