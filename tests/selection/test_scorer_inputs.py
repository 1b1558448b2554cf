"""What SubsetScorer takes and refuses, and scikit-learn's estimators as its fitness."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_info

import fastmeta as fm
from fastmeta.backends.cpu import CpuBackend
from fastmeta.ops import SubsetScorer
from tests.cuda_harness import on_device, to_device
from tests.selection.test_scorer import PEERS, assert_same, by_sklearn, classes, some_masks

(X, y), MASKS = classes(), some_masks(7)
TREE = DecisionTreeClassifier(max_depth=2, random_state=0)


def test_the_forms_of_masks(backend):
    scorer = SubsetScorer(X, y, cv=2)
    scores = scorer.score([MASKS[0], [0] * 7, MASKS[2]])
    assert_array_equal(scores, [scorer.score(MASKS[0]), -np.inf, scorer.score(MASKS[2] * 1.0)])
    assert_array_equal(scorer.score([[False] * 7], per_fold=True), [[-np.inf] * 2])
    assert scorer.score(np.empty((0, 7), bool)).shape == (0,)
    with pytest.raises(ValueError, match=r"shape \(n_subsets, 7\)"):
        scorer.score(MASKS.T)
    with pytest.raises(ValueError, match="boolean"):
        scorer.score([np.arange(7)])


@pytest.mark.parametrize("estimator", ["lda", "knn", TREE], ids=str)
def test_the_forms_of_tables(estimator):
    narrow = X.astype(np.float32)
    expected = SubsetScorer(narrow.astype(float), y, estimator=estimator).score(MASKS)
    columns = dict(zip("abcdefg", narrow.T, strict=True))
    for given in (
        (np.asfortranarray(narrow), y.astype(str)),
        (sparse.coo_array(narrow), y),
        ({"y": y, **columns}, "y"),
        (fm.prepare(narrow, y),),
    ):
        scorer = pickle.loads(pickle.dumps(SubsetScorer(*given, estimator=estimator)))
        assert_allclose(scorer.score(MASKS), expected)


@pytest.mark.parametrize("estimator", [*PEERS, TREE], ids=str)
def test_device_input(gpu, estimator):
    scorer = SubsetScorer(to_device(X), to_device(y), estimator=estimator, cv=2)
    scores = scorer.score(to_device(MASKS))
    assert on_device(scores)
    assert_allclose(scores.get(), by_sklearn(estimator, X, y, MASKS, cv=2).mean(axis=1))


def test_what_is_on_the_gpu_is_not_pickled(gpu):
    scorer = SubsetScorer(X, y, cv=2, backend="cuda")
    assert_array_equal(pickle.loads(pickle.dumps(scorer)).score(MASKS), scorer.score(MASKS))


def test_boosted_trees_in_two_processes():
    trees = GradientBoostingClassifier(n_estimators=3, subsample=0.5, random_state=0)
    assert_same(trees, X, y, MASKS[:2], cv=ShuffleSplit(2, random_state=0), n_jobs=2)


def test_any_scorer_and_missing_values():
    labels, gappy = np.array(["no", "yes", "no"])[y], np.where(X > 13, np.nan, X)
    scoring = make_scorer(f1_score, pos_label="yes")
    assert_same(TREE, gappy, labels, scoring=scoring, cv=2)
    assert_same("lda", X, labels, scoring=scoring, cv=2)
    assert_same("knn", X, y, scoring="jaccard_macro", cv=2)
    assert_same(DecisionTreeRegressor(max_depth=2, random_state=0), X, y, cv=2)


def test_a_pipeline_gets_the_data_frame():
    frame = pytest.importorskip("pandas").DataFrame({"a": X[:, 0], "b": X[:, 1]})
    frame["word"] = np.array(["p", "q"])[y // 2]
    encode = OneHotEncoder(), make_column_selector("word")
    model = make_pipeline(make_column_transformer(encode, remainder="passthrough"), TREE)
    expected = cross_val_score(model, frame[["b", "word"]], y).mean()
    assert SubsetScorer(frame, y, estimator=model).score([0, 1, 1]) == pytest.approx(expected)


def test_an_interrupt_leaves_blas_as_it_was(monkeypatch):
    def interrupt(places, scores):
        raise KeyboardInterrupt

    monkeypatch.setattr(CpuBackend, "tile_values", 100)
    scorer, before = SubsetScorer(X, y), threadpool_info()
    with pytest.raises(KeyboardInterrupt) as held:
        scorer.score(MASKS, on_scores=interrupt)
    assert (threadpool_info(), held.type) == (before, KeyboardInterrupt)


@pytest.mark.parametrize("estimator", PEERS)
@pytest.mark.parametrize("gap", [np.nan, np.inf])
def test_missing_values_are_refused(backend, estimator, gap):
    gappy = X.copy()
    gappy[[71, 40], 2] = gap
    with pytest.raises(ValueError, match=r"missing values.*'x2' has one in row 40\. Impute"):
        SubsetScorer(gappy, y, estimator=estimator)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": X[:, 0]}, r"'lda' is a classifier.*continuous.*\"ridge\""),
        ({"y": X[:, 0], "estimator": TREE}, "DecisionTreeClassifier is a classifier"),
        ({"y": y.astype(str), "estimator": "ridge"}, "holds labels.*classifier"),
        ({"X": fm.prepare(X, y), "y": None, "estimator": "ridge"}, 'task="regression"'),
        ({"y": y * 1e200, "estimator": "ridge"}, "target beyond"),
        ({"y": 0 * y}, "only one class"),
        ({"y": None}, "pass y"),
        ({"scoring": "roc_auc"}, "y has 3.*roc_auc_ovr"),
        ({"scoring": "f1", "estimator": "trees"}, "y has 3.*f1_macro"),
        ({"scoring": "r2"}, "does not apply to 'lda'"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ({"estimator": "ridge", "cv": LeaveOneOut()}, "undefined in every fold.*two rows"),
        ({"cv": 1}, "cv must be"),
        ({"cv": "five"}, "cv must be"),
        ({"cv": 91}, "fewer folds"),
        ({"cv": []}, "no splits"),
        ({"cv": [([0, 1], [90])]}, "rows from 0 to 89"),
        ({"cv": [([0, 1], [])]}, "none to test on"),
        ({"cv": PredefinedSplit([0, 1])}, "a fold for each row"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"groups": [None] + [1] * 89}, "Row 0 has no group"),
        ({"X": X * 1e200, "estimator": "knn"}, "Scale the features"),
        ({"X": {"id": np.arange(1200).astype(str)}, "y": np.arange(1200) % 2}, "'id' has 1,200"),
    ],
)
def test_errors_name_the_cause_and_the_way_out(options, message):
    options = {"X": X, "y": y} | options
    with pytest.raises(ValueError, match=message):
        SubsetScorer(**options).score(MASKS)
