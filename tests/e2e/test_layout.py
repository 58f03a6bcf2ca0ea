"""Imports point one way, and the built package works outside the checkout."""

import ast
import os
import subprocess
import sys
import zipfile
from collections import defaultdict
from graphlib import TopologicalSorter

from helpers import ROOT


def test_imports_have_no_cycle():
    uses = defaultdict(set)
    for path in (ROOT / "hyperviz").rglob("*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("hyperviz."):
                uses[parts[1]].add(node.module.split(".")[1])
    order = list(
        TopologicalSorter({name: used - {name} for name, used in uses.items()}).static_order()
    )
    assert order.index("features") < order.index("data") < order.index("models")
    assert order.index("models") < order.index("runs") < order.index("views")


def test_the_wheel_holds_everything_and_copies_its_notebooks_out(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    for pattern in "hyperviz/**/*.py", "hyperviz/**/*.html", "hyperviz/**/*.tsv":
        assert all((tmp_path / "site" / f.relative_to(ROOT)).exists() for f in ROOT.glob(pattern))
    assert (tmp_path / "site" / "hyperviz" / "dashboards" / "app.py").exists()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.ipynb").write_text("edited")
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    copy = [sys.executable, "-m", "hyperviz", "notebooks", "mine"]
    subprocess.run(copy, cwd=tmp_path, env=installed, check=True, capture_output=True)
    assert (tmp_path / "mine" / "report.ipynb").read_text() == "edited"
    originals = [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("studies/*.yaml")]
    assert {f.name for f in originals} == {f.name for f in (tmp_path / "mine").rglob("*.*")}
