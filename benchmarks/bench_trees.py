"""Boosted trees and automatic selection.

A fitness value is 100 trees fitted to four fifths of the rows and a random half of the columns, and
scored on the other rows. LightGBM is set alike (depth, bins, rate, row and column sampling, L2 and
least hessian), with one thread a mask and the masks spread over all cores. It bins each subset
itself; that is under a tenth of its time, but for the smallest set. Making our scorer counts.
LightGBM's fitness values and Boruta are timed once.

The floor is one addition to a histogram for each sampled row, level and tried column, and one step
for each bin that is scanned. Each takes a store, of which two cores make 6 billion a second.
"""

from functools import partial
from unittest import mock

import numpy as np
import pytest
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import PredefinedSplit

import fastmeta as fm
from benchmarks.race import Peer
from fastmeta.backends.cpu import boosting
from fastmeta.backends.host import thread_count
from fastmeta.ops.boosting.binning import bins_for
from fastmeta.ops.subsets.trees import TREES

SETS = {"wdbc": "tsv", "spambase": "arff", "satimage": "tsv", "adult": "tsv"}


def corpus_set(data_dir, file):
    table = fm.read(data_dir / "corpus" / file).to_pandas()
    y = np.unique(table.pop("target" if "target" in table else "class"), return_inverse=True)[1]
    return table.to_numpy(float), y


def floor_of(title, job):
    """Runs the job once more, and counts the work of the trees that it grows."""
    add_trees, counts = boosting.add_trees, []

    def counting(training, schedule, rule, scores):
        splits, gains = add_trees(training, schedule, rule, scores)
        n_rows, is_tried = np.diff(schedule.runs).sum(axis=(1, 2)), schedule.columns >= 0
        n_bins = (training.n_bins[schedule.columns] * is_tried).sum(axis=3)
        n_open = np.ones(splits.shape[:2])
        for level in range(schedule.columns.shape[2]):
            additions = n_rows[:, None] * is_tried[:, :, level].sum(axis=2) * (n_open > 0)
            counts.append(np.sum(additions + n_open * n_bins[:, :, level]))
            n_open = 2 * (splits[:, :, 1 << level : 2 << level] >= 0).sum(axis=2)
        return splits, gains

    with mock.patch.object(boosting, "add_trees", counting):
        job()
    return f"{title}: the floor is {sum(counts) / 6e6:,.0f} ms."


@pytest.mark.parametrize("name", SETS)
def test_fitness(race, data_dir, quick, name):
    lightgbm = pytest.importorskip("lightgbm")
    if quick and name != "wdbc":
        pytest.skip("not in the quick run")
    (X, y), random = corpus_set(data_dir, f"{name}.{SETS[name]}.gz"), np.random.default_rng(0)
    is_test, n_classes = random.random(len(y)) < 0.2, int(y.max()) + 1
    masks = random.random((10 if quick else 100, X.shape[1])) < 0.5
    settings = {
        "objective": "binary" if n_classes == 2 else "multiclass",
        "num_class": n_classes if n_classes > 2 else 1,
        "max_depth": TREES.depth,
        "num_leaves": 2**TREES.depth,
        "max_bin": bins_for(len(y)),
        "learning_rate": TREES.rate,
        "bagging_fraction": TREES.row_share,
        "bagging_freq": 1,
        "feature_fraction_bynode": TREES.column_share,
        "lambda_l2": TREES.l2,
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": TREES.min_rows / 10,
        "force_col_wise": True,
        "num_threads": 1,
        "verbose": -1,
    }

    def fit_one(mask):
        known = lightgbm.Dataset(X[~is_test][:, mask], y[~is_test])
        model = lightgbm.train(settings, known, TREES.n_trees)
        chances = model.predict(X[is_test][:, mask], num_threads=1)
        return np.mean((chances > 0.5 if n_classes == 2 else chances.argmax(axis=1)) == y[is_test])

    def check(ours, theirs):
        race.note(f"{name}: mean accuracy {np.mean(ours):.4f}; LightGBM {np.mean(theirs):.4f}.")
        assert np.mean(ours) > np.mean(theirs) - 0.02

    def ours():
        folds = PredefinedSplit(is_test - 1)
        return fm.ops.SubsetScorer(X, y, estimator="trees", cv=folds).score(masks)

    race(
        f"{len(masks)} tree fitness values, {name}",
        ours,
        Peer(
            "LightGBM",
            lambda: Parallel(thread_count(), prefer="threads")(map(delayed(fit_one), masks)),
            check,
            bar=4,
            aim=12,
            once=True,
        ),
        memory=False,
        least_rounds=1,
    )
    race.note(floor_of(name, ours))


def test_madelon(race, data_dir, quick):
    boruta = pytest.importorskip("boruta")
    if quick:
        pytest.skip("not in the quick run")
    X, y = corpus_set(data_dir, "madelon.csv.gz")
    known = X[:2000], y[:2000]

    def theirs():
        forest = RandomForestClassifier(n_jobs=thread_count(), class_weight="balanced", max_depth=5)
        return boruta.BorutaPy(forest, n_estimators="auto", random_state=1).fit(*known).support_

    def check(*supports):
        for name, support in zip(("fastmeta", "Boruta"), supports, strict=True):
            forest = RandomForestClassifier(200, random_state=0).fit(known[0][:, support], known[1])
            accuracy = forest.score(X[2000:, support], y[2000:])
            race.note(f"madelon: {name} keeps {support.sum()} columns, for {accuracy:.3f}.")

    peer = Peer("Boruta", theirs, check, bar=40, aim=200, once=True)
    race("select, madelon", lambda: fm.select(*known).support_, peer, least_rounds=2)
    race.note(floor_of("madelon", partial(fm.select, *known)))


@pytest.mark.parametrize("shape", [(1_000_000, 100), (200, 20_000)], ids=str)
def test_select(race, quick, shape):
    lightgbm = pytest.importorskip("lightgbm")
    shape = (min(shape[0], 2000), min(shape[1] // 5, 500)) if quick else shape
    random = np.random.default_rng(0)
    X = random.normal(size=shape)
    signal = X[:, :10] @ 0.7 ** np.arange(10) + 0.5 * X[:, 10] * X[:, 11]
    y = signal + 0.5 * random.normal(size=len(X)) > 0
    model = lightgbm.LGBMClassifier(n_jobs=thread_count(), verbose=-1)
    peer = Peer("one LightGBM fit", lambda: model.fit(X, y), bar=1 / 3, aim=1)
    title = f"{shape[0]:,} x {shape[1]:,}"
    selector = race(f"select, {title}", lambda: fm.select(X, y), peer, least_rounds=2)
    race.note(
        f"{title}: {selector.support_.sum():,} columns kept, {selector.support_[:12].sum()} "
        f"of the 12 that matter, on {selector.n_rows_:,} rows."
    )
    race.note(floor_of(title, partial(fm.select, X, y)))
