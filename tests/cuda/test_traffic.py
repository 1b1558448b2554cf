"""How often a call crosses the bus, and how often it waits for the GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeRegressor

import fastmeta as fm
from fastmeta.backends.cuda import CudaBackend
from fastmeta.engine import fold
from tests.cuda.test_end_to_end import SIFTED, assert_as_on_cpu, table
from tests.cuda_harness import to_device
from tests.cuda_harness.counts import counting


def test_host_input_that_fits_is_uploaded_once_and_only_if_it_is_read(card):
    X, y = table(SIFTED)
    fm.characterize(X, y, measures="n_examples", backend="cuda")
    assert card.uploaded_bytes == 0
    fm.characterize(X, y, backend="cuda")
    assert X.nbytes < card.uploaded_bytes < 1.2 * X.nbytes


def test_a_block_is_waited_for_once_however_many_passes_read_it(card, monkeypatch):
    X, y = map(to_device, table(SIFTED))
    waits = {}
    for n_blocks, block_rows in ((3, 5000), (13, 1000)):
        monkeypatch.setattr(fold, "MAX_BLOCK_ROWS", block_rows)
        card.downloads = 0
        fm.characterize(X, y)
        waits[n_blocks] = card.downloads
    assert waits[13] - waits[3] <= 10


def explain(X, y):
    model = DecisionTreeRegressor(max_depth=2).fit(X[:20].get(), y[:20].get())
    return fm.explain.TreeExplainer(model).shap_values(X)


CALLS = {
    "Standardizer": lambda X, y: fm.preprocessing.Standardizer().fit_transform(X),
    "Normalizer": lambda X, y: fm.preprocessing.Normalizer().transform(X),
    "OneHotEncoder": lambda X, y: fm.preprocessing.OneHotEncoder(categorical=[0]).fit_transform(X),
    "PCA": lambda X, y: fm.decomposition.PCA(2).fit_transform(X),
    "ProbabilisticPCA": lambda X, y: fm.decomposition.ProbabilisticPCA(2).fit_transform(X),
    "GHA": lambda X, y: fm.decomposition.GHA(1, n_epochs=1).fit_transform(X),
    "gram": lambda X, y: fm.ops.gram(X[:300]),
    "SubsetScorer": lambda X, y: fm.ops.SubsetScorer(X, y, cv=2).score(np.ones(X.shape[1], bool)),
    "relieff": lambda X, y: fm.selection.relieff(X, y, sample=2),
    "MRMRSelector": lambda X, y: fm.selection.MRMRSelector(2).fit_transform(X, y),
    "TreeExplainer": explain,
}


@pytest.mark.parametrize("name", CALLS)
def test_no_step_copies_device_input_to_the_host(card, name):
    X, y = map(to_device, table(1500, 16))
    CALLS[name](X, y)
    assert card.downloaded_bytes < X.nbytes / 4


def test_one_hot_encoding_on_the_device_is_the_hosts(gpu):
    X = np.array([[3, 0.5, 1], [1, np.nan, np.nan], [3, 2, 7], [2, 1, 1]])
    encoder = fm.preprocessing.OneHotEncoder(categorical=[0, 2], handle_unknown="ignore").fit(X[:3])
    assert_array_equal(encoder.transform(to_device(X)).get(), encoder.transform(X))
    with pytest.raises(ValueError, match=r"has 2\.0 in row 3"):
        encoder.set_params(handle_unknown="error").transform(to_device(X))


def test_the_launches_of_training_do_not_grow_with_the_classes(card):
    X, operations = table(400, 3)[0], []
    for n_classes in 40, 100:
        y, card.operations = np.arange(len(X)) % n_classes, 0
        options = {"cv": 2, "task": "classification", "scoring": "neg_log_loss"}
        scorer = fm.ops.SubsetScorer(X, y, backend="cuda", **options)
        expected = cross_val_score(LinearDiscriminantAnalysis(), X, y, cv=2, scoring="neg_log_loss")
        assert_allclose(scorer.score([True] * 3), expected.mean())
        operations.append(card.operations)
    assert operations[0] == operations[1]


def test_all_folds_are_queued_before_a_score_is_read(card, monkeypatch):
    scorer, launches = fm.ops.SubsetScorer(*table(60), estimator="knn", cv=3, backend="cuda"), []
    to_host = CudaBackend.to_host

    def recording(backend, array):
        launches.append(card.launches.total())
        return to_host(backend, array)

    monkeypatch.setattr(CudaBackend, "to_host", recording)
    scorer.score(np.eye(6, dtype=bool))
    assert launches == [card.launches.total()] * 3


def test_the_host_keeps_one_item_ahead_of_the_gpu(card):
    results = CudaBackend().map(lambda item: card.launches.update([item]), "abcd")
    assert [card.launches_awaited for _ in results] == [0, 1, 2, 3]


def test_device_input_with_a_column_left_out_is_read_in_place(card):
    X, y = table(SIFTED, 12)
    resident, labels = to_device(X), to_device(y)
    with counting() as counts:
        profile = fm.characterize(resident, labels, ignore=[2])
    assert_as_on_cpu(profile, X, y, ignore=[2])
    gathered = [e.cost.launches for e in counts.events if "data/values.py" in e.line]
    assert sum(gathered) == 1, "only the sample of rows"
