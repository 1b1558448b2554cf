"""The generated tables that the benchmarks share."""

from functools import lru_cache

import numpy as np

VARIANTS = ("data frame", "Arrow table", "float32", "5% missing", "heavy tails and ties")


@lru_cache(maxsize=1)
def gaussian(n_rows: int, n_columns: int, n_classes: int = 5) -> tuple[np.ndarray, np.ndarray]:
    """Unit Gaussians whose means move a little with the class."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((n_rows, n_columns)), rng.integers(n_classes, size=n_rows)
    X += 0.1 * y[:, None]
    return X, y


def tall(quick: bool) -> tuple[np.ndarray, np.ndarray]:
    return gaussian(100_000 if quick else 1_000_000, 50)


def shape_of(X) -> str:
    return f"{X.shape[0]:,} x {X.shape[1]:,}"


def variant(X: np.ndarray, name: str):
    """A table of the same shape that is harder in one way."""
    rng = np.random.default_rng(1)
    if name == "data frame":
        import pandas as pd

        return pd.DataFrame(np.asfortranarray(X)).add_prefix("x")
    if name == "Arrow table":
        import pyarrow as pa

        return pa.table({f"x{k}": column.copy() for k, column in enumerate(X.T)})
    if name == "float32":
        return X.astype(np.float32)
    if name == "5% missing":
        return np.where(rng.random(X.shape, np.float32) < 0.05, np.nan, X)
    assert name == "heavy tails and ties"
    return np.round(rng.standard_t(1.5, X.shape), 1)
