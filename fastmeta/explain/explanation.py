"""SHAP values in the container that the plots of the shap package take."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.devices import to_host
from fastmeta.data.column import Column
from fastmeta.data.frames import Frame, MatrixFrame
from fastmeta.data.interchange import collected, loaded
from fastmeta.data.lazy import is_dask
from fastmeta.data.values import as_floats
from fastmeta.explain.forest import Inputs
from fastmeta.explain.pipeline import transformed
from fastmeta.explain.table import model_columns


def explanation(
    X: Any,
    shap_values: Callable[[Any], Array],
    steps: Sequence[Any],
    inputs: Inputs,
    expected: Any,
    feature_names: Sequence[Any] | None,
    output_names: Sequence[Any] | None,
) -> Any:
    """``inputs`` describes the columns that get values: those of X after the ``steps``."""
    try:
        import shap
    except ImportError as error:
        raise ImportError(
            "Calling a TreeExplainer gives a shap.Explanation, and shap is not installed. "
            "Run: pip install shap. Or use shap_values(X), which does not need it."
        ) from error
    if isinstance(X, str | os.PathLike):
        from fastmeta.data.tables import open_table

        X = open_table(X, stream=True)
    X = X.compute() if is_dask(X) else collected(X)
    values = to_host(shap_values(X))
    X = transformed(steps, loaded(X)) if steps else loaded(X)
    frame = model_columns(X, inputs).frame
    if frame.n_columns > inputs.n_features and frame.names and feature_names:
        # A pipeline's first step may leave the target out.
        frame = model_columns(X, inputs, np.flatnonzero(np.isin(frame.names, feature_names))).frame
    names = frame.names or feature_names
    return shap.Explanation(
        values,
        base_values=np.full((len(values), *np.shape(expected)), expected),
        data=_cells(frame),
        feature_names=[str(name) for name in names or (f"x{at}" for at in range(frame.n_columns))],
        output_names=output_names,
    )


def _cells(frame: Frame) -> NDArray[Any]:
    """What the plots colour by and print. It is no larger than the values."""
    if isinstance(frame, MatrixFrame):
        return np.asarray(frame.matrix.toarray() if frame.sparse else to_host(frame.matrix))
    return np.column_stack([_column_cells(frame.column(at)) for at in range(frame.n_columns)])


def _column_cells(column: Column) -> NDArray[Any]:
    if not column.qualitative:
        return np.asarray(as_floats(column.numbers()[:]))
    coded = column.codes()
    cells: NDArray[Any] = np.array([*coded.levels, np.nan], object)[coded.codes]
    return cells
