"""Target and ignored columns, identifiers and pipelines, as a data frame's user meets them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_selection import f_classif
from sklearn.pipeline import make_pipeline

import fastmeta as fm
from fastmeta import selection
from fastmeta.preprocessing import DateFeatures, OneHotEncoder, Standardizer
from tests.release.calls import table

pytestmark = pytest.mark.filterwarnings("ignore:.*no better than chance")

pd = pytest.importorskip("pandas")

X, y = table(60, 4)
FEATURES = pd.DataFrame(X, columns=[*"abcd"])
WHOLE = FEATURES.assign(id=[f"row {k}" for k in range(len(X))], y=y)[["id", "a", "y", *"bcd"]]
SELECTORS = [
    selection.RankSelector(k=2),
    selection.RankSelector(f_classif, k=2),
    selection.CFSSelector(),
    selection.ConsistencySelector(),
    selection.MRMRSelector(2),
    selection.FractalSelector(2),
    selection.GeneticSelector(population_size=6, n_generations=1, random_state=0),
    fm.metalearning.RestrictedSelector(selection.MRMRSelector(2), shortlist=3),
]


@pytest.mark.parametrize("selector", SELECTORS, ids=lambda selector: type(selector).__name__)
@pytest.mark.parametrize("ignore", ["id", [True, *[False] * 5]])
def test_an_ignored_column_is_as_if_absent(selector, ignore):
    expected = clone(selector).fit(FEATURES, y)
    found = clone(selector).set_params(ignore=ignore).fit(WHOLE, "y")
    assert_array_equal(found.get_support(), expected.get_support())
    for dropped in [], ["y"], ["id"], ["id", "y"]:
        later = WHOLE.drop(columns=dropped)
        assert_array_equal(found.transform(later), expected.transform(FEATURES))
        names = found.get_feature_names_out(later.columns)
        assert_array_equal(names, expected.get_feature_names_out())


def test_groups_and_ignored_columns_are_both_left_out():
    search = clone(SELECTORS[-2]).set_params(ignore=["id"])
    search.fit(WHOLE.assign(site=np.arange(len(X)) % 10), "y", groups="site")
    assert list(search.feature_names_in_) == [*"abcd"]


def test_an_identifier_is_pointed_out():
    with pytest.warns(UserWarning, match="'id' was kept.*ignore="):
        selection.ConsistencySelector().fit(WHOLE, "y")
    assert "'id' has a level for each row" in fm.characterize(WHOLE, "y").notes["data"]
    assert "data" not in fm.characterize(WHOLE, "y", ignore="id").notes


def test_pairs_are_places_in_the_correlation_matrix():
    flagged = WHOLE.assign(y=y.astype(bool))
    matrix = fm.ops.correlation(flagged, ignore="id")
    assert_allclose(matrix, flagged.drop(columns="id").corr())
    i, j, r = fm.ops.correlated_pairs(flagged, 0, ignore="id")
    assert_allclose(matrix[i, j], r)
    assert len(r) == 10


def test_a_column_that_passes_through_keeps_its_name_and_every_digit():
    keys = 1234567890123456789 + np.arange(len(X)) % 3
    frame = FEATURES.assign(key=keys)
    for first in Standardizer(categorical="key"), selection.RankSelector(k=5, categorical="key"):
        steps = make_pipeline(first, OneHotEncoder(categorical="key")).fit(frame, y)
        assert steps[-1].categories_[0].tolist() == keys[:3].tolist()
    dated = frame.assign(day=pd.Timestamp("2024-02-29"))
    assert_array_equal(DateFeatures().fit_transform(dated)["key"], keys)


@pytest.mark.parametrize("second", [selection.MRMRSelector(2), fm.decomposition.PCA(1)])
def test_a_pipeline_explains_what_it_has_lost(second):
    with pytest.raises(ValueError, match=r"^y: .*pass the labels themselves"):
        make_pipeline(Standardizer(), second).fit(WHOLE.drop(columns="id"), "y")
    with pytest.raises(ValueError, match=r"^categorical: .*set_output"):
        make_pipeline(Standardizer(), OneHotEncoder(categorical="a")).fit(FEATURES)


def test_numbered_columns_must_keep_their_order():
    numbered = FEATURES.set_axis([10, 11, 12, 13], axis=1)
    scaler = Standardizer().fit(numbered)
    assert_allclose(scaler.transform(pd.DataFrame(X)), scaler.transform(numbered))
    with pytest.raises(ValueError, match="same order"):
        scaler.transform(numbered[[13, 12, 11, 10]])
    selector = selection.RankSelector(k=1, ignore=[10]).fit(numbered, y)
    assert_array_equal(selector.transform(pd.DataFrame(X[:, 1:])), selector.transform(numbered))
    with pytest.raises(ValueError, match="only the ones that it keeps"):
        selector.transform(numbered.drop(columns=11 + selector.get_support(indices=True)))


def test_every_kind_of_seed_is_taken_and_a_wrong_one_is_named():
    reductions = fm.decomposition.GHA(n_epochs=1), fm.decomposition.KernelPCA(landmarks=9)
    for model in *reductions, clone(SELECTORS[-2]):
        first, second = (
            model.set_params(random_state=np.random.RandomState(0)).fit_transform(X, y)
            for _ in range(2)
        )
        assert_array_equal(first, second)
        with pytest.raises(ValueError, match="random_state must be"):
            model.set_params(random_state="seven").fit(X, y)


def test_kernel_pca_says_when_it_gives_fewer_components():
    with pytest.warns(UserWarning, match="Only 1 of the 2 components"):
        fm.decomposition.KernelPCA(2, kernel="linear").fit(X[:, :2] * [1, 1e-3])
