import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

import fastmeta as fm
from fastmeta.data.rebuild import take_columns
from fastmeta.estimator import Estimator
from tests.cuda_harness import on_device, to_device
from tests.reduce.conventions import check_conventions

MIXED = {"a": [1.0, 2.0], "kind": ["u", "v"], "b": ["p", None], "c": [5, 6], "y": [0, 1]}


class EveryOther(Estimator, SelectorMixin):
    _allows_nan = True

    def fit(self, X, y=None):
        self._remember(self._survey(X, y))
        return self

    def _get_support_mask(self):
        check_is_fitted(self)
        return np.arange(self.n_features_in_) % 2 == 0

    def _transform_chunk(self, given):
        return take_columns(given.table, given.frame, given.positions[self.get_support()])


def test_follows_scikit_learn():
    check_conventions(EveryOther())


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_mixed_table_keeps_its_kind_with_or_without_the_target(library):
    module = pytest.importorskip(library)
    make = pa.table if library == "pyarrow" else module.DataFrame
    selector = EveryOther().fit(make(MIXED), "y")
    assert list(selector.feature_names_in_) == ["a", "kind", "b", "c"]
    for table in make(MIXED), make({k: v for k, v in MIXED.items() if k != "y"}):
        taken = selector.transform(table)
        assert type(taken) is type(table)
        assert pa.table(taken).to_pydict() == {"a": [1.0, 2.0], "b": ["p", None]}


def test_set_output_converts_another_librarys_table():
    pytest.importorskip("pandas")
    taken = EveryOther().set_output(transform="pandas").fit_transform(pa.table(MIXED), "y")
    assert list(taken.columns) == ["a", "b"]
    assert taken["a"].tolist() == [1.0, 2.0]


def test_matrices_come_back_as_they_came(gpu):
    X = np.arange(12).reshape(3, 4)
    assert (EveryOther().fit_transform(sparse.csc_array(X)).toarray() == X[:, ::2]).all()
    taken = EveryOther().fit_transform(to_device(X))
    assert on_device(taken)
    assert (taken.get() == X[:, ::2]).all()


def test_a_dataset_and_a_path_can_be_transformed(tmp_path):
    taken = EveryOther().fit_transform(fm.prepare(MIXED, "y"))
    assert {name: list(values) for name, values in taken.items()} == {"a": [1, 2], "b": ["p", None]}
    (path := tmp_path / "t.csv").write_text("a,b,c\n1,2,3\n4,5,6\n")
    assert EveryOther().fit_transform(path).tolist() == [[1, 3], [4, 6]]


@pytest.mark.parametrize(
    ("names", "message"),
    [("abz", "unseen at fit time:\n- z"), ("ba", "same order"), ("a", "now missing:\n- b")],
)
def test_other_columns_are_named(names, message):
    selector = EveryOther().fit({"a": [1], "b": [2]})
    with pytest.raises(ValueError, match=message):
        selector.transform({name: [1] for name in names})
