from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_diabetes, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import PredefinedSplit, StratifiedGroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import fastmeta as fm
from fastmeta.ops import SubsetScorer
from fastmeta.selection import GeneticSelector
from fastmeta.selection.breeding import CROSSOVERS, SELECTIONS, Breeder
from tests.cuda_harness import emulated_gpu
from tests.reduce.conventions import check_conventions

X, y = load_wine(return_X_y=True)


def small(estimator="lda", **options):
    usual = {"population_size": 10, "n_generations": 4, "random_state": 0, "cv": 2}
    return GeneticSelector(estimator, **usual | options)


@pytest.mark.parametrize("estimator", ["lda", "ridge", GaussianNB()], ids=str)
def test_conventions(estimator):
    check_conventions(small(estimator, population_size=2, n_generations=1))


def test_usps(data_dir):
    parts = [np.loadtxt(data_dir / f"examples/zip.{name}.gz") for name in ("train", "test")]
    table, cv = np.concatenate(parts), PredefinedSplit(np.repeat([-1, 0], [*map(len, parts)]))
    assert SubsetScorer(table, 0, cv=cv).score([True] * 256) == pytest.approx(0.8854, abs=5e-5)
    assert GeneticSelector(cv=cv, random_state=0).fit(table, 0).best_score_ >= 0.893


def test_a_wide_table_keeps_few_genes(data_dir):
    selector = GeneticSelector(random_state=0).fit(data_dir / "corpus/ALLAML.csv.gz", "target")
    assert selector.n_features_in_ == 7129
    assert selector.get_support().sum() <= 200


def test_it_finds_planted_features_and_beats_all_features():
    rng = np.random.default_rng(0)
    y, shifted = rng.integers(2, size=21_000), rng.permutation(100) < 10
    X = rng.normal(size=(21_000, 100)) + 0.6 * np.outer(y, shifted)
    kept = GeneticSelector(random_state=0).fit(X[:1000], y[:1000]).get_support()
    assert kept[shifted].sum() >= 8
    chosen, every = (
        LinearDiscriminantAnalysis().fit(own[:1000], y[:1000]).score(own[1000:], y[1000:])
        for own in (X[:, kept], X)
    )
    assert chosen > every


def test_the_results_describe_the_search(backend):
    seen, steps = [], []
    selector = small(callback=seen.append, progress=lambda *step: steps.append(step)).fit(X, y)
    expected = cross_val_score(LinearDiscriminantAnalysis(), selector.transform(X), y, cv=2).mean()
    assert selector.best_score_ == pytest.approx(expected)
    assert_array_equal(selector.population_[0], selector.get_support())
    assert_allclose(selector.frequencies_, seen[-1].population.mean(axis=0))
    assert_allclose(selector.history_["best_score"], [own.scores.max() for own in seen])
    assert_allclose(selector.history_["mean_score"], [own.scores.mean() for own in seen])
    distinct = np.unique(np.concatenate([own.population for own in seen]), axis=0)
    assert selector.history_["n_evaluations"][-1] == len(distinct)
    assert (steps, selector.stop_reason_) == ([(k, 5) for k in range(1, 6)], "n_generations")


@pytest.mark.parametrize("seed", [lambda: 0, lambda: np.random.RandomState(0)])
def test_a_seed_repeats_the_search(seed):
    first, again, other = (small(random_state=s, cv=0.3).fit(X, y) for s in (seed(), seed(), 1))
    assert_array_equal(first.population_, again.population_)
    assert not np.array_equal(first.population_, other.population_)


@given(
    st.sampled_from([1, 2, 3, 2000]),
    st.sampled_from(list(SELECTIONS)),
    st.sampled_from(list(CROSSOVERS)),
    st.sampled_from([None, 0.0, 0.5, 1.0]),
    st.integers(0, 2),
)
def test_masks_are_always_feasible(width, selection, crossover, rate, n_elites):
    table, seen = np.random.default_rng(0).normal(size=(20, width)), []
    options = {"selection": selection, "crossover": crossover, "n_elites": n_elites}
    rates = {"mutation_rate": rate, "initial_rate": rate}
    selector = small(max_features=5, callback=seen.append, **options, **rates)
    selector.fit(table, np.arange(20) % 2)
    sizes = np.array([own.population.sum(axis=1) for own in seen])
    assert sizes.shape == (5, 10)
    assert 1 <= sizes.min() <= sizes.max() <= 5
    assert selector.best_score_ == pytest.approx(max(own.scores.max() for own in seen))


@pytest.mark.parametrize(
    ("selection", "shares"),
    [("tournament", [19, 7, 1]), ("rank", [3, 2, 1]), ("roulette", [4, 1, 0])],
)
def test_parents_are_drawn_in_the_stated_shares(selection, shares):
    drawn = SELECTIONS[selection](np.random.default_rng(0), np.array([-1.0, -4, -5]), 20_000, 3)
    assert_allclose(np.bincount(drawn, minlength=3) / 20_000, shares / np.sum(shares), atol=0.01)


@pytest.mark.parametrize(("crossover", "cuts"), [("single_point", {1}), ("two_point", {1, 2})])
def test_crossovers_swap_one_run(crossover, cuts):
    swapped = CROSSOVERS[crossover](np.random.default_rng(0), 200, 9)
    assert set(np.count_nonzero(np.diff(swapped), axis=1)) == cuts


def test_the_default_mutation_keeps_a_sparse_mask_sparse():
    breeder = Breeder(np.random.default_rng(0), 1000, "rank", 3, "uniform", 1.0, None)
    parent = np.arange(1000) < 20
    children = breeder.children(parent[None], np.zeros(1), 2000)
    assert_allclose([(~children[:, :20]).sum(), children[:, 20:].sum()], 3000, rtol=0.06)


