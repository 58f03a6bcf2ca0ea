"""Runs saved by a release must keep opening. Never regenerate these; add one for a new format."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, load

from hyperviz.data.flags import WORDING, Flag
from hyperviz.runs import format_1
from hyperviz.runs.saved_models import load_model
from hyperviz.runs.scoring import score_cohort
from hyperviz.views import write_report
from hyperviz.views.results import Results

SAVED = ROOT / "tests" / "saved_runs"
COHORT = SAVED / "format-1" / "simulated" / "cohort.csv"  # every saved run was trained on it


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_saved_run_opens_and_its_models_give_its_predictions(name, tmp_path):
    results = Results(shutil.copytree(SAVED / name / "run", tmp_path / "run"))
    assert "Inside hkgf-gcn" in write_report(results.run).read_text()
    scans = load(COHORT)[0]
    for model_name, rows in results.run.predictions.groupby("model"):
        model = load_model(results.fit_for(model_name, rows["scan"].iloc[0]).path)
        scores = model.score(scans.take(rows["scan"].to_numpy()))
        np.testing.assert_allclose(
            model.calibration_.probability(scores), rows["probability"], atol=1e-4
        )
    again = score_cohort(results.run, {"cohort": COHORT}).scored
    held_out = results.scored(results.settings.main_model)["probability"]
    np.testing.assert_allclose(again["probability"][held_out.index], held_out, atol=1e-4)


def test_format_1_gets_its_codes_from_its_own_sentences(monkeypatch):
    for flag in Flag:
        monkeypatch.setitem(WORDING, flag, "reworded")
    said = {
        "": "",
        "no ASL features in 3; no fMRI": "no_features no_fmri",
        "no signal in a; b; no DTI; no ASL": "no_signal other no_dti no_asl",
        "same recording as no fMRI": "same_recording",
    }
    table = pd.DataFrame({"flags": list(said), "note": list(said), "time_points": 0, "person": 0})
    roster = format_1.roster(table, [], None)
    assert roster["flag_codes"].tolist() == list(said.values())
    assert roster["diagonal"].tolist() == ["blank", "", "blank", "blank"]
    assert format_1.predictions(table)["note_codes"].tolist() == list(said.values())
