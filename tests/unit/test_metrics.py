import numpy as np
import pandas as pd
import pytest
from honesty import DESIGNS, coverage
from scipy.special import expit
from scipy.stats import binomtest, norm
from sklearn import metrics

from hyperviz.evaluation.metrics import METRICS, Calls, measure, weighted_metrics
from hyperviz.models.calibration import Calibration
from hyperviz.views.person_results import predictive_values


@pytest.mark.parametrize("seed", range(5))
def test_metrics_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, weights = rng.random(60) < 0.4, rng.integers(0, 3, 60)
    probability = expit(truth + rng.normal(size=60)).round(1)
    called, options = probability > 0.6, {"sample_weight": weights}
    expected = {
        "auc": metrics.roc_auc_score(truth, probability, **options),
        "accuracy": metrics.accuracy_score(truth, called, **options),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, called, **options),
        "sensitivity": metrics.recall_score(truth, called, **options),
        "specificity": metrics.recall_score(~truth, ~called, **options),
        "precision": metrics.precision_score(truth, called, **options),
        "f1": metrics.f1_score(truth, called, **options),
        "brier": metrics.brier_score_loss(truth, probability, **options),
    }
    rows = pd.DataFrame({"gap": probability - truth}).loc[np.arange(60).repeat(weights)]
    bins = rows.groupby(np.digitize(probability[rows.index], [0.2, 0.4, 0.6, 0.8]))["gap"]
    expected["calibration_error"] = np.average(bins.mean().abs(), weights=bins.size())
    calls = Calls(truth, probability, called, np.zeros(60), np.zeros(60), np.arange(60))
    ours = dict(zip(METRICS, weighted_metrics(calls, weights[None])[0], strict=True))
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def predictions(truth, probability, **columns):
    rows = pd.DataFrame({"label": np.where(truth, "p", "n"), "probability": probability})
    rows = rows.assign(person=rows.index, scan=rows.index, family=rows.index, site="A", fold=0)
    rows = rows.assign(model="m", repeat=0, used_target_scans=False).assign(**columns)
    return rows.assign(predicted=np.where(rows["probability"] > 0.5, "p", "n"))


def width(rows, **options):
    overall = measure(rows, "p", **options).iloc[0]
    return overall["auc_high"] - overall["auc_low"]


@pytest.mark.parametrize("seed", range(3))
def test_auc_is_the_weighted_mean_within_sites_and_fits_whatever_their_intercepts(seed):
    rng = np.random.default_rng(seed)
    site, fold = rng.integers(0, 3, 300), rng.integers(0, 2, 300)
    truth = rng.random(300) < np.array([0.8, 0.2, 0.5])[site]
    scores = truth + rng.normal(size=300)
    rows = predictions(truth, expit(scores), site=site.astype(str), fold=fold)
    strata = [
        (own["label"] == "p", own["probability"]) for _, own in rows.groupby(["site", "fold"])
    ]
    expected = np.average(
        [metrics.roc_auc_score(*stratum) for stratum in strata],
        weights=[own.sum() * (~own).sum() / len(own) for own, _ in strata],
    )
    moved = rows.assign(probability=expit(scores + rng.normal(0, 3, (3, 2))[site, fold]))
    for table in rows, moved:
        assert measure(table, "p")["auc"][0] == pytest.approx(expected, abs=1e-4)


def test_reading_the_scanner_is_worth_no_auc_or_balanced_accuracy():
    truth, rich = np.arange(100) % 5 > 0, np.arange(100) < 50
    rows = predictions(truth == rich, np.where(rich, 0.8, 0.2), site=np.where(rich, "A", "B"))
    overall = measure(rows, "p").iloc[0]
    assert overall[["accuracy", "auc", "balanced_accuracy"]].tolist() == [0.8, 0.5, 0.5]
    assert np.isnan(measure(rows.assign(site=rows["label"]), "p")["auc"]).all()