def test_ties_and_the_penalty_favour_small_subsets():
    perfect = np.c_[X[:, :4], y]
    assert small(n_generations=10).fit(perfect, y).get_support(indices=True).tolist() == [4]
    selector = small(size_penalty=0.5, n_generations=10).fit(X, y)
    assert selector.get_support().sum() == 1
    assert selector.best_score_ == SubsetScorer(X, y, cv=2).score(selector.support_)


def test_selection_by_frequency():
    selector = small(select_by="frequency", min_frequency=0.8).fit(X, y)
    assert_array_equal(selector.get_support(), selector.frequencies_ >= 0.8)
    selector = small(select_by="frequency", min_frequency=0, max_features=3).fit(X, y)
    assert_array_equal(
        np.sort(selector.frequencies_[selector.support_]), np.sort(selector.frequencies_)[-3:]
    )


def test_stopping_rules():
    selector = small(n_generations=99, target_score=0.97).fit(X, y)
    assert selector.stop_reason_ == "target_score"
    assert (selector.history_["best_score"] >= 0.97).sum() == 1
    selector = small(n_generations=99, patience=3).fit(X, y)
    bests = list(zip(selector.history_["best_score"], selector.history_["best_size"], strict=True))
    assert (selector.stop_reason_, bests.count(bests[-1])) == ("patience", 4)
    selector = small(callback=lambda generation: generation.number == 2).fit(X, y)
    assert (selector.stop_reason_, selector.history_["generation"][-1]) == ("callback", 2)


@pytest.mark.parametrize("limit", [3, 14])
def test_the_time_limit_ends_a_generation_part_way(limit):
    fits = []

    def scoring(model, X, y):
        fits.append(model.score(X, y))
        return fits[-1]

    with patch("fastmeta.selection.clock.time") as clock:
        clock.monotonic = lambda: len(fits) / 2
        selector = small(GaussianNB(), scoring=scoring, time_limit=limit - 0.5).fit(X, y)
    assert (selector.stop_reason_, len(fits)) == ("time_limit", 2 * limit)
    assert selector.best_score_ == pytest.approx(np.reshape(fits, (-1, 2)).mean(axis=1).max())


@pytest.mark.parametrize("n_fits", [0, 7, 29])
def test_ctrl_c_keeps_the_best_so_far(n_fits):
    fits = []

    def scoring(model, X, y):
        if len(fits) == n_fits:
            raise KeyboardInterrupt
        fits.append(len(fits) // 2)
        return fits[-1]

    selector = small(GaussianNB(), scoring=scoring)
    with pytest.raises(KeyboardInterrupt):
        selector.fit(X, y)
    if not n_fits:
        with pytest.raises(NotFittedError):
            selector.transform(X)
        return
    assert (selector.stop_reason_, selector.best_score_) == ("interrupt", n_fits // 2 - 1)
    assert selector.transform(X).shape == (178, selector.best_mask_.sum())


def test_regression_on_whole_numbers_and_on_a_prepared_table():
    table, response = load_diabetes(return_X_y=True, scaled=False)
    selector = small("ridge").fit(table, response)
    assert selector.get_support()[2]
    assert small("ridge").fit(fm.prepare(table, response)).best_score_ == selector.best_score_


@pytest.mark.parametrize("estimator", ["naive_bayes", GaussianNB()], ids=str)
def test_columns_as_the_target_and_the_groups(estimator):
    frame = pytest.importorskip("pandas").DataFrame(X).add_prefix("c")
    frame = frame.assign(site=np.arange(178) % 9, kind=y)
    selector = small(estimator).fit(frame, "kind", groups="site")
    options = {"cv": StratifiedGroupKFold(2), "groups": frame["site"]}
    expected = cross_val_score(GaussianNB(), selector.transform(frame), y, **options).mean()
    assert (selector.n_features_in_, selector.best_score_) == (13, pytest.approx(expected))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population_size": 1}, "population_size must be a whole number from 2 up"),
        ({"n_elites": 10}, "from 0 to 9"),
        ({"max_features": 0.5}, "max_features must be a whole number"),
        ({"mutation_rate": 2}, "from 0 to 1"),
        ({"target_score": np.nan}, "target_score must be a finite number"),
        ({"crossover": "two-point"}, "Did you mean 'two_point'"),
        ({"estimator": "LDA"}, "Did you mean 'lda'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        small(**options).fit(X, y)


def test_transform_takes_missing_values_where_fit_does():
    gappy = np.where(X > 1000, np.nan, X)
    imputing = make_pipeline(SimpleImputer(), GaussianNB())
    selector = small(imputing, population_size=2, n_generations=0)
    assert_array_equal(selector.fit_transform(gappy, y), gappy[:, selector.support_])
    with pytest.raises(ValueError, match="'x12' has one in row 0"):
        small().fit(X, y).transform(gappy)


def test_a_gpu_that_fails_part_way_hands_the_search_to_the_cpu(monkeypatch):
    monkeypatch.setattr("fastmeta.ops.subsets.scorer.SEARCH_SECONDS_PER_PRODUCT", 1.0)
    with emulated_gpu() as card:

        def break_the_card(generation):
            assert card.launches.total()
            card.fault = pytest.importorskip("cupy").cuda.runtime.CUDARuntimeError(700)

        with pytest.warns(fm.BackendFallbackWarning) as caught:
            found = small(callback=break_the_card).fit(X, y)
    assert len(caught) == 1
    assert_array_equal(found.population_, small(backend="cpu").fit(X, y).population_)
