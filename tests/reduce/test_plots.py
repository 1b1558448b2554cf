import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastmeta as fm
from fastmeta.plot.canvas import detached_axes, save


@pytest.fixture
def ax():
    pytest.importorskip("matplotlib")
    return detached_axes()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_scree_shows_shares_and_their_total(ax):
    model = SimpleNamespace(explained_variance_ratio_=np.array([0.6, 0.3, 0.05]))
    assert fm.plot.scree(model, ax=ax) is ax
    assert_allclose([bar.get_height() for bar in ax.patches], [0.6, 0.3, 0.05])
    assert_allclose(ax.lines[0].get_ydata(), [0.6, 0.9, 0.95])
    with pytest.raises(ValueError, match="Call fit first"):
        fm.plot.scree(object(), ax=ax)


def test_every_row_is_drawn_once_in_the_colour_of_its_class(ax):
    y = np.arange(900) % 3
    fm.plot.projection(np.c_[y, np.arange(900)], y, ax=ax)
    drawn = [(*p, *c.get_facecolor()[0]) for c in ax.collections for p in c.get_offsets().data]
    assert sorted(point[1] for point in drawn) == list(range(900))
    assert len({(p[0], *p[2:]) for p in drawn}) == len({p[2:] for p in drawn}) == 3
    assert legend_of(ax) == ["0", "1", "2"]


def test_rare_classes_and_missing_labels_are_grey(ax):
    y = [None, *(f"c{k:02}" for k in range(40)), "c39"]
    fm.plot.projection(np.zeros((42, 2)), y, ax=ax)
    assert legend_of(ax)[-3:] == ["c39", "others", "no label"]
    assert sum(len(points.get_offsets()) for points in ax.collections) == 42


def test_a_continuous_target_gets_a_colour_bar(ax):
    fm.plot.projection(np.eye(3), [0.5, np.nan, 2.5], ax=ax)
    assert ax.figure.axes[1].get_ylim() == (0.5, 2.5)


def test_three_dimensions(ax):
    solid = fm.plot.projection(np.eye(3), list("abc"), ax=detached_axes(three_d=True))
    assert solid.get_zlabel() == "component 3"
    with pytest.raises(ValueError, match='projection="3d"'):
        fm.plot.projection(np.eye(3), dimensions=3, ax=ax)
    with pytest.raises(ValueError, match="Keep more components"):
        fm.plot.projection(np.eye(2), dimensions=3)


def test_labels_stay_text(ax, tmp_path):
    fm.plot.projection({"$\\oops$": [0, 1], "b": [0, 1]}, ["_hidden", "$x^{$\x1b"], ax=ax)
    assert legend_of(ax) == [r"\$x^{\$\x1b", "_hidden"]
    save(ax, tmp_path / "p.png")  # Either formula would fail to parse.
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_box_count_marks_the_fitted_range(ax):
    curve = fm.ops.box_count(np.random.default_rng(0).random((3000, 2)))
    fm.plot.box_count(curve, ax=ax)
    radii, s2 = ax.lines[-1].get_data()
    assert_allclose(radii[[0, -1]], curve.radii[list(curve.fit_range)])
    assert_allclose(np.diff(np.log(s2)) / np.diff(np.log(radii)), curve.dimension)
    assert_allclose(s2, curve.s2[curve.fit_range[0] : curve.fit_range[1] + 1] - 3000, rtol=0.2)


def test_without_matplotlib_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        fm.plot.projection(np.eye(2))
