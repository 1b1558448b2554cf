import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastmeta.decomposition import GHA
from tests.reduce import references
from tests.reduce.references import correlated

X = correlated(100, 5)


def test_published_variances(example):
    model = GHA(3, learning_rate=1e-5, n_epochs=1000, random_state=0).fit(example("USArrests.txt"))
    assert_allclose(model.explained_variance_, [7011.11, 201.99, 42.11], rtol=0.1)


@pytest.mark.parametrize("center", [False, True])
def test_sangers_rule(backend, tiny_blocks, center):
    start = np.random.default_rng(0).normal(size=(3, 5)) / 3
    W, rows = start.copy(), X - center * X.mean(axis=0)
    for t, x in enumerate([*rows, *rows]):
        y = W @ x
        W += 1e-4 / (1 + 0.01 * t) * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W)
    model = GHA(3, learning_rate=1e-4, decay=0.01, n_epochs=2, center=center, init=start)
    assert_allclose(model.fit_transform(X), rows @ W.T, atol=1e-10)
    assert_allclose(model.components_, W, atol=1e-12)


@pytest.mark.parametrize("factor", [1e-9, 1, 1e9])
def test_the_defaults_find_the_components_at_any_scale(factor):
    model = GHA(2, random_state=0).fit(X * factor)
    variances, axes = references.pca(X * factor, 2)
    assert_allclose(model.components_, axes, atol=0.05)
    assert_allclose(model.explained_variance_, variances, rtol=0.03)


def test_batches_make_no_difference(backend):
    whole, cut = GHA(2, random_state=0).partial_fit(X), GHA(2, random_state=0)
    for batch in np.split(X, [1, 40]):
        cut.partial_fit(batch)
    assert_array_equal(cut.components_, whole.components_)
    assert_allclose(cut.mean_, X.mean(axis=0))


def test_a_constant_rate_follows_a_drifting_stream():
    rng, model = np.random.default_rng(0), GHA(1, learning_rate=1e-4, random_state=0)
    for spreads, mean in ([3, 1, 1], [0, 0, 0]), ([1, 3, 1], [0, 0, 20]):
        model.partial_fit(rng.normal(mean, spreads, (30_000, 3)))
        assert abs(model.components_[0, np.argmax(spreads)]) > 0.99
        assert_allclose(model.mean_, mean, atol=0.3)
        assert_allclose(model.explained_variance_, 9, rtol=0.15)


def test_divergence_suggests_a_rate_that_works_and_changes_nothing(backend):
    model = GHA(2, learning_rate=1e-4, n_epochs=2, random_state=0).partial_fit(X)
    before = model.components_.copy()
    with pytest.raises(ValueError, match="diverged") as caught:
        model.set_params(learning_rate=1).partial_fit(X)
    assert_array_equal(model.components_, before)
    rate = float(re.search(r"Try learning_rate=(\S+)", str(caught.value))[1])
    assert abs(model.set_params(learning_rate=rate).fit(X).components_).max() < 1.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 6}, "at most 5"),
        ({"learning_rate": 0}, "above 0"),
        ({"init": [1]}, "shape"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        GHA(**options).fit(X)
