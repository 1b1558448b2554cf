import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fastmeta as fm
from fastmeta import decomposition as reduce
from fastmeta import preprocessing as prepare
from tests.cuda_harness import to_device
from tests.reduce.conventions import check_conventions

REDUCTIONS = [
    reduce.PCA(2),
    reduce.ProbabilisticPCA(1),
    reduce.KernelPCA(2),
    reduce.KernelPCA(2, landmarks=8, random_state=0),
    reduce.GHA(2, n_epochs=3, random_state=0),
]
PREPARATIONS = [getattr(prepare, name)() for name in prepare.__all__ if name != "BagOfWords"]
X, y = load_iris(return_X_y=True)


@pytest.mark.parametrize("estimator", PREPARATIONS + REDUCTIONS, ids=repr)
def test_scikit_learns_checks(estimator):
    check_conventions(clone(estimator))


@pytest.mark.parametrize("reduction", REDUCTIONS, ids=repr)
def test_grid_search_over_a_pipeline(reduction):
    pipeline = make_pipeline(prepare.Standardizer(), reduction, LogisticRegression())
    grid = {f"{pipeline.steps[1][0]}__n_components": [1, 3]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, y)
    assert search.best_score_ > 0.85
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_grid_search_over_words_and_a_precomputed_kernel():
    documents, classes = ["good fine", "bad poor", "so good", "so bad"] * 3, [1, 0] * 6
    pipeline = make_pipeline(prepare.BagOfWords(), reduce.PCA(1), LogisticRegression())
    search = GridSearchCV(pipeline, {"bagofwords__max_features": [3, 5]}, cv=3, error_score="raise")
    assert pickle.loads(pickle.dumps(search.fit(documents, classes))).predict(["bad"]) == [0]
    pipeline = make_pipeline(reduce.KernelPCA(kernel="precomputed"), LogisticRegression())
    search = GridSearchCV(pipeline, {"kernelpca__n_components": [3]}, cv=3, error_score="raise")
    assert search.fit(fm.ops.gram(X), y).best_score_ > 0.85


@pytest.mark.parametrize("estimator", [prepare.RobustStandardizer(), *REDUCTIONS], ids=repr)
def test_a_model_from_a_gpu_works_on_a_cpu(gpu, estimator):
    model = pickle.loads(pickle.dumps(clone(estimator).fit(to_device(X[::5]))))
    expected = clone(estimator).fit(X[::5]).transform(X)
    assert np.allclose(model.transform(X), expected, atol=1e-7)
