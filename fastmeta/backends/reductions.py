"""Reductions down the columns of a tall matrix, on either back end."""

from typing import Any, Literal

from fastmeta.backends.devices import device_of, namespace_of
from fastmeta.backends.protocol import Array

_PARTIAL_RESULTS = 2**15  # Enough to give each multiprocessor several blocks.


def reduce_columns(
    matrix: Array, operation: Literal["sum", "min", "max"] = "sum", **options: Any
) -> Array:
    """``matrix.sum(axis=0)``, or its kin, in a way that fills a GPU.

    CuPy shares out the results of a reduction and not its terms, so a hundred columns keep four
    blocks busy. Here the rows are first dealt into groups, each with partial results of its own.
    """
    reduce = getattr(namespace_of(matrix), operation)
    n_rows, n_columns = matrix.shape
    n_groups = _PARTIAL_RESULTS // max(n_columns, 1)
    if device_of(matrix) is None or not 1 < n_groups < n_rows // 2:
        return reduce(matrix, axis=0, **options)
    dealt = n_rows - n_rows % n_groups
    # Neighbouring threads take neighbouring results, so those must lie along the contiguous axis.
    if abs(matrix.strides[0]) < abs(matrix.strides[1]):
        groups = matrix[:dealt].T.reshape(n_columns, -1, n_groups)
        partial = reduce(groups, axis=1, **options).T
    else:
        partial = reduce(matrix[:dealt].reshape(-1, n_groups, n_columns), axis=0, **options)
    rest = matrix[dealt:].astype(partial.dtype, copy=False)
    return reduce(namespace_of(matrix).concatenate([partial, rest]), axis=0)
