"""Calling an explainer gives what the plots of shap take."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

from fastmeta.explain import TreeExplainer
from tests.explain.reference import classes, table


@pytest.fixture
def shap():
    return pytest.importorskip("shap")


def test_it_holds_what_shaps_own_holds(backend, shap):
    pd = pytest.importorskip("pandas")
    X, y = table(40, 3)
    frame, labels = pd.DataFrame(X, columns=list("abc")), np.array(list("pqr"))[classes(y, 3)]
    model = RandomForestClassifier(2, max_depth=3, random_state=0).fit(frame, labels)
    ours, theirs = TreeExplainer(model)(frame), shap.TreeExplainer(model)(frame)
    for field in "values", "base_values", "data":
        assert_allclose(getattr(ours, field), getattr(theirs, field), atol=1e-9, strict=True)
    assert ours.feature_names == theirs.feature_names
    assert_array_equal(ours[:, :, "q"].values, ours.values[:, :, 1])
    assert TreeExplainer(model)(X).feature_names == ["a", "b", "c"]


def test_sparse_rows_without_names(shap):
    X, y = table(20, 2)
    explanation = TreeExplainer(DecisionTreeRegressor().fit(X, y))(sparse.csr_array(X))
    assert_array_equal(explanation.data, X)
    assert explanation.feature_names == ["x0", "x1"]


@pytest.mark.parametrize("plot", ["beeswarm", "waterfall", "bar"])
def test_the_plots_of_shap(shap, plot):
    pd, matplotlib = pytest.importorskip("pandas"), pytest.importorskip("matplotlib")
    matplotlib.use("agg")
    X, y = table(60, 2, missing=0.1)
    town = pd.Categorical.from_codes(np.arange(60) % 3 - 1, ["Ely", "Rye"])
    frame = pd.DataFrame({"age": X[:, 0], "rooms": X[:, 1], "town": town})
    model = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=3).fit(frame, y + town.codes)
    explanation = TreeExplainer(model)(frame)
    axes = getattr(shap.plots, plot)(
        explanation[2] if plot == "waterfall" else explanation, show=False
    )
    labels = " ".join(
        label.get_text() for one in axes.figure.axes for label in one.get_yticklabels()
    )
    matplotlib.pyplot.close("all")
    assert all(name in labels for name in frame)
    assert ("Rye" in labels) == (plot == "waterfall")


def test_without_shap_the_error_names_the_way_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match=r"pip install shap. Or use shap_values\(X\)"):
        TreeExplainer(DecisionTreeRegressor().fit([[0], [1]], [0, 1]))([[0]])
