"""The notebooks under plain papermill."""

import subprocess

import nbformat
import pytest
from helpers import ROOT, command
from nbclient import NotebookClient

from hyperviz.runs.folder import Run

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def papermill(name, folder, *parameters):
    line = command(
        "papermill", ROOT / "notebooks" / f"{name}.ipynb", folder / f"{name}.ipynb", *parameters
    )
    return subprocess.run(line, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_committed_without_outputs(path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)


def test_each_notebook_runs_with_its_defaults(tmp_path):
    for name in "cohort", "train_site", "report", "explore", "predict":
        done = papermill(name, tmp_path)
        assert done.returncode == 0, done.stderr[-2000:]
    assert "Simulated data" in (tmp_path / "runs" / "demo" / "report.html").read_text()
    assert Run(tmp_path / "runs" / "demo").predictions["scan"].nunique() == 240


def test_a_multimodal_study_starts_from_a_pretrained_encoder(tmp_path):
    done = papermill("pretrain", tmp_path, "-p", "epochs", 2, "-p", "demo_scans", 40)
    assert done.returncode == 0, done.stderr[-2000:]
    small = "{demo_scans: 40, epochs: 1, repeats: 1, fold: 1, encoder: runs/encoder.safetensors}"
    done = papermill("multimodal", tmp_path, "-y", small)
    assert done.returncode == 0, done.stderr[-2000:]
    assert "Balanced accuracy" in (tmp_path / "multimodal.ipynb").read_text()
    assert set(Run(tmp_path / "runs" / "multimodal").metrics["model"]) == {
        "hkgf-gcn",
        "edge-ridge",
    }


def test_a_reworded_and_rearranged_notebook_trains_what_it_says(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks" / "train_site.ipynb", 4)
    lines = notebook.cells[1].source.splitlines()[1:]
    notebook.cells[1].source = "\n".join(line for line in lines if not line.startswith("models"))
    moved = 'models = "confounds"\ndemo_scans = 40\ntarget_site = "Sim-B"'
    notebook.cells.insert(2, nbformat.v4.new_code_cell(moved))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    predictions = Run(tmp_path / "runs" / "demo").predictions
    assert predictions.value_counts(["model", "site"]).to_dict() == {("confounds", "Sim-B"): 10}


def test_sites_trained_one_by_one_share_a_run(tmp_path):
    for site in "Sim-A", "sim-c":
        done = papermill(
            "train_site",
            tmp_path,
            "-p",
            "target_site",
            site,
            "-p",
            "out",
            "run",
            "-p",
            "models",
            "tangent-ridge",
        )
        assert done.returncode == 0, done.stderr[-2000:]
    assert set(Run(tmp_path / "run").predictions["site"]) == {"Sim-A", "Sim-C"}


@pytest.mark.parametrize(
    ("name", "parameter", "value", "message"),
    [
        ("train_site", "target_sit", "Sim-A", "Did you mean `target_site`?"),
        ("train_site", "epochs", "many", "`epochs` should be a valid integer"),
        ("cohort", "max_fd", "True", "`max_fd` should be a number"),
        ("report", "run", "somewhere", "There is no setting `run`"),
    ],
)
def test_a_wrong_parameter_stops_the_notebook(name, parameter, value, message, tmp_path):
    done = papermill(name, tmp_path, "-p", parameter, value)
    assert done.returncode != 0
    assert message in done.stderr
    assert not (tmp_path / "runs").exists()
