"""Runs from Python, with cohorts and classifiers that are objects, and the user's own models."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import Brains, hyperviz, train, write_rows
from sklearn.linear_model import LogisticRegression

from hyperviz.cli import main
from hyperviz.data.cohort import Cohort
from hyperviz.data.load import load_cohort, read_cohort
from hyperviz.errors import InputError, in_callers_terms, on_command_line
from hyperviz.runs import launch, summary
from hyperviz.runs.folder import open_run
from hyperviz.runs.in_memory import with_matching_roster
from hyperviz.runs.plan import plan_run
from hyperviz.runs.study import read_study
from hyperviz.runs.train import train_parts, train_study
from hyperviz.settings import Settings

MODULE = "from sklearn.linear_model import LogisticRegression\nmodel = LogisticRegression(C=0.5)\n"
REGIONS = [f"region {letter}" for letter in "abcdefghijklmnop"]


@pytest.fixture(scope="module")
def rows():
    return Brains().people({"A": (10, 10), "B": (10, 10), "C": (5, 5)}, effect=0.6)


@pytest.fixture(scope="module")
def table(rows, tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("cohort"), rows)


@pytest.fixture(scope="module")
def trained(table):
    models = "tangent-ridge,edge-ridge,confounds"
    return train(table, table.parent / "run", sites="A,B", models=models)


def from_arrays(rows, regions=slice(None), named=False, **settings):
    people = pd.DataFrame(rows)
    series = [
        pd.DataFrame(scan, columns=REGIONS).iloc[:, regions] if named else scan[:, regions]
        for scan in people.pop("timeseries")
    ]
    people["participant_id"] = [f"cohort{number:03}" for number in range(len(rows))]
    return Cohort.from_arrays(people, timeseries=series, **settings)


def test_objects_give_the_commands_numbers_and_leave_no_pickle(rows, table, tmp_path, monkeypatch):
    (tmp_path / "my_models.py").write_text(MODULE)
    flags = "--model", "edge-ridge,my_models:model", "--target", "A", "--seed", 3
    done = hyperviz("run", table, "--out", "command", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr

    class Local(LogisticRegression):
        """As if defined in a notebook, where plain pickle would not find it."""

    settings = {"out": tmp_path / "python", "targets": "A", "seed": 3}
    with tempfile.TemporaryDirectory() as scratch:
        monkeypatch.setattr(tempfile, "tempdir", scratch)
        run = launch.run(from_arrays(rows), models=["edge-ridge", Local(C=0.5)], **settings)
        assert not list(tmp_path.glob("**/*.pickle"))
        assert not list(Path(scratch).iterdir())
        monkeypatch.undo()
    (tmp_path / "my_models.py").write_text("raise SystemExit('imported')")
    monkeypatch.chdir(tmp_path)
    expected = open_run("command").predictions
    assert set(expected["model"]) == {"edge-ridge", "my_models:model"}
    pd.testing.assert_frame_equal(
        run.predictions.drop(columns="model"), expected.drop(columns="model"), check_exact=True
    )
    assert open_run("command").predict(table, "edge-ridge")["probability"].notna().all()
    assert "my_models" not in sys.modules
    assert run.is_summarized
    assert (run.path / "report.html").is_file()
    assert not [path for path in tmp_path.glob("*/sites/**/*") if ":" in path.name]
    with pytest.raises(InputError, match="holds a run with classifier"):
        launch.run(from_arrays(rows), models=["edge-ridge", Local(C=9)], **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_fd": 0.2}, "`max_fd` says how to read a cohort"),
        ({"models": ["no_such_module:model"]}, "no_such_module"),
        ({"models": [LogisticRegression(), LogisticRegression(C=2)]}, "Two estimators"),
        ({"models": {"mine": "svm"}}, "Only an estimator can be named"),
        ({"sead": 1}, "Did you mean `seed`"),
    ],
)
def test_a_mistake_stops_before_anything_is_written(settings, message, rows, tmp_path):
    with pytest.raises(InputError, match=message):
        launch.run(from_arrays(rows), tmp_path / "run", **settings)
    assert not list(tmp_path.iterdir())


def test_objects_are_not_sent_to_a_cluster(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "open_pool", lambda *_: pytest.fail("a pool was opened"))
    with pytest.raises(InputError, match="cannot see this process's objects"):
        launch.run(from_arrays(rows), tmp_path, scheduler="a cluster")


def test_a_studys_arm_may_be_the_users_classifier(table, tmp_path, monkeypatch):
    (tmp_path / "study_models.py").write_text(MODULE)
    monkeypatch.chdir(tmp_path)
    cohort = read_cohort(table)
    with pytest.raises(InputError, match="no_such_module"):
        train_study(
            read_study({"arms": ["svm", "no_such_module:model"]}), cohort, cohort.roster, "s"
        )
    assert not (tmp_path / "s").exists()
    study = read_study({"arms": ["edge-ridge", "study_models:model"]}, {"targets": "A"})
    compared = train_study(study, cohort, cohort.roster, "s").comparison
    assert set(compared.predictions["model"]) == {"edge-ridge", "study_models:model"}


def test_a_cohort_without_its_two_classes_is_refused(rows, tmp_path):
    cohort = from_arrays(rows)
    cohort.table.loc[0, "label"] = "unsure"
    with pytest.raises(InputError, match="a label was changed to 'unsure'"):
        launch.run(cohort, tmp_path)
    with pytest.raises(InputError, match="two classes in `diagnosis`"):
        launch.run(from_arrays([row | {"diagnosis": "patient"} for row in rows]), tmp_path)


@pytest.mark.parametrize("model", ["tangent-ridge", "edge-ridge", "confounds"])
def test_any_model_scores_files_and_objects_alike(model, trained, rows, table, tmp_path):
    main(
        ["predict", *map(str, [trained.path, table, "--out", tmp_path / "s.csv", "--model", model])]
    )
    scores = pd.read_csv(tmp_path / "s.csv")
    assert set(scores["model"]) == {model}
    held_out = trained.predictions.query("model == @model")["probability"]
    np.testing.assert_allclose(scores["probability"][:40], held_out, atol=1e-4)
    from_files = trained.predict(table, model)
    np.testing.assert_allclose(from_files["probability"], scores["probability"])
    for cohort in read_cohort(table), from_arrays(rows):
        pd.testing.assert_frame_equal(trained.predict(cohort, model), from_files)


def test_a_subset_or_relabelled_cohort_is_taken_as_it_is_now(trained, rows, tmp_path):
    whole = from_arrays([*rows[:5], rows[5] | {"timeseries": np.zeros((150, 16))}, *rows[6:]])
    assert with_matching_roster(whole).roster.table.equals(whole.roster.table)
    flipped = with_matching_roster(whole.relabelled(1 - whole.labels))
    assert flipped.roster.used["label"].tolist() == flipped.table["label"].tolist()
    subset = whole.take(np.flatnonzero(whole.sites != "A")[::-1])
    cohort = with_matching_roster(subset)
    np.testing.assert_array_equal(cohort.timeseries()[0], subset.timeseries()[0])
    run, settings = plan_run(
        Settings.parse({"out": tmp_path, "models": "edge-ridge"}), cohort, cohort.roster
    )
    train_parts(run, cohort, settings.targets)
    who = ["participant_id", "site", "label"]
    assert run.predictions[who].to_numpy().tolist() == subset.table[who].to_numpy().tolist()
    expected = trained.predict(whole).set_index("participant_id")["probability"]
    scores = trained.predict(subset).query("refused == ''")
    assert len(scores) == 30
    np.testing.assert_allclose(scores["probability"], expected[scores["participant_id"]], atol=1e-4)


def test_a_cohort_objects_regions_are_matched_by_name(rows, tmp_path):
    cohort = from_arrays(rows, named=True)
    settings = Settings.parse({"out": tmp_path, "models": "edge-ridge"})
    run, settings = plan_run(settings, cohort, cohort.roster)
    train_parts(run, cohort, settings.targets)
    shuffled = from_arrays(rows, np.random.default_rng(0).permutation(16), named=True)
    np.testing.assert_allclose(
        run.predict(shuffled)["probability"], run.predictions["probability"], atol=1e-4
    )
    with pytest.raises(InputError, match="has 12 regions, and the run has 16"):
        run.predict(from_arrays(rows, slice(12), named=True))


def test_an_unknown_model_and_missing_covariates_are_named(trained, rows):
    with pytest.raises(InputError, match="Choose from tangent-ridge, edge-ridge, confounds"):
        trained.predict("demo", "svm")
    ageless = [row | {"age": np.nan} for row in rows]
    with pytest.raises(InputError, match="confounds reads `age`"):
        trained.predict(from_arrays(ageless), "confounds")
    notes = trained.predict(from_arrays(ageless[:1] + rows[1:]), "confounds")["note"]
    assert notes.str.contains("`age` unknown").tolist() == [True] + [False] * 49


def test_parts_trained_one_by_one_are_summarized_once_each(table, tmp_path, monkeypatch):
    measured, spaces = [], summary._spaces
    monkeypatch.setattr(
        summary,
        "_spaces",
        lambda run, part, *rest: measured.append(part) or spaces(run, part, *rest),
    )
    settings = Settings.parse({"cohort": table, "out": tmp_path, "models": "h2msda", "epochs": 1})
    cohort, roster = load_cohort(settings)
    run, _ = plan_run(settings, cohort, roster)
    for part in "BA":
        train_parts(run, cohort, [part])
        assert run.is_summarized
    assert measured == ["B", "A"]
    alignment = json.loads((tmp_path / "summary.json").read_text())["alignment"]
    assert [row["part"] for row in alignment] == ["A", "A", "B", "B"]


@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("--max-fd needs head motion", "`max_fd` needs head motion"),
        ("add --set id_scope=site. If", 'add `id_scope="site"`. If'),
        ("--set atlas=FILE.nii.gz, or", '`atlas="FILE.nii.gz"`, or'),
        ("--set fisher_z=true or false, or", "`fisher_z=True` or `False`, or"),
        ("as in --set repetition_time=2.5.", "as in `repetition_time=2.5`."),
        ("--positive 'mild AD' --set negative=CN.", '`positive="mild AD"` with `negative="CN"`.'),
        ("Use --protocol pooled.", 'Use `protocol="pooled"`.'),
        ("Choose another --model.", "Choose another model in `models`."),
        (
            "`hyperviz run COHORT --out RUN` in a/--out",
            "`hyperviz run COHORT --out RUN` in a/--out",
        ),
    ],
)
def test_errors_name_parameters_except_on_the_command_line(flags, parameters):
    assert str(InputError(flags)) == in_callers_terms(flags) == parameters
    with on_command_line():
        assert str(InputError(flags)) == flags
