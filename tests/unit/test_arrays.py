"""Cohorts from Python: data in memory are read as files are, in whatever order they come."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import Brains, load, write_rows

from hyperviz import cache
from hyperviz.data.cohort import Cohort
from hyperviz.data.formats import FORMATS
from hyperviz.data.formats.array import NamedArray
from hyperviz.data.load import load_cohort, read_cohort
from hyperviz.errors import InputError

MEASURES = ["timeseries", "fc", "sc", "region_features"]
REGIONS = [f"area {letter}" for letter in "abcdefghijklmnop"]


def people(seed=0):
    rows = Brains(seed).people({"A": (5, 5), "B": (5, 5)})
    return [{"participant_id": f"p{number}"} | row for number, row in enumerate(rows)]


def untidy_people(seed):
    """Every measure, with gaps, a copy, relatives, absent regions and a scan that is too short."""
    rows, rng = people(seed), np.random.default_rng(seed)
    for row in rows:
        row |= {"sc": rng.random((16, 16)), "region_features": rng.random((16, 3))}
        row["mean_fd"] = rng.random()
    rows[1]["timeseries"] = rows[0]["timeseries"].copy()
    rows[2]["timeseries"][:, 3], rows[3]["timeseries"][:, 5] = 7, np.nan
    rows[4]["fc"] = np.corrcoef(rows[4].pop("timeseries").T)
    rows[5] = {"participant_id": "short", "site": "A", "timeseries": rng.random((9, 16))}
    rows[6]["family_id"] = rows[7]["family_id"] = 12
    del rows[8]["sc"], rows[9]["diagnosis"], rows[10]["age"]
    return rows


def from_rows(rows, **settings):
    table = pd.DataFrame(rows)
    measures = {name: table[name] for name in MEASURES if name in table}
    return Cohort.from_arrays(table, **measures, **settings)


def by_id(cohort):
    return cohort.take(np.argsort(cohort.table["participant_id"].to_numpy()))


def assert_same_arrays(one, other):
    assert one.store.keys() == other.store.keys()
    for name in one.store:
        np.testing.assert_array_equal(one.array(name), other.array(name), name)


@pytest.mark.parametrize("seed", range(3))
def test_arrays_give_what_their_files_give(seed, tmp_path):
    rows = untidy_people(seed)
    path = write_rows(tmp_path, rows)
    path.write_text(path.read_text().replace(",12.0", ",12"))
    files, roster = load(path)
    for cohort in from_rows(rows), read_cohort(path):
        assert_same_arrays(cohort, files)
        assert (cohort.fingerprint(), cohort.classes) == (files.fingerprint(), files.classes)
        pd.testing.assert_frame_equal(
            cohort.roster.table.drop(columns="detail"), roster.table.drop(columns="detail")
        )
    assert files.roster is roster
    assert files.options == read_cohort(path).options
    assert "timeseries[5] has 9 time points" in from_rows(rows).roster.by_name()


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_changes_nothing(seed):
    rows = untidy_people(seed)
    one = by_id(from_rows(rows))
    other = by_id(from_rows([rows[n] for n in np.random.default_rng(seed).permutation(len(rows))]))
    assert_same_arrays(one, other)
    np.testing.assert_array_equal(one.labels, other.labels)
    np.testing.assert_array_equal(*(pd.factorize(c.families)[0] for c in (one, other)))


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_named_regions_changes_nothing(seed, tmp_path):
    rows, rng = untidy_people(seed), np.random.default_rng(seed)
    atlas = tmp_path / "regions.csv"
    pd.DataFrame({"name": REGIONS, "x": range(16)}).to_csv(atlas, index=False)
    plain = from_rows(rows, atlas=atlas)
    for row in rows:
        row |= {name: shuffled(row[name], name, rng) for name in MEASURES if name in row}
    named = from_rows(rows, atlas=atlas)
    assert_same_arrays(named, plain)
    assert named.fingerprint() == plain.fingerprint()
    for number, row in enumerate(rows):
        for name in set(MEASURES) & set(row):
            frame, row[name] = row[name], f"{number}-{name}.csv"
            if name == "region_features":
                frame.columns = ["first", "second", "third"]
            frame.to_csv(tmp_path / row[name], index=name != "timeseries")
    assert_same_arrays(read_cohort(write_rows(tmp_path, rows), atlas=atlas), plain)


def shuffled(values, name, rng):
    order = list(rng.permutation(REGIONS))
    if name == "timeseries":
        return pd.DataFrame(values, 2 * np.arange(len(values)), REGIONS)[order]
    if name == "region_features":
        return pd.DataFrame(values, REGIONS).loc[order]
    return pd.DataFrame(values, REGIONS, REGIONS).loc[rng.permutation(REGIONS), order]


def test_any_dtypes_index_and_usual_names_will_do():
    series = np.stack([row["timeseries"] for row in people()])
    table = pd.DataFrame(
        {
            "Site ID": pd.Categorical([1, 2] * 10),
            "diagnosis": pd.array([1, 1, 0, 0, None] * 4, "Int64"),
            "Age": np.float32([20.1] * 19 + [np.nan]),
            "known_label": [True] + [False] * 19,
            7: pd.Timestamp("2020-01-01"),
        },
        pd.Index(np.arange(20.0)[::-1], name="Subject"),
    )
    before = table.copy()
    cohort = Cohort.from_arrays(table, series, positive=1)
    first = cohort.table.iloc[0]
    assert first[["participant_id", "site", "age"]].tolist() == ["19", "1", 20.1]
    assert (cohort.labels[:5].tolist(), cohort.known.sum()) == ([1, 1, 0, 0, -1], 1)
    pd.testing.assert_frame_equal(table, before)
    bare = Cohort.from_arrays(pd.DataFrame(index=[0] * 20), series)
    assert (bare.table["person"].nunique(), set(bare.labels)) == (20, {-1})
    assert "no IDs" in str(bare.roster)
    assert "No scan has a `diagnosis`" in str(bare.roster)


def test_a_frames_time_or_names_are_no_regions():
    rows = people()
    plain = from_rows(rows)
    for edit in (
        lambda frame: frame.set_axis(REGIONS, axis=1).rename_axis("time").reset_index(),
        lambda frame: frame.set_axis(REGIONS, axis=1).T,
        lambda frame: frame.set_axis(frame.index * 3).astype(object).assign(run="rest"),
    ):
        frames = [row | {"timeseries": edit(pd.DataFrame(row["timeseries"]))} for row in rows]
        assert_same_arrays(from_rows(frames), plain)


@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        ({}, {"maxfd": 0.2}, "Did you mean `max_fd`"),
        ({}, {"max_fd": -1}, "Setting `max_fd` should be greater"),
        ({}, {"cohort": "demo"}, "Remove the setting"),
        ({}, {"label": "group"}, "no `group` column"),
        ({}, {"timeseries": None}, "at least one of"),
        ({}, {"timeseries": [None]}, "1 entries, and the table has 20 rows"),
        ({}, {"timeseries": {"p0": 1}}, "list or stack"),
        ({}, {"timeseries": ["scan.npy"] * 20}, "is text"),
        ({}, {"timeseries": [[[1, 2], [3]]] * 20}, "not an array of numbers"),
        ({"diagnosis": [1, 2] * 10}, {}, "which is the positive class"),
        ({"diagnosis": list("abcd") * 5}, {}, "must hold two classes"),
        ({"age": "old"}, {}, "`age` must be a number"),
        ({"Site": "A"}, {}, "two columns named site"),
        ({"participant_id": list(range(10)) * 2}, {}, "IDs repeat across the sites"),
    ],
)
def test_mistakes_are_named(columns, arguments, message):
    table = pd.DataFrame(people()).assign(**columns)
    with pytest.raises(InputError, match=message):
        Cohort.from_arrays(table, **{"timeseries": table["timeseries"]} | arguments)


def test_labels_of_one_class_are_dropped_with_a_note():
    cohort = from_rows([row | {"diagnosis": "patient"} for row in people()])
    assert set(cohort.labels) == {-1}
    assert "one class" in str(cohort.roster)


def test_the_cache_never_confuses_cohorts_in_memory(tmp_path, monkeypatch):
    expected = from_rows(people(1))
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path))
    from_rows(people(0))
    assert_same_arrays(from_rows(people(1)), expected)
    with pytest.raises(InputError, match="made from arrays"):
        load_cohort(expected.options)


def test_series_are_read_again_for_the_scans_used(tmp_path):
    rows = people()
    rows[0]["timeseries"] = rows[0]["timeseries"][:9]
    rows[2]["timeseries"][:, 3] = np.nan
    expected = [np.nan_to_num(row["timeseries"]) for row in rows[1:]]
    for cohort in from_rows(rows), read_cohort(write_rows(tmp_path, rows)):
        cohort = pickle.loads(pickle.dumps(cohort))
        np.testing.assert_equal(cohort.timeseries(), expected)
        np.testing.assert_equal(cohort.take([4, 1]).timeseries(), [expected[4], expected[1]])
        np.testing.assert_allclose(cohort.connectivity()[0], np.corrcoef(expected[0].T), atol=1e-5)
    np.save(tmp_path / "cohort-1-timeseries.npy", expected[5])
    with pytest.raises(InputError, match="has changed"):
        cohort.timeseries()
    matrices = Cohort.from_arrays(cohort.table, fc=cohort.connectivity())
    with pytest.raises(InputError, match="ready matrices"):
        matrices.timeseries()


def test_scans_without_a_modality_are_not_handed_over_as_blanks():
    cohort = pickle.loads(pickle.dumps(read_cohort("demo-multimodal", demo_scans=40)))
    for blank in cohort.timeseries, cohort.connectivity, lambda: cohort.connectivity("fa"):
        with pytest.raises(InputError, match="of 40 scans have no"):
            blank()
    with_fmri = cohort.take(cohort.array("has_fmri"))
    assert len(with_fmri.timeseries()) == len(with_fmri.connectivity()) == 38


def test_a_cohort_shows_no_person_and_its_roster_goes_with_its_labels():
    cohort = from_rows(untidy_people(0))
    assert repr(cohort) == (
        "<Cohort: 19 scans at 2 sites; control: 8, patient: 10, unlabelled: 1; "
        "fMRI and DTI and ASL "
        "on 16 regions; 1 left out (see .roster)>"
    )
    assert cohort.take(slice(3)).roster is cohort.roster
    with pytest.raises(InputError, match="no roster"):
        _ = cohort.without_labels().roster


def test_a_new_format_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setitem(FORMATS, ".own.npz", lambda path: NamedArray(np.load(path)["series"]))
    rows = people()
    expected = from_rows(rows)
    for number, row in enumerate(rows):
        np.savez(tmp_path / f"{number}.own.npz", series=row["timeseries"])
        row["timeseries"] = f"{number}.own.npz"
    assert read_cohort(write_rows(tmp_path, rows)).fingerprint() == expected.fingerprint()
