"""The box-count fit: where it ends, and when it calls itself reliable."""

import numpy as np
import pytest

import fastmeta as fm
from fastmeta.summaries.boxes import levels
from tests.measures.tables import limited


def rotated(random, X):
    return X @ np.linalg.qr(random.normal(size=(X.shape[1],) * 2))[0]


def jittered(random, X, share, size):
    some = X[: int(share * len(X))]
    return np.r_[X, some + random.normal(0, size, some.shape)]


VARIANTS = {
    "plain": lambda random, X: X,
    "rotated": rotated,
    "rounded coarsely": lambda random, X: X.round(1),
    "rounded": lambda random, X: rotated(random, X).round(3),
    "some as float32": lambda random, X: np.r_[X, X[: len(X) // 100].astype(np.float32)],
    "some jittered": lambda random, X: jittered(random, X, 0.1, 1e-4),
    "all jittered": lambda random, X: jittered(random, X, 1, 1e-7),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_reliable_dimension_is_within_a_fifth_of_the_truth(variant):
    random, n_reliable = np.random.default_rng(0), 0
    shapes = [(n, d) for n in (500, 2000, 10_000) for d in (1, 2, 3, 4, 5, 6, 8, 10, 14, 20)]
    for shape in [*shapes, (100_000, 6)]:
        for draw in random.uniform, random.normal:
            found = fm.ops.box_count(VARIANTS[variant](random, draw(size=shape)))
            assert found.reliable == ("Unreliable" not in " ".join(found.notes))
            if found.reliable:
                n_reliable += 1
                assert found.dimension == pytest.approx(shape[1], rel=0.2), shape
    assert n_reliable >= 4


@pytest.mark.parametrize("n_columns", [1, 3, 8])
@pytest.mark.parametrize("variant", ["some as float32", "all jittered"])
def test_near_duplicates_leave_the_dimension(backend, n_columns, variant):
    random = np.random.default_rng(0)
    X = VARIANTS[variant](random, random.random((2000, n_columns)))
    found = fm.ops.box_count(X)
    assert found.dimension == pytest.approx(n_columns, rel=0.1)
    with limited({(levels, "MIN_ROWS"): 0}):
        profile = fm.characterize(X, measures="fractal_dimension")
    assert profile["fractal_dimension"] == found.dimension
    assert n_columns == 1 or "near duplicates" in profile.notes["fractal_dimension"]


@pytest.mark.parametrize("first", range(6))
def test_a_plateau_moves_the_fit_to_levels_that_were_guessed_to_be_crowded(first):
    random = np.random.default_rng(0)
    X = np.r_[random.random((2000, 2)), random.normal(0.3, 1e-9, (200, 2))]
    guess = levels.Guess(first, 9)
    with limited({(levels, "MIN_ROWS"): 0, (levels, "guess_levels"): lambda *_: guess}):
        found = fm.characterize(np.tile(X, 20), measures="fractal_dimension")["fractal_dimension"]
    assert found == fm.ops.box_count(X).dimension == pytest.approx(2, abs=0.2)


def test_a_bent_curve_is_unreliable_and_a_wide_table_is_called_so(backend):
    random = np.random.default_rng(0)
    assert not fm.ops.box_count(random.normal(size=(2000, 8))).reliable
    for shape in (2000, 8), (100, 60):
        note = fm.characterize(random.normal(size=shape)).notes["fractal_dimension"]
        assert f"too wide for box counting: {shape[0]:,} rows are too few for {shape[1]}" in note
    assert "fractal_dimension" not in fm.characterize(random.random((2000, 2))).notes
    assert "too wide" not in fm.characterize([[0], [1], [1]]).notes["fractal_dimension"]


def test_public_tables_with_near_duplicates(data_dir):
    def count(name, target):
        return fm.ops.box_count(data_dir / "corpus" / name, ignore=[target])

    spam, digits = count("spambase.arff.gz", "class"), count("mfeat-zernike.tsv.gz", "target")
    assert 4 < spam.dimension < 7  # As estimates from nearest neighbours have it.
    assert digits.dimension > 4
    assert not digits.reliable
    assert "too wide" in " ".join(digits.notes)
