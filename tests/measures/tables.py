"""Generated tables, and engine limits so low that short tables take the paths of long ones."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import strategies as st

from fastmeta.engine import fold
from fastmeta.summaries import sample
from fastmeta.summaries.boxes import levels
from fastmeta.summaries.correlation import pearson, total
from fastmeta.summaries.quantiles import exact, sifting

SHAPES = {
    "gaussian": lambda random, n: random.normal(3, 2, n),
    "offset": lambda random, n: random.normal(1e4, 1, n),
    "heavy tails": lambda random, n: random.standard_cauchy(n) ** 3,
    "ties": lambda random, n: random.normal(1, 1, n).round(1),
    "few values": lambda random, n: random.integers(-1, 4, n) * 1.0,
    "mostly zero": lambda random, n: random.exponential(size=n) * (random.random(n) < 0.1),
    "two clumps": lambda random, n: random.integers(2, size=n) + random.normal(0, 1e-4, n),
    "ascending": lambda random, n: np.arange(n) * 0.1,
    "huge": lambda random, n: random.normal(1, 1, n) * 1e200,
    "tiny": lambda random, n: random.normal(1, 1, n) * 1e-200,
    "constant": lambda random, n: np.full(n, 3.17),
}
seeds = st.integers(0, 2**32 - 1)


@st.composite
def matrices(draw, max_rows=120, max_columns=5):
    random = np.random.default_rng(draw(seeds))
    n_rows = draw(st.integers(1, 9) | st.integers(10, max_rows) | st.just(max_rows))
    shapes = draw(st.lists(st.sampled_from(list(SHAPES)), min_size=1, max_size=max_columns))
    X = np.stack([SHAPES[shape](random, n_rows) for shape in shapes], axis=1)
    gaps = random.choice(draw(st.sampled_from([[0], [0, 0.05], [0, 0.2, 0.7, 1]])), len(shapes))
    X[random.random(X.shape) < gaps] = np.nan
    if draw(st.booleans()):
        X[n_rows // 2 :] = X[: n_rows - n_rows // 2]
    return X


limits = st.just({}) | st.fixed_dictionaries(
    {
        (fold, "MAX_BLOCK_ROWS"): st.sampled_from([17, 50]),
        (fold, "MAX_STRIP_COLUMNS"): st.sampled_from([2, 99]),
        (exact, "MAX_SORTED_ROWS"): st.just(0),
        (sample, "SAMPLE_ROWS"): st.sampled_from([1, 2000]),
        (levels, "MIN_ROWS"): st.just(0),
        (sifting, "MAX_BUCKETS"): st.sampled_from([4, 64]),
        (sifting, "MAX_CATCH"): st.sampled_from([3, 10**6]),
        (pearson, "MAX_PANEL_WIDTH"): st.sampled_from([2, 99]),
        (pearson, "MAX_CAREFUL_PAIRS"): st.just(0),
        (total, "NARROW"): st.just(0),
    }
)


@contextmanager
def limited(values):
    with ExitStack() as stack:
        for (module, name), value in values.items():
            stack.enter_context(patch.object(module, name, value))
        yield


def as_lists(X):
    return [[None if np.isnan(value) else value for value in column] for column in X.T.tolist()]


def gaussian(n_rows=300, n_columns=4, n_classes=3):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n_rows)
    return random.normal(2, 1, (n_rows, n_columns)) + y[:, None] / n_classes, y


def same(expected, rel=1e-9):
    return pytest.approx(dict(expected), rel=rel, abs=1e-11, nan_ok=True)
