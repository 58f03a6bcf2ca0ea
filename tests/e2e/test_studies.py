"""Studies, from the YAML file to the tables."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, command, hyperviz, load

from hyperviz.cli import main
from hyperviz.errors import InputError
from hyperviz.runs.folder import Run
from hyperviz.runs.study import CHOSEN, StudyFolder, read_study
from hyperviz.runs.train import train_study
from hyperviz.views import write_study

ODD_ARM = "=<i>50%</i>/.."
FILE = f"""
title: <script>window.hacked=1</script>
settings: {{demo_scans: 80}}
arms:
  combat:
  "{ODD_ARM}": {{model: combat, permute_labels: true}}
"""
SWEEP = {"kind": "sweep", "grid": {"model": "coral", "subspace_size": [1, 3, 40]}}


@pytest.fixture(scope="module")
def demo():
    return load("demo", demo_scans=80)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    (folder / "study.yaml").write_text(FILE)
    done = hyperviz("study", "study.yaml", "--out", "mine", "--jobs", "2", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("done in") == 8, "each arm is trained once for each site"
    return folder / "mine"


@pytest.mark.parametrize("path", sorted((ROOT / "studies").glob("*.yaml")), ids=lambda p: p.stem)
def test_a_shipped_study_is_valid(path):
    assert len(read_study(path).arms) > 1


def test_the_command_writes_tables_in_which_the_permuted_control_is_at_chance(finished):
    metrics = pd.read_csv(finished / "tables" / "metrics.csv").query("scope == 'overall'")
    real, permuted = (row for _, row in metrics.iterrows())
    assert real["auc_low"] > 0.5 > permuted["auc_low"]
    assert permuted["model"] == f"'{ODD_ARM}"
    assert "Simulated" in permuted["caveat"]
    assert r"50\%" in (finished / "tables" / "paired.tex").read_text()
    page = (finished / "report.html").read_text()
    assert "<script>window.hacked" not in page
    assert "<i>50%" not in page
    assert len(list((finished / "runs").iterdir())) == 2


def test_finished_arms_are_kept_and_changed_ones_refused(finished, demo, tmp_path, capsys):
    out = shutil.copytree(finished, tmp_path / "moved")
    train_study(
        read_study({"arms": ["combat", "svm", "coral"]}), *demo, out, only=["combat", "svm"]
    )
    assert "combat, done" not in capsys.readouterr().out
    assert "Not finished, and left out: coral." in write_study(StudyFolder(out)).read_text()
    changed = read_study({"arms": ["combat", "svm"]}, {"seed": 1})
    with pytest.raises(InputError, match="seed 0, not 1"):
        train_study(changed, *demo, out)
    with pytest.raises(InputError, match="other settings"):
        write_study(StudyFolder(out))


def test_tables_are_rewritten_inside_a_page(finished, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- table: mine sites -->\nstale\n<!-- end -->\nafter\n")
    main(["tables", str(page), str(finished.parent)])
    text = page.read_text()
    auc = Run(finished / "runs" / "combat").metrics.set_index("site")["auc"]["Sim-A"]
    assert f"| combat | {auc:.3f}" in text
    assert "stale" not in text
    assert text.startswith("before\n")
    assert text.endswith("Simulated data.\n<!-- end -->\nafter\n")
    page.write_text("<!-- table: mine sites -->\nmy own words\n" + text)
    with pytest.raises(SystemExit, match="<!-- end -->"):
        main(["tables", str(page), str(finished.parent)])
    assert "my own words" in page.read_text()


def test_a_sweeps_choice_ignores_the_held_out_labels(demo, tmp_path):
    cohort, roster = demo
    here = cohort.sites == "Sim-A"
    flipped = cohort.relabelled(np.where(here, 1 - cohort.labels, cohort.labels))
    study = read_study(SWEEP, {"targets": "Sim-A"})
    plain, other = (
        train_study(study, scans, roster, tmp_path / name)
        for name, scans in {"plain": cohort, "flipped": flipped}.items()
    )
    pd.testing.assert_frame_equal(plain.inner_scores, other.inner_scores)
    scores = plain.inner_scores.set_index("arm")["auc"]
    assert scores.nunique() == 3
    predictions = plain.comparison.predictions.groupby("model")["probability"].apply(list)
    assert predictions[CHOSEN] == predictions[scores.idxmax()]


def test_a_pooled_sweep_chooses_anew_without_each_folds_people(demo, tmp_path):
    content = SWEEP | {"grid": {"model": "svm", "svm_cost": [0.01, 10]}}
    study = read_study(content, {"protocol": "pooled", "fold": 2, "repeats": 2})
    folder = train_study(study, *demo, tmp_path)
    chosen = folder.comparison.predictions.query("model == @CHOSEN")
    for repeat in range(2):
        inner = Run(folder.inner_path("svm_cost=10", "fold 2", repeat)).predictions
        held_out = chosen["scan"][chosen["repeat"] == repeat]
        assert sorted([*inner["scan"], *held_out]) == list(range(80))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arm: [svm]", "Did you mean `arms`"),
        ("arms: [svn]", "no model 'svn'"),
        ("arms: {svm: {epochs: 3}}", "no setting of svm"),
        ("arms: {svm: {seed: 3}}", "Move it to `settings`"),
        ("arms: {svm: 3}", "`arms.svm` should be a valid dictionary"),
        ("settings: {models: svm}\narms: [svm]", "cannot hold `models`"),
        ("grid: {model: svm, svm_cost: [1, 2]}", "kind: sweep"),
        ("kind: sweep\ngrid: {svm_cost: [1, 2]}", "needs a `model`"),
    ],
)
def test_a_mistake_names_the_file_and_trains_nothing(text, message, tmp_path):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(SystemExit, match=rf"bad\.yaml: .*{message}"):
        main(["study", str(tmp_path / "bad.yaml"), "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()


def papermill(kind, folder, *parameters):
    line = command("papermill", ROOT / "notebooks" / f"{kind}.ipynb", "out.ipynb", *parameters)
    return subprocess.run(line, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("kind", ["comparison", "ablation", "sweep"])
def test_a_study_notebook_runs_with_its_defaults(kind, tmp_path):
    done = papermill(kind, tmp_path)
    assert done.returncode == 0, done.stderr[-2000:]
    assert "Simulated data" in (tmp_path / "runs" / kind / "report.html").read_text()
    assert not StudyFolder(tmp_path / "runs" / kind).unfinished


def test_a_misspelt_parameter_stops_a_study_notebook(tmp_path):
    done = papermill("sweep", tmp_path, "-p", "studdy", "mine.yaml")
    assert "Did you mean `study`?" in done.stderr
    assert not (tmp_path / "runs").exists()
