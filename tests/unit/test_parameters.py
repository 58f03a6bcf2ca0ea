"""A notebook's parameters count wherever they stand, and whatever the comments say."""

import pytest

from hyperviz.errors import InputError
from hyperviz.runs.notebooks import notebook_settings
from hyperviz.runs.parameters import confirm_parameters

PASSED = '# Parameters\ncohort = "mine.csv"\nepochs = 3\n'


def kernel(*cells, namespace=None):
    namespace = namespace or {"In": [""]}
    for cell in cells:
        namespace["In"].append(cell)
        exec(cell, namespace)
    return namespace


@pytest.mark.parametrize(
    "cells",
    [
        ['# My settings\ncohort = "mine.csv"\nepochs = 3'],
        ['cohort = "mine.csv"', "# Parameters: none here", "epochs = 3"],
        ['# Parameters\ncohort = "mine.csv"  # mine\nepochs = 9', "epochs = 3"],
        ['name = "mine"\ncohort = name + ".csv"\nepochs = 3', 'title = "a helper of mine"'],
        ['cohort = "demo"\nepochs = None', PASSED],
        ["seed = 0", PASSED, 'cohort = "demo"\nepochs = None'],
    ],
)
def test_comments_and_cells_change_nothing(cells):
    settings = notebook_settings(kernel(*cells), needs="cohort epochs")
    assert (settings.cohort, settings.changes) == ("mine.csv", {"epochs": 3})


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (['cohort = "demo"', "epoch = 3"], "Did you mean `epochs`"),
        (['cohort = "demo"\npasses = 3'], "no setting `passes`"),
        (['cohort = "demo"', '# Parameters\nrun = "a"\n', "run = str()\nrun"], "no setting `run`"),
        (['cohort = "demo"', "# Parameters\npasses = 3\n"], "no setting `passes`"),
        (["epochs = 3"], "No cell above sets cohort"),
        (["seed = 0", PASSED, 'cohort = "other.csv"'], "'other.csv' in a later one"),
        (["seed = 0", PASSED, '# Parameters\ncohort = "demo"'], "'demo' in a later one"),
        ([PASSED, 'cohort = "demo"'], "'demo' in a later one"),
    ],
)
def test_a_parameter_that_would_be_ignored_stops_the_notebook(cells, message):
    with pytest.raises(InputError, match=message):
        notebook_settings(kernel(*cells), needs="cohort")


def test_a_parameter_set_after_they_were_read_stops_the_training():
    notebook_settings(namespace := kernel('cohort = "demo"'))
    confirm_parameters(namespace)
    with pytest.raises(InputError, match="epochs changed after"):
        confirm_parameters(kernel("epochs = 3", namespace=namespace))
