"""Rank correlation, associations and the audit.

skrub measures every pair by Cramér's V of ten bins, so only pairs of columns with few levels have
the same answer.

The floor of Spearman's correlation is one sort of each column.
"""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastmeta as fm
from benchmarks.race import Peer
from benchmarks.tables import VARIANTS, gaussian, shape_of, tall, variant

spearman = partial(fm.ops.correlation, method="spearman")


def medium(quick):
    return gaussian(10_000 if quick else 100_000, 40)[0]


def test_spearman(race, quick):
    frame = variant(medium(quick), "data frame")
    check = partial(assert_allclose, atol=1e-9)
    peer = Peer("pandas", partial(frame.corr, "spearman"), check, bar=10, aim=30)
    race(f"Spearman, {shape_of(frame)}", partial(spearman, frame), peer)


@pytest.mark.parametrize("kind", [name for name in VARIANTS if name != "data frame"])
def test_spearman_of_a_harder_table(race, quick, kind):
    X = medium(quick)
    plain = Peer("the plain table", partial(spearman, X), bar=1 / (6 if "missing" in kind else 3))
    race(f"the same, {kind}", partial(spearman, variant(X, kind)), plain)


def test_associations(race, quick):
    skrub = pytest.importorskip("skrub")
    frame = variant(medium(quick), "data frame")
    n_levels = {name: 3 + k for k, name in enumerate(frame.columns[::2])}
    for name, size in n_levels.items():
        frame[name] = pd.qcut(frame[name], size, labels=[f"level {k}" for k in range(size)])

    def check(ours, theirs):
        plain = theirs.set_index(["left_column_name", "right_column_name"]).cramer_v
        for pair in combinations([name for name, size in n_levels.items() if size < 10], 2):
            (a, b), n = (n_levels[name] - 1 for name in pair), len(frame)
            phi2 = plain.get(pair, plain.get(pair[::-1])) ** 2 * a
            corrected = max(phi2 - a * b / (n - 1), 0) / (a - a * a / (n - 1))
            assert_allclose(ours[*frame.columns.get_indexer(pair)] ** 2, corrected, atol=1e-9)

    peer = Peer("skrub", partial(skrub.column_associations, frame), check, 30, 100, once=True)
    case = f"associations, {shape_of(frame)}, half of the columns qualitative"
    race(case, partial(fm.ops.associations, frame), peer)


def with_faults(X, y):
    X = X.copy()
    X[:, 1], X[:, 2], X[:, 3] = np.exp(X[:, 0]), np.arange(len(X)), X[:, 3] + 30 * y
    X[::50, 4], X[:, 5] = -999, X[:, 6].round()
    X[:, 6], X[:1000] = X[:, 5] * 3 % 13, X[1000:2000]
    return X


@pytest.mark.parametrize("kind", ["classes", "regression", "with faults", *VARIANTS])
def test_audit(race, quick, kind):
    if quick and kind not in ("classes", "with faults"):
        pytest.skip("only in the full run")
    X, y = tall(quick)
    if kind == "regression":
        y = y + X[:, 0]
    elif kind != "classes":
        X = with_faults(X, y) if kind == "with faults" else variant(X, kind)
    peer = Peer("characterize", partial(fm.characterize, X, y), bar=1 / 5)
    findings = race(f"audit, {shape_of(X)}, {kind}", partial(fm.audit, X, y), peer)
    planted = {"identifier", "placeholder", "copy", "duplicate_rows", "conflicting_labels", "leak"}
    assert set(findings.by_kind()) == (planted if kind == "with faults" else set())