def test_repeats_second_scans_and_relatives_do_not_narrow_an_interval():
    rng, truth = np.random.default_rng(0), np.arange(80) % 2 == 0
    once = predictions(truth, expit(truth + rng.normal(size=80)))
    assert 0.2 < width(once) < 0.3
    twins = once.assign(scan=once["scan"] + 80, person=once["person"] + 80)
    assert width(pd.concat([once, twins])) == pytest.approx(width(once), abs=1e-4)
    repeats = [
        once.assign(repeat=n, probability=expit(truth + rng.normal(size=80))) for n in range(10)
    ]
    assert width(pd.concat(repeats)) == pytest.approx(np.mean(list(map(width, repeats))), rel=0.05)


@pytest.mark.parametrize("truth", [[True], [True, False], [True, False, False]])
def test_a_site_of_a_few_people_has_wide_intervals_or_none(truth):
    row = measure(predictions(truth, np.where(truth, 0.9, 0.1)), "p").iloc[0]
    for metric in METRICS:
        assert not row[f"{metric}_high"] - row[f"{metric}_low"] < 0.7


@pytest.mark.parametrize(
    "design", ["noise, one site of 60", "noise, two sites of 80% and 20% patients"]
)
def test_intervals_and_tests_of_cross_validated_noise_hold(design):
    held = coverage(DESIGNS[design], seeds=60)
    assert held[["auc", "a site's auc", "balanced_accuracy", "paired test", "band"]].min() >= 0.93


def calibrated(scores, labels, sites=0):
    return Calibration.fit(scores, labels, sites + np.zeros(len(scores)), np.arange(len(scores)))


@pytest.mark.parametrize("prevalence", [0.5, 0.15])
def test_calibration_recovers_the_true_probability(prevalence):
    rng = np.random.default_rng(0)
    labels = (rng.random(20_000) < prevalence).astype(int)
    scores = rng.normal(labels - 0.5)  # whose log likelihood ratio is the score itself
    truth = expit(scores + np.log(prevalence / (1 - prevalence)))
    np.testing.assert_allclose(
        calibrated(7 * scores, labels).probability(7 * scores), truth, atol=0.02
    )


def test_scores_of_noise_or_of_the_scanner_are_flat_and_all_inconclusive():
    rng, sites = np.random.default_rng(0), np.arange(1000) % 2
    labels = np.where(rng.random(1000) < 0.8, sites, 1 - sites)
    for scores in rng.normal(size=1000), rng.normal(2 * sites - 1, 0.3):
        calibration = calibrated(scores, labels, sites)
        assert calibration.probability(np.array([2.0])) == pytest.approx(0.5, abs=0.06)
        assert calibration.inconclusive() == (0, 1)


@pytest.mark.parametrize("auc", [0.6, 0.65, 0.7, 0.8])
def test_calls_outside_the_band_are_three_quarters_right_on_fresh_scans(auc):
    rng, labels, gap = np.random.default_rng(0), np.arange(200) % 2, norm.ppf(auc) * 2**0.5
    fits = [calibrated(rng.normal(gap * (labels - 0.5)), labels) for _ in range(200)]
    cuts = np.array([fit.band / fit.slope for fit in fits if fit.band])
    right, wrong = norm.sf(cuts - gap / 2), norm.sf(cuts + gap / 2)
    assert (right < 3 * wrong).sum() <= 0.05 * len(fits)
    assert auc < 0.8 or len(cuts) > 0.9 * len(fits)


def test_predictive_values_follow_bayes():
    assert predictive_values(0.9, 0.8, 0.1) == pytest.approx((9 / 27, 72 / 73))


def test_a_perfect_share_still_has_an_interval():
    row = measure(predictions(np.arange(30) < 20, 0.9), "p").iloc[0]
    assert row["sensitivity_low"] == pytest.approx(binomtest(20, 20).proportion_ci().low, abs=1e-4)
    assert row["specificity_high"] == pytest.approx(binomtest(0, 10).proportion_ci().high, abs=1e-4)
