"""A table with everything that partitions make hard, and the comparison of two profiles."""

import math
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

N_ROWS = 3000
EDGES = [0, 0, 700, 701, 701, 2200, 2990, N_ROWS, N_ROWS]  # Uneven, and three are empty.


def awkward_table():
    """Sorted by class; a class and a level first come in the last rows; some have no label."""
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2, 3], [1200, 1000, 794, 6])
    labels = np.array(["b", "c", "d", "a"])[classes]
    colours = np.where(np.arange(N_ROWS) > 2995, "violet", rng.choice(["red", "blue"], N_ROWS))
    return pa.table(
        {
            "shifted": rng.normal(size=N_ROWS) + classes,
            "colour": pa.array(colours, mask=rng.random(N_ROWS) < 0.1),
            "gappy": pa.array(rng.lognormal(size=N_ROWS), mask=rng.random(N_ROWS) < 0.05),
            "ties": rng.poisson(2, N_ROWS),
            "label": pa.array(labels, mask=np.arange(N_ROWS) % 100 == 0),
            "rising": np.arange(N_ROWS) ** 1.5 / 7 + 1e6,
            "flag": rng.random(N_ROWS) < 0.3,
        }
    )


def pieces_of(table, edges=EDGES):
    return [table[start:stop] for start, stop in pairwise(edges)]


def assert_same_profile(found, expected):
    assert dict(found) == pytest.approx(dict(expected), rel=1e-9, nan_ok=True)
    assert found.notes == expected.notes
    for name, values in expected.attributes.to_pydict().items():
        if pa.types.is_floating(expected.attributes[name].type):
            values = pytest.approx(
                [math.nan if v is None else v for v in values], 1e-9, nan_ok=True
            )
            assert found.attributes[name].to_numpy().tolist() == values, name
        else:
            assert found.attributes[name].to_pylist() == values


def as_dask_frame(table):
    import dask
    import dask.dataframe as dd

    frame = table.to_pandas()
    return dd.from_delayed([dask.delayed(piece) for piece in pieces_of(frame)], meta=frame[:0])
