import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

import fastmeta as fm
from fastmeta.plot.canvas import detached_axes
from fastmeta.selection import GeneticSelector, RankSelector

pytest.importorskip("matplotlib")

X, y = load_iris(return_X_y=True)


def drawn(ax):
    return np.concatenate([points.get_offsets() for points in ax.collections])


@pytest.mark.parametrize("given", [(X, y), (np.c_[y, X], 0), (fm.prepare(X, y),)])
def test_the_two_best_features(given):
    ax = fm.plot.best_features([0, 1, 0, 2], *given, ax=detached_axes())
    assert_array_equal(drawn(ax), X[:, [3, 1]])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1", "2"]


def test_levels_and_names_stay_text():
    table = {"y": y, "noise": X[:, 1], "$a^$": np.array(["$\\bad$", "q", "r"])[y], "c": X[:, 2]}
    ax = fm.plot.best_features(RankSelector().fit(table, "y"), table, "y", ax=detached_axes())
    ax.figure.savefig(io.BytesIO(), format="png")
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\$a^\$", "c")
    assert [label.get_text() for label in ax.get_xticklabels()][1:] == ["q", "r"]
    assert_allclose(drawn(ax), np.c_[y, X[:, 2]], atol=0.25)


def test_a_genetic_search():
    selector = GeneticSelector(population_size=6, n_generations=3, random_state=0).fit(X, y)
    best, mean = fm.plot.fitness(selector, ax=detached_axes()).lines
    assert_array_equal(best.get_ydata(), selector.history_["best_score"])
    assert_array_equal(mean.get_ydata(), selector.history_["mean_score"])
    bars = fm.plot.importance(selector, ax=detached_axes()).patches
    assert_allclose([bar.get_width() for bar in bars], np.sort(selector.frequencies_)[::-1])
    ax = fm.plot.best_features(selector, X, y, ax=detached_axes())
    assert ax.get_xlabel() in selector.get_feature_names_out()


def test_errors():
    with pytest.raises(ValueError, match="Call fit first"):
        fm.plot.fitness(GeneticSelector())
    with pytest.raises(ValueError, match="3 scores for 4 features"):
        fm.plot.best_features([1, 2, 3], X, y)
    with pytest.raises(ValueError, match="two features"):
        fm.plot.best_features([1], X[:, :1], y)
    with pytest.raises(ValueError, match="pass y"):
        fm.plot.best_features([1, 2, 3, 4], X)
