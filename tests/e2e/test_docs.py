"""The manual's Python page runs from top to bottom."""

import re
import subprocess
import sys

from helpers import ROOT


def test_the_python_page_runs_in_an_empty_folder(tmp_path):
    page = (ROOT / "docs" / "python.md").read_text()
    code = "\n".join(re.findall(r"(?s)```python\n(.*?)```", page))
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    assert list(tmp_path.glob("**/report.html"))
