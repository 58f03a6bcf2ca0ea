"""Who is one person or one family, and the columns that say so."""

import numpy as np
import pytest
from helpers import Brains, load, train, write_rows

from hyperviz.data.flags import WORDING, Flag
from hyperviz.errors import InputError
from hyperviz.runs.scoring import score_cohort

SITES = {"A": (10, 10), "B": (10, 10), "C": (10, 10)}


def numbered_per_site(shuffled=False):
    rows = Brains().people(SITES)
    order = np.random.default_rng(0).permutation(60) if shuffled else range(60)
    for site in SITES:
        own = [rows[n] for n in order if rows[n]["site"] == site]
        for number, row in enumerate(own, start=1):
            row |= {"participant_id": f"sub-{number:02}", "age": ""}
    return rows


def counts(table, **settings):
    return load(table, **settings)[0].table[["person", "family"]].nunique().tolist()


@pytest.mark.parametrize("shuffled", [False, True])
def test_ids_that_restart_at_each_site_stop_until_their_scope_is_given(shuffled, tmp_path):
    table = write_rows(tmp_path, numbered_per_site(shuffled))
    with pytest.raises(InputError, match=r"IDs repeat across the sites A, B, C.*id_scope=.site"):
        load(table)
    assert counts(table, id_scope="site") == [60, 60]
    assert counts(table, id_scope="cohort") == counts(table, sites="A") == [20, 20]


def test_a_few_travellers_and_other_spellings_are_one_person_unless_they_contradict(tmp_path):
    rows = Brains().people(SITES)
    for row, name in {0: "sub-07", 20: "7", 1: "sub-8_ses-1", 2: "SUB-8_ses-2"}.items():
        rows[row] |= {"participant_id": name, "age": 30, "sex": "F"}
    assert counts(write_rows(tmp_path, rows)) == [58, 58]
    for row, change in (20, {"age": 60}), (20, {"diagnosis": "control"}), (2, {"sex": "M"}):
        with pytest.raises(InputError, match=r"sub-07|sub-8_ses-1"):
            load(write_rows(tmp_path, [*rows[:row], rows[row] | change, *rows[row + 1 :]]))


