"""The bars show the numbers that they are given, under the right names."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier

import fastmeta as fm
from fastmeta.explain import TreeExplainer, importance
from fastmeta.plot.canvas import MAIN, MUTED, detached_axes
from tests.explain.reference import classes, table

pd, colors = pytest.importorskip("pandas"), pytest.importorskip("matplotlib.colors")

X, y = table(60, 4)
FRAME = pd.DataFrame(X, columns=list("abcd"))
MODEL = RandomForestClassifier(3, random_state=0).fit(
    FRAME, np.array(["_p", "q", "r"])[classes(y, 3)]
)


def draw(*arguments, **options):
    """The Axes, and the bars' lengths by name, from the top down."""
    ax = fm.plot.importance(*arguments, **options, ax=detached_axes())
    ax.figure.draw_without_rendering()
    assert ax.yaxis_inverted()
    names = [label.get_text() for label in ax.get_yticklabels()]
    return ax, dict(zip(names, ax.containers[0].datavalues, strict=True))


def test_a_model_shows_its_importance():
    ax, bars = draw(MODEL, top=3)
    best = sorted(zip("abcd", importance(MODEL), strict=True), key=lambda pair: -pair[1])
    assert list(bars.items()) == best[:3]
    assert (ax.get_xlabel(), ax.get_title()) == ("impurity decrease", "The first 3 of 4 features")


@pytest.mark.parametrize("make", [lambda model: model, TreeExplainer])
def test_with_rows_the_classes_share_each_bar(make):
    ax, bars = draw(make(MODEL), FRAME)
    means = TreeExplainer(MODEL).mean_abs(X)[["abcd".index(name) for name in bars]]
    assert_allclose(list(bars.values()), means.mean(axis=1))
    assert_allclose([part.datavalues for part in ax.containers[1:]], means.T / 3)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_p", "q", "r"]


def test_a_selector_shows_what_it_dropped():
    selector = fm.selection.RankSelector("shap", k=1, model=MODEL).fit(FRAME, classes(y, 3))
    ax, bars = draw(selector)
    assert bars == dict(zip("abcd", selector.scores_, strict=True))
    assert [colors.to_hex(bar.get_facecolor()) for bar in ax.containers[0]] == [MAIN, *[MUTED] * 3]


def test_odd_scores_and_names_stay_what_they_are():
    ax, bars = draw(pd.Series([np.nan, -1, np.inf, 2], ["gap", r"$\nonsense$", "a\nb", "two"]))
    assert list(bars) == [r"a\nb", "two", r"\$\nonsense\$", "gap"]
    assert [text.get_text() for text in ax.texts] == ["inf", "2", "-1", "nan"]
    assert bars[r"a\nb"] > bars["two"]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (([1, 2],), {"names": "abc"}, ValueError, "3 names for 2 features"),
        (([1, 2],), {"top": 0}, ValueError, "top must be"),
        (([1, 2], ["a", "b"]), {}, TypeError, "names="),
        (([],), {}, ValueError, "a score for each feature"),
        ((TreeExplainer(MODEL),), {}, TypeError, "pass X"),
        ((fm.selection.RankSelector(),), {}, ValueError, "Call fit first"),
    ],
)
def test_refusals(arguments, options, error, message):
    with pytest.raises(error, match=message):
        draw(*arguments, **options)


def test_the_heat_map_shows_the_strongest_pairs_first():
    ax = fm.plot.interactions(MODEL, FRAME, top=3, ax=detached_axes())
    ax.figure.draw_without_rendering()
    means = TreeExplainer(MODEL).mean_abs_interactions(X).mean(axis=2) * (1 - np.eye(4))
    shown = ["abcd".index(label.get_text()) for label in ax.get_yticklabels()]
    cells = ax.images[0].get_array()
    assert_allclose(cells.filled(0), means[np.ix_(shown, shown)])
    assert cells.mask.tolist() == np.eye(3, dtype=bool).tolist()
    assert cells[0, 1] == pytest.approx(means.max())
    assert ax.get_title() == "The first 3 of 4 features"


def test_a_heat_map_of_an_array_changes_neither_it_nor_its_names():
    means = np.ones((2, 2))
    ax = fm.plot.interactions(means, names=np.array([r"$\nonsense$", "b"]), ax=detached_axes())
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_xticklabels()] == [r"\$\nonsense\$", "b"]
    assert means.sum() == 4


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((MODEL,), TypeError, "pass X"),
        ((np.eye(2), X), TypeError, "names="),
        ((np.ones((5, 2, 2)),), ValueError, r"shape \(5, 2, 2\)"),
        ((-np.eye(2),), ValueError, "from 0 up"),
    ],
)
def test_refusals_of_the_heat_map(arguments, error, message):
    with pytest.raises(error, match=message):
        fm.plot.interactions(*arguments)
