"""What a user's own classifier is given, and what a run keeps of it."""

import json

import numpy as np
import pytest
from helpers import Brains, load, train, write_rows
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hyperviz as hv
from hyperviz.evaluation.protocols import splits
from hyperviz.models import build_model, register
from hyperviz.models.table import REGISTERED

SITES = {"A": (12, 12), "B": (12, 12), "C": (10, 10)}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("cohort"), Brains().people(SITES, effect=0.6))


class Spy(ClassifierMixin, BaseEstimator):
    seen = []

    def fit(self, X, y):
        self.seen.append((X, y))
        self.classes_ = np.array([0, 1])
        return self

    def decision_function(self, X):
        return X.reshape(len(X), -1)[:, 1]


class MatrixSpy(Spy):
    wants_matrices = True


class SiteSpy(MatrixSpy):
    def fit(self, X, y, sites):
        return super().fit(X, (y, sites))

    def decision_function(self, X, sites):
        assert len(sites) == len(X)
        return super().decision_function(X)


def fits_of(spy, table):
    Spy.seen.clear()
    split = next(splits(load(table)[0], "site", "C", 0))
    build_model(register(spy)).fit(split.source, split.target)
    return list(Spy.seen), split


@pytest.mark.parametrize("spy", [Spy(), make_pipeline(hv.SiteTangent(), Spy())], ids=repr)
def test_a_classifier_gets_the_training_scans_centred_by_site(spy, table):
    fits, split = fits_of(spy, table)
    X, y = max(fits, key=lambda fit: len(fit[0]))
    assert X.shape == (48, 16 * 15 // 2)
    assert sorted(y) == sorted(split.source.labels)
    expected = hv.SiteTangent().fit_transform(split.source.connectivity(), sites=split.source.sites)
    np.testing.assert_allclose(np.sort(X, axis=0), np.sort(expected, axis=0), atol=1e-3)


def test_a_classifier_may_ask_for_matrices(table):
    fits, split = fits_of(MatrixSpy(), table)
    X, _ = max(fits, key=lambda fit: len(fit[0]))
    np.testing.assert_allclose(X.mean(axis=0), split.source.connectivity().mean(axis=0), atol=1e-5)


def test_a_classifier_that_takes_sites_sees_the_target_without_its_labels(table):
    _, (y, sites) = fits_of(SiteSpy(), table)[0][-1]
    assert list(y[sites == "C"]) == [-1] * 20
    assert sorted(y[sites != "C"]) == [0] * 24 + [1] * 24


@pytest.mark.parametrize(
    "classifier",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(hv.SiteTangent(), LogisticRegression()),
        make_pipeline(hv.SiteTangent(per_site=False), LogisticRegression()),
        hv.H2MSDA(epochs=3),
    ],
    ids=["linear", "tangent", "pooled tangent", "hyperviz"],
)
def test_a_fit_that_needs_no_code_scores_without_its_class(classifier, table, tmp_path):
    name = register(classifier, "mine")
    run = train(table, tmp_path / "run", models=name, targets="C")
    del REGISTERED[name]
    held_out = run.predictions.set_index("participant_id")["probability"]
    again = hv.open_run(run.path).predict(table).set_index("participant_id")["probability"]
    np.testing.assert_allclose(again[held_out.index], held_out, atol=1e-3)


def test_any_other_fit_is_measured_and_not_saved(table, tmp_path):
    name = register(RandomForestClassifier(20, random_state=0))
    run = train(table, tmp_path / "run", models=name, targets="C")
    assert run.predictions["probability"].nunique() > 3
    with pytest.raises(hv.InputError, match="but not the model"):
        run.predict(table)


def test_a_run_folder_cannot_have_a_module_imported(table, tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("open('sprung', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    run = train(table, "run", models="tangent-ridge", targets="C")
    for path in run.path.rglob("model.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"model": "trap:model"}))
    with pytest.raises(hv.InputError, match="trap:model"):
        hv.open_run("run").predict(table)
    assert not (tmp_path / "sprung").exists()


def test_what_cannot_rank_scans_is_refused(table):
    with pytest.raises(hv.InputError, match="decision_function"):
        build_model(register(LinearRegression())).check(load(table)[0])
