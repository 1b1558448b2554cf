"""Knowledge bases with a planted truth."""

import numpy as np

from fastmeta.metalearning import KnowledgeBase
from fastmeta.metalearning.descriptors import MEASURES
from fastmeta.metalearning.knowledge import Record
from fastmeta.metalearning.trial import Result


def record(name, accuracies, family=None, share=0.5, task="classification", **measures):
    """``accuracies`` has a number, or a pair for the two rounds, for each candidate but "all"."""
    results = {
        key: tuple(Result(a, 1.0 if key == "all" else share, 0.0) for a in np.broadcast_to(own, 2))
        for key, own in {"all": 0.5, **accuracies}.items()
    }
    measures = {**dict.fromkeys(MEASURES, 1.0), "n_attributes": 4.0, **measures}
    return Record(name, family or name, "", measures, results, {}, task)


def long_or_short(n_sets=12, meta_learner=None):
    """CFS wins on tables of under 100 rows, and the consistency search on longer ones."""
    records = []
    for k in range(n_sets):
        cfs, consistency = (0.6, 0.9) if k % 2 else (0.9, 0.7)
        results = {"cfs": cfs, "consistency": consistency}
        records.append(record(f"set {k}", results, n_examples=(500 if k % 2 else 50) + k))
    return KnowledgeBase(tuple(records), meta_learner=meta_learner)


def rare_classes(n_rows=3000, seed=0):
    """Three classes of about 1%, each told by one of the columns 2, 7 and 11 alone."""
    X = np.random.default_rng(seed).normal(size=(n_rows, 16))
    return X, np.select([X[:, k] > 2.3 for k in (2, 7, 11)], [1, 2, 3])


def table(n_rows, n_columns=4, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return X, (X[:, 1] > 0).astype(int)
