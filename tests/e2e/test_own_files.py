"""No command replaces a file that it did not write, and a run gives away as little as it can."""

import json
import re
import shutil

import nbformat
import pandas as pd
import pytest
from helpers import ROOT, Brains, train, write_rows

from hyperviz.cli import main
from hyperviz.errors import InputError
from hyperviz.runs.folder import Run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    rows = Brains().people({"A": (6, 6), "B": (6, 6), "Withdrawn": (1, 0)})
    rows = [row | {"name": f"Jane Doe {n}", "iq": 100 + n} for n, row in enumerate(rows)]
    rows[0]["timeseries"] = "lost.npy"
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path, rows, "participants")
    train("participants.csv", "run", models="edge-ridge", sites="A,B", keep_columns="IQ")
    return tmp_path


@pytest.mark.parametrize("command", ["check .", "predict run ."])
def test_only_a_commands_own_unchanged_output_is_replaced(command, folder):
    def write(file, command=command):
        main([*command.split(), "--sites", "A,B", "--out", file])

    for name in "own", "own", "edited":
        write(f"{name}.csv")
    write("other.csv", "check ." if command != "check ." else "predict run .")
    (folder / "edited.csv").write_text((folder / "edited.csv").read_text().replace("patient", "?"))
    pd.read_csv("own.csv").assign(mine=1).to_csv("annotated.csv", index=False)
    (folder / "link.csv").symlink_to("participants.csv")
    (folder / "empty.csv").touch()
    shutil.copy("edited.csv", "reviewed.csv")
    names = "participants", "run/predictions", "run/cohort", "edited", "annotated", "other", "link"
    for file in (folder / f"{name}.csv" for name in (*names, "empty", "reviewed")):
        before = file.read_bytes()
        with pytest.raises(SystemExit, match="It was left as it is"):
            write(str(file))
        assert file.read_bytes() == before
    write(shutil.copy("own.csv", "moved.csv"))
    write("run/scores.csv")
    write("run/scores.csv")


def test_a_study_spares_someone_elses_study_json(tmp_path):
    (tmp_path / "study.json").write_text('{"title": "mine"}')
    study = ROOT / "studies" / "h2msda-pooled.yaml"
    with pytest.raises(SystemExit, match="holds other files"):
        main(["study", str(study), "--cohort", "demo", "--set", "sites=", "--out", str(tmp_path)])
    assert json.loads((tmp_path / "study.json").read_text()) == {"title": "mine"}


def test_a_run_keeps_only_the_columns_and_people_that_it_needs(folder):
    everything = b"".join(f.read_bytes() for f in (folder / "run").rglob("*") if f.is_file())
    for private in b"Jane", b"Withdrawn", b"participants024":
        assert private not in everything
    table = Run("run").roster.table
    assert table["iq"].tolist() == ["", *map(str, range(101, 124)), ""]
    assert table.loc[0, ["participant_id", "label"]].tolist() == ["participants000", ""]
    assert table["left_out"][24] == "site not chosen"
    with pytest.raises(InputError, match="no `ados` column to keep"):
        train("participants.csv", "another", keep_columns="ados")


def test_a_run_is_for_its_owner_alone(own_run):
    assert not [path for path in (own_run[0], *own_run[0].rglob("*")) if path.stat().st_mode & 0o77]


def test_the_report_and_the_executed_notebooks_name_no_person(own_run, own_table):
    folder = own_run[0]
    report = (folder / "report.html").read_text().split("<body>")[1]
    assert str(own_table.parent.parent) not in report
    outputs = [
        json.dumps(cell.get("outputs"))
        for path in folder.glob("notebooks/*.ipynb")
        for cell in nbformat.read(path, 4).cells
    ]
    assert sum("plotly" in output for output in outputs) > 4
    for text in report, *outputs:
        assert not re.search(r"sim-\d{4}|onerror=window", text)


def test_the_command_and_the_report_give_one_verdict(own_run):
    folder, printed = own_run
    report = re.sub("</?b>", "", (folder / "report.html").read_text())
    answers = re.findall(r"^[-!] (.*\? .*)$", printed, re.MULTILINE)
    assert len(answers) >= 7
    assert all(answer.split(" At ")[0] in report for answer in answers if "<" not in answer)
