"""Targets that are probably not what ``task="auto"`` takes them for."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

import fastmeta as fm


def notes(X, y, **options):
    return " ".join(fm.characterize(X, y, measures=["n_classes"], **options).notes.values())


def table_with(labels):
    return pa.table({"x": np.arange(len(labels)) % 7, "y": labels})


def streamed(table, folder):
    csv.write_csv(table, folder / "t.csv")
    return fm.read(folder / "t.csv", stream=True)


@pytest.mark.parametrize("kind", [int, float])
def test_numbers_taken_for_over_ten_classes_get_a_note(kind, tmp_path):
    eleven, ten = (table_with((np.arange(300) % n * 10).astype(kind)) for n in (11, 10))
    for table in eleven, streamed(eleven, tmp_path):
        assert "11 distinct whole numbers were taken as classes" in notes(table, "y")
    assert notes(ten, "y") == notes(eleven, "y", task="classification") == ""


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_large_identifier_is_refused_unless_it_is_meant(repeats, tmp_path):
    table = table_with([f"id{k}" for k in range(5000)] * repeats)
    for X in table, streamed(table, tmp_path):
        with pytest.raises(ValueError, match="looks like an identifier: it has 5,000 different"):
            fm.characterize(X, "y")
    with pytest.raises(ValueError, match="looks like an identifier"):
        fm.selection.CFSSelector().fit(table, "y")
    assert "looks like an identifier" in notes(table, "y", task="classification")


def test_a_small_identifier_is_warned_of():
    table = table_with([f"id{k}" for k in range(100)])
    with pytest.warns(UserWarning, match="looks like an identifier"):
        assert "100 different labels in 100 rows" in notes(table, "y")
    assert notes(table_with([f"kind{k}" for k in range(100)] * 3), "y") == ""
