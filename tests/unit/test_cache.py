"""Work is done once, and the cache never changes a result."""

import os

import numpy as np
import pandas as pd
import pytest
from helpers import load, train, write_cohort

from hyperviz import cache
from hyperviz.cores import on_all_cores
from hyperviz.data import store
from hyperviz.features import tangent


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache" / "entries"


def test_a_second_load_reads_no_scan_and_gives_the_same_cohort(kept, tmp_path, monkeypatch):
    table = write_cohort(tmp_path, 40, 12)
    (tmp_path / "3.tsv").write_text("cut off")
    first, roster = load(table)
    monkeypatch.setattr(store, "read_scan", None)
    again, same_roster = load(table, positive="patient")
    pd.testing.assert_frame_equal(roster.table, same_roster.table)
    np.testing.assert_equal(first.store, again.store)
    with pytest.raises(TypeError):
        load(table, min_time_points=130)


def test_forked_readers_give_what_one_process_does(monkeypatch):
    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setattr("hyperviz.cores.default_jobs", lambda: 2)
    forked = load("demo", demo_scans=130)[0].store
    monkeypatch.setattr("hyperviz.cores.default_jobs", lambda: 1)
    np.testing.assert_equal(forked, load("demo", demo_scans=130)[0].store)


def test_sites_and_repeats_share_each_scans_logarithms(kept, tmp_path, monkeypatch):
    decomposed, spectral = [], tangent._spectral
    monkeypatch.setattr(
        tangent, "_spectral", lambda m, f: decomposed.append(len(m)) or spectral(m, f)
    )
    settings = {"demo_scans": 200, "models": "tangent-ridge", "repeats": 2}
    shared = train("demo", tmp_path / "shared", **settings).predictions
    assert sum(decomposed) < 2.5 * 200
    monkeypatch.delenv(cache.VARIABLE)
    pd.testing.assert_frame_equal(shared, train("demo", tmp_path / "own", **settings).predictions)


def test_a_damaged_entry_is_made_again_and_the_oldest_give_way(kept, monkeypatch):
    def numbers(name):
        return cache.remembered([name], lambda: {"values": np.arange(1000)})["values"]

    numbers("first")
    (damaged,) = kept.glob("*/values.npy")
    damaged.write_bytes(damaged.read_bytes()[:500])
    assert numbers("first").sum() == 499_500
    assert damaged.stat().st_size > 8000
    monkeypatch.setattr(cache, "MOST_BYTES", 10_000)
    numbers("second")
    assert len(list(kept.glob("*/values.npy"))) == 1
    assert not damaged.exists()


def test_a_killed_reader_is_an_error_and_no_hang(monkeypatch):
    monkeypatch.setattr("threading.active_count", lambda: 1)
    monkeypatch.setattr("hyperviz.cores.default_jobs", lambda: 2)
    with pytest.raises(MemoryError):
        list(on_all_cores(lambda item: item == 70 and os._exit(9), range(200)))
