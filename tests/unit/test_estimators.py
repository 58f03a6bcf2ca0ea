"""The public estimators, as a user of nilearn and scikit-learn meets them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import Brains
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import hyperviz as hv
from hyperviz.evaluation.protocols import splits
from hyperviz.models import build_model

SITES = {"A": (15, 15), "B": (15, 15), "C": (15, 15)}
CLASSIFIERS = [hv.H2MSDA(), hv.HKGF(epochs=4, calibration_folds=2)]
ESTIMATORS = [*CLASSIFIERS, hv.SiteTangent()]
# scikit-learn's other checks feed a table of numbers, which is no list of scans.
CHECKS = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_valid_tag_types",
    "check_no_attributes_set_in_init",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
    "check_mixin_order",
]


def name_of(estimator):
    return type(estimator).__name__


def simulated(effect=0.4):
    table = pd.DataFrame(Brains().people(SITES, effect))
    return table["timeseries"].tolist(), table["diagnosis"].to_numpy(), table["site"].to_numpy()


def output(estimator, X, **sites):
    return getattr(estimator, "decision_function", estimator.transform)(X, **sites)


@pytest.mark.parametrize("check", [name for name in CHECKS if hasattr(estimator_checks, name)])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_scikit_learns_checks(estimator, check):
    getattr(estimator_checks, check)(name_of(estimator), estimator)


@pytest.mark.parametrize(
    "estimator", [*CLASSIFIERS, make_pipeline(hv.SiteTangent(), RidgeClassifier())], ids=name_of
)
def test_cross_validation_finds_an_effect_and_nothing_in_noise(estimator):
    aucs = []
    for X, y, sites in map(simulated, (0.4, 0)):
        params = {"sitetangent__sites" if hasattr(estimator, "steps") else "sites": sites}
        options = {"cv": LeaveOneGroupOut(), "params": params, "scoring": "roc_auc"}
        aucs.append(cross_val_score(estimator, X, y, groups=sites, **options).mean())
    assert aucs[0] > 0.9
    assert aucs[1] == pytest.approx(0.5, abs=0.17)


def test_a_search_and_a_pipeline_take_the_estimators():
    X, y, sites = simulated()
    grid = {"n_communities": np.array([2, 4])}
    search = GridSearchCV(hv.H2MSDA(), grid, cv=2, scoring="neg_log_loss").fit(X, y, sites=sites)
    assert search.transform(X[:2]).shape == (2, search.best_params_["n_communities"])
    with config_context(enable_metadata_routing=True):
        steps = hv.SiteTangent().set_fit_request(sites=True).set_transform_request(sites=True)
        routed = make_pipeline(steps, RidgeClassifier()).fit(X, y, sites=sites)
        scores = routed.decision_function(X, sites=sites)
    np.testing.assert_allclose(pd.Series(scores).groupby(sites).mean(), 0, atol=1e-4)
    assert (
        make_pipeline(hv.H2MSDA(), RidgeClassifier()).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
        > 0.8
    )


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_the_order_of_rows_and_of_named_regions_changes_nothing(estimator):
    (X, y, sites), rng = simulated(), np.random.default_rng(0)
    X = [pd.DataFrame(series).add_prefix("region ") for series in X]
    y, order = np.where(sites == "C", None, y), rng.permutation(len(X))
    mixed = [
        X[row].iloc[:, rng.permutation(16) if at else slice(None)] for at, row in enumerate(order)
    ]
    expected = output(clone(estimator).fit(X, y, sites=sites), X, sites=sites)
    fitted = pickle.loads(pickle.dumps(clone(estimator).fit(mixed, y[order], sites=sites[order])))
    np.testing.assert_allclose(
        output(fitted, mixed, sites=sites[order]), expected[order], atol=1e-4
    )
    np.testing.assert_allclose(
        output(fitted, mixed[5:6], sites=sites[order][5:6])[0], expected[order[5]], atol=1e-4
    )
    np.testing.assert_array_equal(output(fitted, X[:4]), output(fitted, X[:4], sites=["new"] * 4))


@pytest.mark.parametrize(("name", "estimator"), [("h2msda", hv.H2MSDA), ("hkgf-gcn", hv.HKGF)])
def test_an_estimator_is_the_model_that_a_run_trains(name, estimator):
    X, y, sites = simulated()
    X, y, sites = zip(
        *sorted(
            zip(X, y, sites, strict=True), key=lambda row: np.square(np.corrcoef(row[0].T)).sum()
        ),
        strict=True,
    )
    table = pd.DataFrame(
        {"participant_id": [f"p{n:02}" for n in range(90)], "site": sites, "diagnosis": y}
    )
    cohort = hv.Cohort.from_arrays(table, timeseries=X)
    split = next(splits(cohort, "site", "C", 0))
    expected = build_model(name, seed=7).fit(split.source, split.target).score(split.held_out)
    here = cohort.sites == "C"
    model = estimator(random_state=7).fit(X, np.where(here, -1, cohort.labels), sites=sites)
    np.testing.assert_allclose(model.decision_function(X, sites)[here], expected, atol=1e-4)
    assert np.linalg.norm(model.transform(X, sites), axis=1).max() < model.curvature**-0.5
    assert model.losses_[-1]["classification"] < model.losses_[0]["classification"]


def test_matrices_and_a_table_of_modalities_are_taken():
    (X, y, _), rng = simulated(), np.random.default_rng(0)
    matrices = np.array([np.corrcoef(series.T) for series in X])
    np.testing.assert_allclose(
        *(hv.SiteTangent().fit_transform(of) for of in (X, matrices)), atol=1e-4
    )
    table = pd.DataFrame({"fc": list(matrices), "sc": [None, *rng.random((89, 16, 16))]})
    model = hv.HKGF(epochs=4).fit(table[::2], y[::2])
    assert roc_auc_score(y[1::2], model.predict_proba(table[1::2])[:, 1]) > 0.9
    assert np.mean(model.predict(matrices[1::2]) == y[1::2]) > 0.8


def with_gap(X):
    X[3][7, 2] = np.nan
    return X


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (np.ones((90, 120)), y), "list of .time, regions. series"),
        (lambda X, y: ([*X[:-1], X[-1][:, :9]], y), "scan 89 has 9 regions"),
        (lambda X, y: (with_gap(X), y), "scan 3 has NaN"),
        (lambda X, y: ([3 * np.corrcoef(x.T) for x in X], y), "np.tanh"),
        (lambda X, y: (X, np.where(y == "patient", 1, -1)), "−1 means no label"),
        (lambda X, y: ([np.tril(np.corrcoef(x.T)) for x in X], y), "not symmetric"),
        (lambda X, y: ([{"timeseries": x, "SC": np.eye(16)} for x in X], y), "has `SC`"),
        (lambda X, y: (X, y[1:]), "89 values for 90 scans"),
    ],
)
def test_wrong_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        hv.H2MSDA().fit(*change(*simulated()[:2]))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_scoring_needs_a_fit_on_as_many_regions(estimator):
    X, y, _ = simulated()
    with pytest.raises(NotFittedError):
        output(clone(estimator), X)
    with pytest.raises(ValueError, match="X has 9 regions, and the fit had 16"):
        output(clone(estimator).fit(X, y), [X[0][:, :9]])


def test_a_wrong_parameter_is_named_at_the_fit():
    with pytest.raises(ValueError, match="n_communities"):
        hv.H2MSDA(n_communities=1).fit(*simulated()[:2])


def named(X, order=slice(None)):
    return [pd.DataFrame(x, columns=list("abcdefghijklmnop")).iloc[:, order] for x in X]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=name_of)
def test_a_cohorts_regions_are_matched_by_name(estimator):
    X, y, sites = simulated()
    table, backwards = pd.DataFrame({"site": sites}), slice(None, None, -1)
    one, other = (hv.Cohort.from_arrays(table, named(X, o)).scans for o in (slice(None), backwards))
    fit = clone(estimator).fit(one, y)
    expected = fit.transform(one)
    np.testing.assert_allclose(fit.transform(other), expected, atol=1e-3)
    np.testing.assert_allclose(fit.transform(named(X, backwards), sites), expected, atol=1e-3)


def test_the_rows_of_region_features_are_matched_by_name():
    X, y, _ = simulated()
    rng = np.random.default_rng(0)
    rows = [
        {"region_features": pd.DataFrame(rng.random((16, 3)), x.columns), "timeseries": x}
        for x in named(X)
    ]
    model = hv.HKGF(epochs=2, calibration_folds=2).fit(rows, y)
    turned = [row | {"region_features": row["region_features"][::-1]} for row in rows]
    np.testing.assert_allclose(model.decision_function(turned), model.decision_function(rows))


def test_a_masked_label_is_neither_learned_nor_scored():
    X, y, sites = simulated()
    hidden = np.asarray(sites) == "A"
    masked, blank = np.ma.masked_array(y, hidden), np.where(hidden, None, y)
    one, other = (hv.H2MSDA(epochs=3).fit(X, labels, sites) for labels in (masked, blank))
    np.testing.assert_array_equal(one.decision_function(X), other.decision_function(X))
    right = one.predict(X, sites) == np.asarray(y)
    assert one.score(X, blank, sites=sites) == pytest.approx(right[~hidden].mean())


def test_a_site_is_the_same_as_an_integer_and_as_a_float():
    X, _, sites = simulated()
    numbers = pd.factorize(np.asarray(sites))[0]
    tangent = hv.SiteTangent()
    expected = tangent.fit_transform(X, sites=numbers)
    np.testing.assert_allclose(tangent.transform(X, numbers.astype(float)), expected, atol=1e-4)


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=name_of)
def test_a_blank_scan_gets_no_opinion(estimator):
    X, y, sites = simulated()
    model = clone(estimator).fit(X, y, sites)
    assert model.decision_function([X[0] * np.nan], ["A"]) == 0


def test_tangent_features_are_named_after_their_regions():
    X = [x.assign(e=x["b"] + 0.01 * x["e"]) for x in named(simulated()[0])]
    tangent = hv.SiteTangent().set_output(transform="pandas").fit(named(simulated()[0]))
    assert tangent.transform(X).mean().idxmax() == "b - e"


def test_cohorts_join_and_relabel_without_mixing_people_up():
    X, y, _ = simulated()
    one, other = (hv.Cohort.from_arrays(pd.DataFrame({"diagnosis": y}), X) for _ in range(2))
    with pytest.raises(hv.InputError, match="Only parts of one cohort"):
        one.join(other)
    labels = np.where(np.arange(90) < 30, -1, one.labels)
    np.testing.assert_array_equal(one.relabelled(labels).labels, labels)
