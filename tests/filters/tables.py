"""Generated tables for the filters."""

import numpy as np


def mixed(seed, n_rows=60, n_columns=6, n_classes=3):
    """Columns of every kind as lists, with ties, gaps and copies; and labels that lean on them."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) ** 2 * n_classes // n_rows**2)
    columns = []
    for _ in range(n_columns):
        values = rng.normal(size=n_rows) + rng.normal() * y
        kinds = [
            values.tolist(),
            values.round().tolist(),
            [f"level {v}" for v in values.round().clip(-2, 2) + 0.0],
            columns[-1] if columns else [2.5] * n_rows,
        ]
        column = kinds[rng.choice(4, p=[0.3, 0.25, 0.3, 0.15])]
        gaps = rng.random(n_rows) < rng.choice([0, 0, 0.2])
        columns.append([None if gap else value for value, gap in zip(column, gaps, strict=True)])
    return columns, y.tolist()


def named(columns):
    return {f"c{k}": column for k, column in enumerate(columns)}


RELEVANT, COPY, PAIR = [2, 5], 8, [3, 9]


def planted(seed, n_rows=1500, n_columns=14):
    """Eight classes from three bits: two are features, and one is the XOR of a pair.

    One relevant feature has a copy with its sign turned. The rest is noise.
    """
    evenly = np.tile(np.linspace(-1, 1, n_rows)[:, None], n_columns)
    X = np.random.default_rng(seed).permuted(evenly, axis=0)
    X[:, COPY] = -X[:, RELEVANT[0]]
    first, second = (X[:, RELEVANT] > 0).T
    return X, first + 2 * second + 4 * (X[:, PAIR].prod(axis=1) > 0)


def continuous(seed, n_rows=60, n_columns=6):
    """``mixed`` with a target of numbers, some of them equal."""
    columns, y = mixed(seed, n_rows, n_columns)
    return columns, (y + np.random.default_rng(seed).normal(size=n_rows).round(1) + 0.01).tolist()


def with_random_codes(seed, n_rows=3000):
    """Two useful columns, a near copy of one, noise, and last a random one of 1,500 codes."""
    rng = np.random.default_rng(seed)
    a, b, noise, jitter, error = rng.normal(size=(5, n_rows))
    codes = [f"c{code}" for code in rng.integers(1500, size=n_rows)]
    table = {"a": a, "b": b, "near a": a + jitter / 3, "noise": noise, "code": codes}
    return table, a + b + 2 * error > 1
