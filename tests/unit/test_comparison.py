"""Paired tests, subgroups and exported tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from hyperviz.evaluation.paired import holm, paired_tests
from hyperviz.evaluation.subgroups import by_subgroup
from hyperviz.views.tables import latex_table, markdown_table

PEOPLE, GROUPS = 160, 4


def cross_validated(seed, pooled, effects=(0.3, 0.3)):
    """Two nearest-mean classifiers, each on features of its own, with each group held out."""
    rng = np.random.default_rng(seed)
    truth, group = np.arange(PEOPLE) % 2 == 0, np.arange(PEOPLE) * GROUPS // PEOPLE
    tables = []
    for model, effect in zip("ab", effects, strict=True):
        values = rng.normal(size=(PEOPLE, 12)) + effect * (truth[:, None] - 0.5)
        scores = np.empty(PEOPLE)
        for out in (group == number for number in range(GROUPS)):
            direction = values[~out & truth].mean(axis=0) - values[~out & ~truth].mean(axis=0)
            scores[out] = values[out] @ direction
        columns = {
            "model": model,
            "repeat": 0,
            "site": "one" if pooled else group.astype(str),
            "fold": group if pooled else 0,
            "person": range(PEOPLE),
            "family": range(PEOPLE),
            "scan": range(PEOPLE),
            "label": np.where(truth, "p", "n"),
            "probability": expit(scores),
            "predicted": np.where(scores > 0, "p", "n"),
            "used_target_scans": False,
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def auc_test(predictions, pooled):
    return (
        paired_tests(predictions, "p", "a", "fold" if pooled else "site", PEOPLE)
        .set_index("metric")
        .loc["auc"]
    )


def auc(rows):
    """Over groups that are alike in size and mix."""
    groups = rows.groupby(["site", "fold"])
    return groups.apply(lambda own: roc_auc_score(own["label"] == "p", own["probability"])).mean()


@pytest.mark.parametrize("pooled", [True, False])
def test_a_difference_is_within_groups_and_no_fits_intercept_moves_it(pooled):
    predictions = cross_validated(0, pooled)
    test, by_model = auc_test(predictions, pooled), predictions.groupby("model").apply(auc)
    assert test["difference"] == pytest.approx(by_model["b"] - by_model["a"])
    group = predictions.groupby(["model", "site", "fold"]).ngroup()
    moved = predictions.assign(probability=(predictions["probability"] + group % 3) / 3)
    assert auc_test(moved, pooled)["p"] == pytest.approx(test["p"])


@pytest.mark.parametrize("pooled", [True, False])
def test_equal_methods_seldom_differ_and_unequal_ones_do(pooled):
    def rejected(seeds, effects):
        tests = [auc_test(cross_validated(seed, pooled, effects), pooled) for seed in range(seeds)]
        return np.mean([test["p"] < 0.05 for test in tests])

    assert rejected(150, (0.3, 0.3)) <= 0.05
    assert rejected(20, (0.9, 0)) >= 0.7


def test_repeats_of_a_site_add_no_evidence_and_a_model_equals_itself():
    once = cross_validated(1, pooled=False)
    thrice = pd.concat([once.assign(repeat=repeat) for repeat in range(3)])
    assert auc_test(thrice, False)["p"] == pytest.approx(auc_test(once, False)["p"])
    own = once[once["model"] == "a"]
    assert auc_test(pd.concat([own, own.assign(model="b")]), False)["p"] == 1


def test_holm_matches_a_worked_example():
    adjusted = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(adjusted, [0.03, 0.06, np.nan, 0.06, 0.02])


def test_subgroups_hold_the_right_people():
    predictions = cross_validated(2, pooled=False)
    people = pd.DataFrame(
        {
            "sex": ["F"] * 50 + ["M"] * 100 + [""] * 10,
            "age": np.arange(PEOPLE) + 0.5,
            "mean_fd": np.nan,
        }
    )
    rows = by_subgroup(predictions, people, "p", "site").query("model == 'a'").set_index("group")
    assert rows["people"].to_dict() == {
        "sex F": 50,
        "sex M": 100,
        "age up to 80": 80,
        "age over 80": 80,
    }
    older = predictions.query("model == 'a' and scan >= 80")
    assert rows["auc"]["age over 80"] == pytest.approx(auc(older), abs=1e-4)


def test_names_stay_text_in_latex_and_markdown():
    table = pd.DataFrame({"a_b & c": ["[x] \\input{y}\n50%", "<b>*|"]})
    latex = latex_table(table, "#1")
    assert r"\caption{\#1}" in latex
    assert r"a\_b \& c \\" in latex
    assert r"{[}x] \textbackslash{}input\{y\} 50\% \\" in latex
    assert markdown_table(table).splitlines()[-1] == r"| \<b\>\*\| |"
