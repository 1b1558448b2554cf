"""``python -m benchmarks.quality.advice``: the outside judges' tables of docs/recommendation.md."""

import argparse
import os
import warnings
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import fastmeta as fm
from benchmarks.quality import corpus
from benchmarks.quality.__main__ import SOURCE_DIGEST, ours
from benchmarks.quality.cache import Cache
from fastmeta.metalearning.candidates import CANDIDATES
from fastmeta.metalearning.choice import COMPACTNESS, Preference, utility
from fastmeta.metalearning.experience import Experience
from fastmeta.metalearning.forecast import by_average
from fastmeta.metalearning.predictors import choose_meta_learner

WAYS = "best single candidate", "recommend", "recommend, race"


@cache
def without(family, task):
    """The shipped knowledge without a family, and the order of its candidates on average."""
    shipped = fm.metalearning.KnowledgeBase.load()
    base = replace(shipped, records=tuple(one for one in shipped.records if one.family != family))
    known = Experience.of(base, task)
    learner, every = choose_meta_learner(known), np.arange(len(known.candidates))
    order = [known.candidates[k] for k in by_average(known, every, Preference())]
    return replace(base, meta_learner=learner, regression_meta_learner=learner), order


def judged(trial, family, cache, version, in_full):
    """For each candidate and each way to choose: points against all columns, and the share kept."""
    base, order = without(family, trial.task)
    X, y = trial.X.iloc[trial.train], trial.y[trial.train]
    advice = fm.recommend(X, y, task=trial.task, knowledge=base)

    def columns(name):
        def fitted(trial):
            return advice.selector(name).fit(X, y).get_support(indices=True)

        if name != "auto":
            return cache.selection(trial, fitted, f"-{name}-{version}")[0]
        size, *ranked = cache.selection(trial, ours, version)[0]
        return np.array(ranked[:size])

    def raced(trial):
        winner = fm.recommend(X, y, task=trial.task, knowledge=base, race=True).ranking[0]
        return np.array([CANDIDATES.index(winner)])

    picks = [next(name for name in order if name in advice.ranking), advice.ranking[0]]
    if in_full:
        picks.append(CANDIDATES[cache.selection(trial, raced, version)[0][0]])
    every, figures = cache.score(trial, np.arange(trial.n_own)), {}
    for name in advice.ranking if in_full else picks:
        own = columns(name)
        figures[name] = cache.score(trial, own) - every, len(own) / trial.n_own
    return figures | {way: figures[name] for way, name in zip(WAYS, picks, strict=False)}


def measure(entry, *how, in_full):
    """Points, share and regret over the outer folds. A candidate that does not apply is absent."""
    folds = [judged(trial, *how, in_full) for trial in corpus.trials(entry, noise=False)]
    names = [name for name in folds[0] if all(name in own for own in folds)]
    means = {name: np.mean([own[name] for own in folds], axis=0) for name in names}
    if not in_full:
        return {way: [*means[way], np.nan] for way in WAYS[:2]}
    gains = {
        name: 100 * utility(points / 100, share, COMPACTNESS)
        for name, (points, share) in means.items()
    }
    best = max(gain for name, gain in gains.items() if name not in WAYS)
    return {name: [*means[name], best - gains[name]] for name in names}


def table(task, results):
    average, by_row = np.median if task == "regression" else np.mean, defaultdict(list)
    for result in results:
        for name, figures in result.items():
            by_row[name].append(figures)
    yield f"\n| {task} | sets | points | sets that lose over 2 | kept | regret |"
    yield "| --- | ---: | ---: | ---: | ---: | ---: |"
    for name in (name for name in (*WAYS, *CANDIDATES) if name in by_row):
        points, kept, regret = np.transpose(by_row[name])
        yield (
            f"| {name} | {len(points)} | {average(points):+.2f} | {np.sum(points < -2)} | "
            f"{kept.mean():.0%} | {regret.mean():.2f} |"
        )


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.quality.advice", description=__doc__
    )
    parser.add_argument("--half", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--task", choices=["classification", "regression"], action="append")
    parser.add_argument("--cache", type=Path, default=Path(".benchmarks/quality"))
    parser.add_argument("--version", default=SOURCE_DIGEST, help="reuse that source's selections")
    parser.add_argument("--step", type=int, default=1, help="judge every Nth set")
    parser.add_argument("--picks-only", action="store_true", help="no race, and so no regret")
    parser.add_argument("--max-columns", type=int, default=10**9, help="skip wider sets")
    options = parser.parse_args()
    if not (folder := os.environ.get("FASTMETA_DATA")):
        parser.error("set FASTMETA_DATA to the folder of public data sets")
    warnings.simplefilter("ignore")
    records = {one.name: one for one in fm.metalearning.KnowledgeBase.load().records}
    sets = {
        "classification": [
            e for e in corpus.entries(Path(folder), "corpus") if e.half == options.half
        ],
        "regression": corpus.entries(Path(folder), "regression"),
    }
    for task in options.task or sets:
        results = []
        for entry in sets[task][:: options.step]:
            if (record := records[entry.path.name]).measures["n_attributes"] > options.max_columns:
                continue
            with fm.config_context(threads=1):
                how = record.family, Cache(options.cache), options.version
                results.append(last := measure(entry, *how, in_full=not options.picks_only))
            print(entry.name, *(np.round(last[way], 2) for way in WAYS if way in last), flush=True)
        print(*table(task, results), sep="\n", flush=True)


if __name__ == "__main__":
    main()
