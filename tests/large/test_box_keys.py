"""Keys that are counted a range at a time, from disk or across a cluster."""

import shutil
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmeta as fm
from fastmeta.summaries.boxes import key_spool
from fastmeta.summaries.boxes import keys as box_keys
from fastmeta.summaries.boxes.key_spool import Spool
from tests.large.test_streaming import save

KEYS = st.integers(0, 40) | st.integers(2**64 - 9, 2**64 - 1) | st.integers(0, 2**64 - 1)


@settings(max_examples=100)
@given(
    st.lists(st.lists(KEYS, max_size=30), max_size=5),
    st.lists(KEYS, min_size=1),
    st.integers(1, 20),
)
def test_ranges_add_up_to_the_plain_count(runs, last, held_keys):
    spool, runs, shifts = Spool(0, held_keys), [*runs, last], [63, 20, 3, 1, 0]
    written = [spool.write(np.sort(np.array(run, np.uint64))) for run in runs]
    cells = (Counter(key >> shift for run in runs for key in run) for shift in shifts)
    assert spool.squared_counts(written, shifts) == [sum(n * n for n in c.values()) for c in cells]


def test_no_range_is_large_however_skewed_the_keys(monkeypatch):
    rng, sizes, count_range = np.random.default_rng(0), [], key_spool.count_range
    monkeypatch.setattr(
        key_spool,
        "count_range",
        lambda keys, *rest: sizes.append(len(keys)) or count_range(keys, *rest),
    )
    keys = np.where(rng.random(100_000) < 0.6, 7, rng.zipf(1.2, 100_000)).astype(np.uint64)
    spool = Spool(0, 5000)
    runs = [spool.write(np.sort(run)) for run in np.split(keys, 20)]
    assert spool.squared_counts(runs, [0]) == [(np.unique_counts(keys).counts ** 2).sum()]
    assert max(sizes) <= 5200


@pytest.mark.parametrize("n_columns", [1, 3, 40])
def test_spilled_counts_are_exact(backend, monkeypatch, n_columns):
    X = np.random.default_rng(0).standard_t(2, (4000, n_columns)).round(2)
    X[::7], X[5::50, 0] = X[0], np.nan
    expected = fm.ops.box_count(X)
    monkeypatch.setattr("fastmeta.engine.fold.MAX_BLOCK_ROWS", 300)
    monkeypatch.setattr(box_keys, "allowance", lambda *args: 8000)
    written, write = [], Spool.write
    monkeypatch.setattr(Spool, "write", lambda *args: written.append(1) or write(*args))
    assert list(fm.ops.box_count(X).s2) == list(expected.s2)
    assert len(written) > 2


def test_a_stream_spills_though_the_budget_is_large(small_pieces, monkeypatch, tmp_path):
    table = pa.table(dict(zip("ab", np.random.default_rng(0).random((2, 9000)), strict=True)))
    monkeypatch.setattr(box_keys, "SPILL_BYTES", 20_000)
    written, write = [], Spool.write
    monkeypatch.setattr(Spool, "write", lambda *args: written.append(1) or write(*args))
    expected = fm.ops.box_count(table)
    assert not written
    assert list(fm.ops.box_count(save(table, tmp_path, "csv")).s2) == list(expected.s2)
    assert len(written) > 2


def test_a_full_disk_is_refused_before_the_pass(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
    X = np.random.default_rng(0).random((100_000, 2))
    with fm.config_context(memory="1MB"), pytest.raises(fm.MemoryBudgetError, match="TMPDIR"):
        fm.ops.box_count(X)
