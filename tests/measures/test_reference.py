"""The engine against the slow reference, and against published values."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastmeta as fm
from fastmeta.engine import fold
from fastmeta.engine.dataset import compute
from fastmeta.summaries.boxes import levels as box_levels
from fastmeta.summaries.boxes.curve import box_curve
from fastmeta.summaries.boxes.fit import fit_dimension
from fastmeta.summaries.quantiles import sifting
from fastmeta.summaries.quantiles.bins import binned
from fastmeta.summaries.quantiles.exact import quantiles
from tests.measures import reference
from tests.measures.tables import SHAPES, as_lists, limited, limits, matrices, same, seeds


@given(
    matrices(), st.integers(0, 2), st.integers(1, 5), st.none() | st.integers(2, 9), limits, seeds
)
def test_all_measures(backend, X, n_words, n_classes, bins, limits, seed):
    random = np.random.default_rng(seed)
    words = [random.choice(["a", "b", "c", None], len(X)).tolist() for _ in range(n_words)]
    for column in words:
        column[0] = "a"
    labels = random.choice([*"pqrst"[:n_classes] * 4, None], len(X)).tolist()
    labels[0] = "p"
    with limited(limits):
        profile = fm.characterize(dict(enumerate([*words, *X.T])), labels, bins=bins)
    assert list(profile) == list(expected := reference.measures(as_lists(X), words, labels, bins))
    assert dict(profile) == same(expected)
    assert all(np.isfinite(value) or name in profile.notes for name, value in profile.items())


def quantiles_and_passes(X, levels):
    def job(data):
        return data[quantiles.given(levels=levels)][0], data.passes

    return compute(fm.prepare(X), job, name="test", backend=None)


@pytest.mark.filterwarnings("ignore:All-NaN")
@given(matrices(max_rows=400), st.lists(st.floats(0, 1), min_size=1, max_size=4), limits)
def test_quantiles(backend, X, levels, limits):
    with limited(limits):
        found, _ = quantiles_and_passes(X, tuple(levels))
    assert_allclose(found, np.nanquantile(X, levels, axis=0).T, rtol=1e-12)


def test_quantiles_stay_exact_when_the_first_sieve_overflows(backend):
    X = np.stack([shape(np.random.default_rng(0), 1001) for shape in SHAPES.values()], axis=1)
    with limited({(fold, "MAX_BLOCK_ROWS"): 400}):
        assert quantiles_and_passes(X, (0.25, 0.5))[1] == 2
        with limited({(sifting, "MAX_CATCH"): 2, (sifting, "MAX_BUCKETS"): 4}):
            found, passes = quantiles_and_passes(X, (0.25, 0.5))
    assert passes > 2
    assert_array_equal(found, np.sort(X, axis=0)[[250, 500]].T)


@given(matrices(max_rows=300), st.integers(0, 12), st.integers(1, 12))
def test_the_dimension_is_exact_whatever_levels_are_guessed(X, first, span):
    expected = reference.measures(as_lists(X), [], [0] * len(X), None)["fractal_dimension"]
    guess = box_levels.Guess(first, first + span)
    with limited({(box_levels, "MIN_ROWS"): 0, (box_levels, "guess_levels"): lambda *_: guess}):
        for table in X, np.tile(X, 40):  # With too many columns for an interleaved key.
            found = fm.characterize(table, measures="fractal_dimension")["fractal_dimension"]
            assert found == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("layout", ["C", "F"])
def test_a_long_skewed_table_with_ties_takes_two_passes(layout):
    random = np.random.default_rng(0)
    X = np.asarray(random.standard_t(1.5, (60_000, 40)).round(1), order=layout)
    y = random.integers(3, size=len(X))

    def job(data):
        data.compute([box_curve, bins])
        return data[box_curve], data[bins], data.passes

    bins = binned.given(bins=39)
    curve, found, passes = compute(fm.prepare(X, y), job, name="test", backend="cpu")
    assert passes == 2
    assert curve.first > 0
    assert fit_dimension(curve).dimension == fm.ops.box_count(X).dimension
    for column, tables in zip(X.T, found.tables, strict=True):
        ends = np.sort(column)[np.arange(1, 40) * (len(X) - 1) // 39]
        edges = ends[:-1] - 0.01 * (ends[:-1] == ends[1:])
        cells = np.bincount(3 * np.searchsorted(edges, column) + y, minlength=tables.size)
        assert_array_equal(tables.ravel(), cells)


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_expected_measures(data_dir):
    rows = rows_of(data_dir / "expected-measures.csv")
    information = {row["file"]: row for row in rows_of(data_dir / "expected-information.csv")}
    assert len(rows) == len(information) == 21
    for row in rows:
        row |= information[row["file"]]
        profile = fm.characterize(data_dir / "corpus" / row.pop("file"), row.pop("target"))
        expected = {name: float(value) for name, value in row.items()}
        if "near duplicates" in profile.notes.get("fractal_dimension", ""):
            # The listed value was fitted along the plateau.
            assert profile["fractal_dimension"] > 3 * expected["fractal_dimension"]
            expected["fractal_dimension"] = profile["fractal_dimension"]
        assert dict(profile) == pytest.approx(expected, rel=1e-9, abs=1e-12, nan_ok=True)


def test_the_whole_corpus(data_dir, tmp_path):
    from fastmeta.cli import main

    manifest, output = data_dir / "corpus.csv", tmp_path / "measures.csv"
    assert main(["characterize", "--manifest", str(manifest), "--output", str(output)]) == 0
    listed, found = rows_of(manifest), rows_of(output)
    assert len(found) == 106
    assert [(row["file"], row["n_classes"], row["error"]) for row in found] == [
        (row["file"], row["classes"], "") for row in listed
    ]