def test_ids_that_restart_in_each_class_or_name_scans_stop(tmp_path):
    rows = Brains().people({"A": (10, 10)})
    for column, message in ("participant_id", "share an ID"), ("subject_id", "one `subject_id`"):
        with pytest.raises(InputError, match=message):
            load(
                write_rows(
                    tmp_path, [row | {column: n % 10, "age": 30} for n, row in enumerate(rows)]
                )
            )
    visits = [row | {"participant_id": n % 10, "session": n // 10} for n, row in enumerate(rows)]
    assert counts(write_rows(tmp_path, visits)) == [10, 10]


def test_an_empty_column_hides_no_usual_name_and_two_that_differ_stop(tmp_path):
    rows = [row | {"site": "", "SITE_ID": row["site"]} for row in Brains().people(SITES)]
    assert set(load(write_rows(tmp_path, rows))[0].sites) == set(SITES)
    with pytest.raises(InputError, match="`site_id`, `centre` could each be it"):
        load(write_rows(tmp_path, [row | {"centre": n % 2} for n, row in enumerate(rows)]))


def test_scoring_follows_the_runs_rule_for_ids(tmp_path):
    rows, brains = numbered_per_site(), Brains(1)
    run = train(write_rows(tmp_path, rows), tmp_path / "run", id_scope="site", models="edge-ridge")
    again = [
        {"participant_id": "1", "site": site, "timeseries": scan}
        for site, scan in zip("BD", (brains.scan(), brains.scan()), strict=True)
    ]
    scored = score_cohort(run, {"cohort": write_rows(tmp_path, again, "new")}).scored
    assert scored["note"].tolist() == [WORDING[Flag.IN_THE_RUN], WORDING[Flag.UNSEEN_SITE]]
    assert scored["fits"].tolist() == [1, 3]
    with pytest.raises(InputError, match="Add a `site` column"):
        score_cohort(run, {"cohort": write_rows(tmp_path, [again[0] | {"site": ""}], "new")})


def test_twins_share_a_fold_and_a_new_relative_gets_that_folds_model(tmp_path):
    brains, rows = Brains(), []
    for family in range(40):
        genes, label = brains.bend(0.3), ("control", "patient")[family % 2]
        twin = {"Family ID": family, "diagnosis": label}
        rows += [twin | {"timeseries": brains.scan(genes, person=0.15)} for _ in range(2)]
    run = train(write_rows(tmp_path, rows), tmp_path / "run", models="tangent-ridge")
    assert (run.predictions["fold"].to_numpy().reshape(40, 2).std(axis=1) == 0).all()
    overall = run.metrics.iloc[0]
    assert overall["people"] == 80
    assert overall["auc"] < 0.65
    sibling = {"family_id": "39.0", "timeseries": brains.scan(genes, person=0.15)}
    scored = score_cohort(run, {"cohort": write_rows(tmp_path, [sibling], "new")}).scored
    assert scored[["fits", "note"]].iloc[0].tolist() == [1, WORDING[Flag.RELATIVE]]


@pytest.mark.parametrize(
    ("families", "message"),
    [
        (["x"] * 20 + [""] * 40, "too many for one"),
        (["0"] * 8 + [""] * 52, "too many for one"),
        (list(np.arange(60) % 20 // 2), "id_scope"),
    ],
)
def test_a_placeholder_or_restarting_family_id_stops(families, message, tmp_path):
    rows = [row | {"family_id": f} for row, f in zip(Brains().people(SITES), families, strict=True)]
    with pytest.raises(InputError, match=message):
        load(write_rows(tmp_path, rows))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("long_scans", "column"), [(24, "timeseries"), (2, "timeseries"), (24, "fc")]
)
def test_strangers_with_long_scans_are_no_copies_and_copies_are(long_scans, column, seed, tmp_path):
    brains = Brains(seed, regions=20)
    series = [brains.scan(0, length, 0.1) for length in [60] * 60 + [1200] * long_scans]
    series += [3 * series[0][2:], series[0][:-2], series[-1][20:]]
    scans = [np.corrcoef(own.T) for own in series] if column == "fc" else series
    rows = [{column: scan, "diagnosis": ("control", "a")[n % 2]} for n, scan in enumerate(scans)]
    person = load(write_rows(tmp_path, rows))[0].table["person"].tolist()
    assert person == [*range(60 + long_scans), 0, 0, 59 + long_scans]


def test_strangers_who_lack_the_same_regions_are_no_copies(tmp_path):
    rows = Brains(regions=24).people({"A": (20, 20)})
    for row in rows[:3]:
        row["timeseries"][:, ::2] = 0
    assert counts(write_rows(tmp_path, rows)) == [40, 40]


@pytest.mark.parametrize(
    "names",
    [
        {
            "site": "SITE_ID",
            "participant_id": "SUB_ID",
            "age": "AGE_AT_SCAN",
            "mean_fd": "func_mean_fd",
        },
        {"site": "Centre", "participant_id": "Subject", "age": "Age (years)", "sex": "Gender"},
        {"site": "scanSite", "mean_fd": "meanFD", "family_id": "FID", "timeseries": "time_series"},
    ],
)
def test_the_usual_names_of_columns_give_the_same_cohort(names, tmp_path):
    rows = [
        row | {"participant_id": n, "sex": "MF"[n % 2], "mean_fd": n / 100, "family_id": n // 2}
        for n, row in enumerate(Brains().people(SITES))
    ]
    table = write_rows(tmp_path, rows)
    clean, (header, body) = load(table)[0].fingerprint(), table.read_text().split("\n", 1)
    table.write_text(",".join(names.get(name, name) for name in header.split(",")) + "\n" + body)
    scans, roster = load(table)
    assert scans.fingerprint() == clean
    assert "was read as `site`" in str(roster)


@pytest.mark.parametrize(
    ("columns", "cure"),
    [
        (["scanner"], "site"),
        (["zygosity"], "family_id"),
        (["twin_set"], "family_id"),
        (["university"], "site"),
        (["patientage"], "age"),
        (["interview_age"], "age"),
        (["motion"], "mean_fd"),
    ],
)
def test_a_column_that_may_matter_stops_the_reading_and_is_named(columns, cure, tmp_path):
    rows = [
        {"diagnosis": row["diagnosis"], "timeseries": row["timeseries"], "composite_score": n % 3}
        | dict.fromkeys(["treatment_allocation", "siblings", "ctq_sexual_abuse"], n % 2)
        | {column: n % (2 + number) for number, column in enumerate(columns)}
        for n, row in enumerate(Brains().people({"A": (5, 5)}))
    ]
    with pytest.raises(InputError, match=f"has no `{cure}` column.*`{columns[0]}`"):
        load(write_rows(tmp_path, rows))
    assert len(load(write_rows(tmp_path, [row | {cure: ""} for row in rows]))[0]) == 10
