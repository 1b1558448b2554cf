"""A text identifier given as the target by mistake.

It makes a class of each row, so it is refused as soon as the labels are counted. The floor is
that count, and the call is set beside a profile of the same table with two classes.
"""

from functools import partial

import numpy as np
import pyarrow as pa
import pytest

import fastmeta as fm
from benchmarks.race import Peer


@pytest.mark.parametrize("n_rows", [5000, 50_000])
def test_identifier_as_target(race, quick, n_rows):
    if quick and n_rows > 5000:
        pytest.skip("only in the full run")
    X = np.random.default_rng(0).standard_normal((n_rows, 10))
    identifiers = pa.array([f"id{row}" for row in range(n_rows)])

    def refused():
        with pytest.raises(ValueError, match="looks like an identifier"):
            fm.characterize(X, identifiers)

    usual = Peer("two classes", partial(fm.characterize, X, np.arange(n_rows) % 2), bar=1 / 10)
    race(f"An identifier as the target, {n_rows:,} x 10", refused, usual)
