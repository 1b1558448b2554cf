"""A mixed table from audit to explanation: under concurrent callers, in other processes, and in
little memory.
"""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import joblib
import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline

import fastmeta as fm
from fastmeta.preprocessing import Imputer, KNNImputer, OneHotEncoder, TargetEncoder

N_ROWS = 1500


@cache
def mixed():
    random = np.random.default_rng(0)
    y = random.integers(3, size=N_ROWS)
    columns = {f"x{k}": random.normal(y * k, 2) for k in range(3)}
    columns |= {f"of{k}": ((random.zipf(1.3, N_ROWS) + y) % k).astype(str) for k in (4, 300)}
    gaps = random.random((len(columns), N_ROWS)) < 0.1
    arrays = [pa.array(own, mask=mask) for own, mask in zip(columns.values(), gaps, strict=True)]
    return pa.table(arrays, names=[*columns]), y


def results(threads=2, **settings):
    X, y = mixed()
    rare = OneHotEncoder(max_categories=5, handle_unknown="infrequent_if_exist")
    model = GradientBoostingClassifier(n_estimators=2, random_state=0)
    with fm.config_context(threads=threads, **settings):
        pipeline = make_pipeline(Imputer(), rare, model).fit(X[:300], y[:300])
        explainer = fm.explain.TreeExplainer(pipeline, X[:3], output="prediction", by_source=True)
        return {
            "audit": [finding.figure for finding in fm.audit(X, y, reference=X[:300])],
            "associations": fm.ops.associations(X),
            "rare levels": pipeline[:-1].transform(X),
            "neighbours": make_pipeline(KNNImputer(), TargetEncoder()).fit_transform(X, y),
            "interactions": explainer.shap_interaction_values(X),
            "strength": explainer.mean_abs_interactions(X),
        }


@pytest.fixture(scope="module")
def serial():
    return results(1)


def assert_same_bits(found, expected):
    for name in expected:
        assert_array_equal(found[name], expected[name], name)


def test_eight_threads_at_once(serial):
    with ThreadPoolExecutor(8) as callers:
        for found in callers.map(results, [1, 2, 2, 2, 3, 3, 4, 8]):
            assert_same_bits(found, serial)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork(serial):
    results()
    with multiprocessing.get_context("fork").Pool(1) as children:
        assert_same_bits(children.apply_async(results).get(timeout=300), serial)


def test_in_a_joblib_worker(serial):
    (found,) = joblib.Parallel(2)([joblib.delayed(results)()])
    assert_same_bits(found, serial)


def test_a_small_budget_changes_only_the_rounding(serial):
    found = results(memory="2MB")
    for name, expected in serial.items():
        assert_allclose(found[name], expected, rtol=1e-9, atol=1e-12, err_msg=name)


def test_many_neighbours_are_found_in_short_tasks():
    """Ctrl-C has to wait for a task, and progress follows each."""
    X = np.random.default_rng(0).normal(size=(1000, 50))
    imputer = KNNImputer(1000, progress=lambda done, total: steps.append(done), backend="cpu")
    queries, steps = np.where(np.arange(50) == 0, np.nan, X[:8]), []
    imputer.fit(X)
    steps.clear()
    assert_allclose(imputer.transform(queries)[:, 0], X[:, 0].mean())
    assert len({*steps}) >= 4
