"""What a generation of the genetic search asks of a GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastmeta.selection import GeneticSelector
from tests.cuda_harness import emulated_gpu
from tests.cuda_harness.counts import counting
from tests.selection.test_scorer import classes


@pytest.mark.parametrize(
    ("estimator", "scoring", "cv", "is_weighted"),
    [
        ("lda", None, 2, False),
        ("lda", None, 10, False),
        ("lda", "neg_log_loss", 5, True),
        ("naive_bayes", "f1_macro", 5, True),
        ("ridge", "r2", 5, False),
    ],
)
def test_a_generation_takes_two_launches_and_one_wait(
    monkeypatch, estimator, scoring, cv, is_weighted
):
    (X, y), totals = classes(100, 12), []
    weights = np.linspace(0.5, 2, 100) if is_weighted else None
    search = GeneticSelector(
        estimator, scoring=scoring, cv=cv, population_size=6, n_generations=3, random_state=0
    )
    expected = search.set_params(backend="cpu").fit(X, y, sample_weight=weights).population_scores_
    # Long folds are cut into slices, which take one more launch to add up.
    monkeypatch.setattr("fastmeta.backends.cuda.subsets._SLICE_ROWS", 20)
    with emulated_gpu(), counting() as counts:
        search.set_params(
            backend="cuda", callback=lambda _: totals.append((counts.launches, counts.waits))
        ).fit(X, y, sample_weight=weights)
    assert np.diff(totals, axis=0).tolist() == [[2 + (cv == 2), 1]] * 3, counts.report()
    assert_allclose(search.population_scores_, expected, rtol=1e-9)
