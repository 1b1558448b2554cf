"""Feature selection.

The USPS cases train on its 7,291 training digits and score on its 2,007 test digits. A mask keeps
about half of the features. The scikit-learn loop spreads the masks over all cores with joblib. A
scorer trains its folds when it is made: only the cases that say so include that.
"""

import warnings
from functools import partial

import numpy as np
import pytest
from joblib import Parallel, delayed
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import f_classif
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import PredefinedSplit, check_cv
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import fastmeta as fm
from benchmarks.race import Peer, timed
from benchmarks.tables import VARIANTS, gaussian, shape_of, tall, variant
from fastmeta.backends.host import thread_count

MODELS = {
    "lda": LinearDiscriminantAnalysis(solver="lsqr"),
    "naive_bayes": GaussianNB(),
    "knn": KNeighborsClassifier(),
    "ridge": Ridge(),
}
BARS = {"lda": (50, 200), "naive_bayes": (30, None), "ridge": (30, None), "knn": (1.3, None)}


@pytest.fixture(scope="module")
def usps(data_dir, quick):
    parts = [np.loadtxt(data_dir / f"examples/zip.{name}.gz") for name in ("train", "test")]
    parts = [part[: len(part) // 5] if quick else part for part in parts]
    table, folds = np.concatenate(parts), np.repeat([-1, 0], [*map(len, parts)])
    return table[:, 1:].copy(), table[:, 0].astype(int), PredefinedSplit(folds)


@pytest.fixture(autouse=True)
def short_races(monkeypatch):
    """There are many cases, and most take milliseconds."""
    monkeypatch.setattr("benchmarks.race.SECONDS_PER_SIDE", 1.0)


def coin_flips(count, width):
    masks = np.random.default_rng(0).random((count, width)) < 0.5
    masks[~masks.any(axis=1), 0] = True
    return masks


def fit_and_score(model, folds, masks):
    def score(mask, X, y, X_test, y_test):
        return model.fit(X[:, mask], y).score(X_test[:, mask], y_test)

    return [np.mean([score(mask, *fold) for fold in folds]) for mask in masks]


def sklearn_loop(estimator, X, y, cv, masks, quick, bar=None, aim=None):
    """At its best: rows split once, columns contiguous, and a process with serial BLAS a core."""
    splits = check_cv(cv, y, classifier=estimator != "ridge").split(X, y)
    folds = [(np.asfortranarray(X[a]), y[a], np.asfortranarray(X[b]), y[b]) for a, b in splits]
    n_jobs = 1 if quick else thread_count()

    def run(masks=masks):
        job = delayed(fit_and_score)
        shares = np.array_split(masks, n_jobs)
        return np.concatenate(Parallel(n_jobs)(job(MODELS[estimator], folds, m) for m in shares))

    def check(ours, theirs):
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-3 if estimator == "knn" else 0)  # Ties.

    run(masks[:n_jobs])  # Starts the workers.
    return Peer("a scikit-learn loop", run, check, bar, aim)


def test_sum_squares_ratio(race, quick):
    X, y = tall(quick)

    def check(ours, theirs):
        assert_allclose(ours * (len(y) - 5) / 4, theirs[0], rtol=1e-9)

    peer = Peer("f_classif", lambda: f_classif(X, y), check, 8, 25)
    race(f"sum_squares_ratio, {shape_of(X)}", lambda: fm.selection.sum_squares_ratio(X, y), peer)


def beside_the_plain_table(race, case, run, X, name):
    harder = variant(X, name)
    plain = Peer("the plain table", lambda: run(X), bar=1 / 3)
    race(f"{case}, {name}", lambda: run(harder), plain, memory=False)


@pytest.mark.parametrize("name", VARIANTS)
def test_ranking_a_harder_table(race, quick, name):
    X, y = tall(quick)
    rank = fm.selection.sum_squares_ratio
    beside_the_plain_table(race, "sum_squares_ratio", lambda table: rank(table, y), X, name)


@pytest.mark.parametrize("estimator", MODELS)
def test_fitness_on_usps(race, quick, usps, estimator):
    X, y, cv = usps
    masks = coin_flips((20 if estimator == "knn" else 100) // (10 if quick else 1), X.shape[1])
    scorer = fm.ops.SubsetScorer(X, y, estimator=estimator, cv=cv)
    peer = sklearn_loop(estimator, X, y, cv, masks, quick, *BARS[estimator])
    race(f"{len(masks)} {estimator} fitness values, USPS", lambda: scorer.score(masks), peer)
    if estimator == "lda":
        note_floor(race, masks.sum(axis=1), int((cv.test_fold == 0).sum()), n_weighted=9)


def note_floor(race, sizes, n_tested, n_weighted):
    operations = (sizes**3 / 3 + 2 * n_weighted * sizes * (sizes + n_tested)).sum()
    square = np.ones((1000, 1000))
    rate = 2 * 1000**3 / min(timed(lambda: square @ square)[0] for _ in range(5))
    race.note(
        f"The floor of the lda fitness is {1000 * operations / rate:.1f} ms: its solves and scores "
        f"are {operations / 1e9:.2f} GFLOP, and BLAS reaches {rate / 1e9:.0f} GFLOP/s here."
    )


@pytest.mark.parametrize("scoring", ["f1_macro", "matthews_corrcoef", "average_precision"])
def test_weighted_fitness(race, quick, usps, scoring):
    X, y, cv = usps
    masks, weights = coin_flips(4 if quick else 20, X.shape[1]), 1.0 + np.arange(len(y)) % 3
    ((train, test),) = cv.split()
    options = {"estimator": "naive_bayes", "scoring": scoring, "cv": cv, "sample_weight": weights}
    scorer = fm.ops.SubsetScorer(X, y, **options)

    def fit_and_score(own):
        model = GaussianNB().fit(own[train], y[train], sample_weight=weights[train])
        return get_scorer(scoring)(model, own[test], y[test], sample_weight=weights[test])

    def loop():
        n_jobs = 1 if quick else thread_count()
        return Parallel(n_jobs)(delayed(fit_and_score)(X[:, mask]) for mask in masks)

    loop()  # Starts the workers.
    # Its variance floor is unweighted, and chances that round to 0 or 1 tie in other ways.
    peer = Peer("a scikit-learn loop", loop, partial(assert_allclose, atol=2e-3))
    case = f"{len(masks)} weighted naive_bayes values of {scoring}, USPS"
    race(case, lambda: scorer.score(masks), peer, memory=False)


def test_fitness_from_scratch(race, quick, usps):
    X, y, cv = usps
    masks = coin_flips(10 if quick else 100, X.shape[1])
    race(
        f"{len(masks)} lda fitness values, USPS, with making the scorer",
        lambda: fm.ops.SubsetScorer(X, y, cv=cv).score(masks),
        sklearn_loop("lda", X, y, cv, masks, quick),
    )


@pytest.mark.parametrize(
    ("estimator", "shape"), [*((name, (1000, 100)) for name in MODELS), ("knn", (50_000, 8))]
)
def test_fitness_in_five_folds(race, quick, estimator, shape):
    X, y = gaussian(shape[0] // (5 if quick else 1), shape[1])
    masks = coin_flips(2 if quick else 100 if shape[1] == 100 else 4, shape[1])
    scorer = fm.ops.SubsetScorer(X, y, estimator=estimator)
    peer = sklearn_loop(estimator, X, y, 5, masks, quick, BARS[estimator][0])
    case = f"{len(masks)} {estimator} fitness values, {shape_of(X)}, 5 folds"
    race(case, lambda: scorer.score(masks), peer, memory=False)


@pytest.mark.parametrize("name", [name for name in VARIANTS if name != "5% missing"])
def test_fitness_on_a_harder_table(race, quick, usps, name):
    X, y, cv = usps
    masks = coin_flips(10 if quick else 100, X.shape[1])

    def run(table):
        return fm.ops.SubsetScorer(table, y, cv=cv).score(masks)

    beside_the_plain_table(race, "lda fitness with making the scorer", run, X, name)


def test_the_whole_search(race, quick, usps):
    search = pytest.importorskip("sklearn_genetic").GAFeatureSelectionCV
    X, y, cv = usps
    size, generations = (10, 1) if quick else (100, 20)
    options = {"cv": cv, "population_size": size, "random_state": 0}
    selector = fm.selection.GeneticSelector(n_generations=generations, **options)
    race(f"GeneticSelector, USPS, {size} x {generations}", lambda: selector.fit(X, y))

    # Its whole search takes minutes, and a few generations show the cost of an evaluation as well.
    options.update(generations=min(generations, 3), algorithm="eaSimple", scoring="accuracy")
    n_jobs = 1 if quick else thread_count()
    peer = search(MODELS["lda"], refit=False, verbose=False, n_jobs=n_jobs, **options)
    with warnings.catch_warnings(action="ignore"):
        seconds, _ = timed(lambda: peer.fit(X, y))
    masks, scores = peer.cv_results_["features"], peer.cv_results_["mean_test_score"]
    assert_allclose(fm.ops.SubsetScorer(X, y, cv=cv).score(masks), scores, rtol=1e-9)
    counts = selector.history_["n_evaluations"][-1], len(peer.fitness_cache)
    ours, theirs = 1000 * race.benchmark.stats["median"] / counts[0], 1000 * seconds / counts[1]
    race.note(
        f"The USPS search reaches {selector.best_score_:.4f}. It scores {counts[0]:,} distinct "
        f"subsets at {ours:.2f} ms each, all overheads included. In {peer.generations} generations "
        f"sklearn-genetic-opt scores {counts[1]:,} at {theirs:.1f} ms each: a ratio of "
        f"**{theirs / ours:.0f}**."
    )


def test_a_search_among_genes(race, quick, data_dir):
    table = fm.read(data_dir / "corpus/ALLAML.csv.gz")
    selector = fm.selection.GeneticSelector(n_generations=1 if quick else 20, random_state=0)
    race("GeneticSelector, ALLAML, 72 x 7,129", lambda: selector.fit(table, "target"))
    race.note(f"On ALLAML it keeps {selector.get_support().sum()} genes.")
