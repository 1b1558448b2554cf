"""SHAP values in the container that the plots of the shap package take."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array
from fastmeta.backends.devices import to_host
from fastmeta.data.column import Column, floats_of
from fastmeta.data.frames import Frame, MatrixFrame, as_frame
from fastmeta.data.interchange import collected, loaded
from fastmeta.data.lazy import is_dask
from fastmeta.explain.forest import Inputs
from fastmeta.explain.pipeline import transformed
from fastmeta.explain.table import model_columns

Cells = tuple[NDArray[Any] | None, Sequence[Any] | None]
"""What the plots colour by and print, and the names of its columns."""


def explanation(
    X: Any,
    shap_values: Callable[[Any], Array],
    cells: Callable[[Any], Cells],
    expected: Any,
    output_names: Sequence[Any] | None,
) -> Any:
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
    data, names = cells(loaded(X))
    return shap.Explanation(
        values,
        base_values=np.full((len(values), *np.shape(expected)), expected),
        data=data,
        feature_names=[str(name) for name in names or (f"x{at}" for at in range(values.shape[1]))],
        output_names=output_names,
    )


def model_cells(steps: Sequence[Any], inputs: Inputs, names: list[str] | None, X: Any) -> Cells:
    """Of the columns that the model sees."""
    frame = model_columns(transformed(steps, X) if steps else X, inputs).frame
    return _cells(frame), frame.names or names


def source_cells(n_features: int, names: list[str] | None, X: Any) -> Cells:
    """Of a Pipeline's features. X may have the target too, and lack what a selector drops."""
    frame = as_frame(X)
    if not (names and frame.names):
        is_whole = frame.n_columns == n_features
        return (_cells(frame), frame.names or names) if is_whole else (None, names)
    places = {str(name): at for at, name in enumerate(frame.names)}
    absent = np.full(frame.n_rows, np.nan)
    columns = [_column_cells(frame.column(places[k])) if k in places else absent for k in names]
    return np.column_stack(columns), names


def _cells(frame: Frame) -> NDArray[Any]:
    if isinstance(frame, MatrixFrame):
        return np.asarray(frame.matrix.toarray() if frame.sparse else to_host(frame.matrix))
    return np.column_stack([_column_cells(frame.column(at)) for at in range(frame.n_columns)])


def _column_cells(column: Column) -> NDArray[Any]:
    if not column.qualitative:
        return np.asarray(floats_of(column))
    coded = column.codes()
    cells: NDArray[Any] = np.array([*coded.levels, np.nan], object)[coded.codes]
    return cells
