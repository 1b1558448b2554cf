"""A score that the kernels do not compute sees the table as the built-in models do."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import fastmeta as fm

rng = np.random.default_rng(0)
size, level = rng.normal(size=120), rng.integers(3, size=120)
y = (size + (level == 1) + rng.normal(size=120) > 0.3).astype(int)
COLUMNS = {"size": size, "colour": np.array(["blue", "green", "red"])[level]}
ENCODED = np.column_stack([size, np.eye(3)[level]])
MODELS = {
    "lda": (LinearDiscriminantAnalysis(), "jaccard"),
    "naive_bayes": (GaussianNB(), "jaccard"),
    "knn": (KNeighborsClassifier(), "recall"),
    "ridge": (Ridge(), "neg_median_absolute_error"),
}


def table_of(kind):
    if kind == "objects":
        return np.array([*zip(size.tolist(), COLUMNS["colour"].tolist(), strict=True)], object)
    if kind == "codes":
        return (
            pytest.importorskip("pandas")
            .DataFrame({"size": size, "colour": level})
            .astype({"colour": "category"})
        )
    return pa.table(COLUMNS) if kind == "arrow" else pytest.importorskip(kind).DataFrame(COLUMNS)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "objects", "codes"])
def test_a_qualitative_column_becomes_indicators(kind, name):
    model, scoring = MODELS[name]
    scorer = fm.ops.SubsetScorer(table_of(kind), y, estimator=name, scoring=scoring, cv=2)
    expected = cross_val_score(model, ENCODED, y, scoring=scoring, cv=2).mean()
    assert scorer.score([True, True]) == pytest.approx(expected)


def test_dates_and_sparse_matrices():
    expected = cross_val_score(MODELS["lda"][0], np.c_[size, level], y, scoring="jaccard").mean()
    scorer = fm.ops.SubsetScorer(sparse.csr_array(np.c_[size, level]), y, scoring="jaccard")
    assert scorer.score([True, True]) == pytest.approx(expected)
    frame = pytest.importorskip("pandas").DataFrame({"a": size, "day": level.astype("M8[D]")})
    assert fm.ops.SubsetScorer(frame, y, scoring="jaccard").score([1, 1]) == pytest.approx(expected)


def test_a_gap_is_refused_as_with_any_other_score():
    with pytest.raises(ValueError, match=r"'lda' cannot take missing values.* row 3"):
        fm.ops.SubsetScorer(
            np.where(np.arange(120) == 3, np.nan, size)[:, None], y, scoring="jaccard"
        )


def test_a_column_name_cannot_pass_for_another_error():
    with pytest.raises(ValueError, match="Unknown column"):
        fm.ops.SubsetScorer(pa.table(COLUMNS), "needs a numeric target", estimator="ridge")


def test_the_later_of_two_words_is_the_positive_class():
    with pytest.warns(UserWarning, match="takes 'yes' as positive"):
        scorer = fm.ops.SubsetScorer(
            pa.table(COLUMNS), np.array(["no", "yes"])[y], scoring="jaccard"
        )
    expected = cross_val_score(MODELS["lda"][0], ENCODED, y, scoring="jaccard").mean()
    assert scorer.score([True, True]) == pytest.approx(expected)


def test_a_search_takes_the_same_table():
    search = fm.selection.GeneticSelector(
        scoring="jaccard", population_size=4, n_generations=1, cv=2
    )
    assert search.set_params(random_state=0).fit(table_of("pandas"), y).support_[0]
