"""The Gram matrix of a kernel function."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastmeta.backends import Array, Backend, dispatch, host
from fastmeta.backends.protocol.gram import GramKernels
from fastmeta.engine.block import spans
from fastmeta.engine.dataset import Dataset, schema_of
from fastmeta.engine.memory import allowance
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import check_budget
from fastmeta.ops.kernel_functions import TOO_LARGE, KernelOptions
from fastmeta.progress import Progress, Report, reporter
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.numeric import as_numbers, home_of
from fastmeta.summaries.rows.reader import RowReader, affine_map

MAX_TILE_SIDE = 2**14
_IN_SLICES = "Compute it in slices with gram(X[a:b], X)."


def gram(
    X: Any,
    Y: Any = None,
    *,
    kernel: str | Callable[[Any, Any], float] = "gaussian",
    sigma: float | None = None,
    gamma: float | None = None,
    nu: float = 1.5,
    degree: int = 3,
    scale: float = 1.0,
    offset: float = 0.0,
    backend: str | None = None,
    progress: Progress = None,
) -> Array:
    """The kernel function of each row of ``X`` with each row of ``Y``, which is ``X`` by default.

    Parameters
    ----------
    X, Y : array, data frame, sparse matrix, path or Dataset
        Finite numbers. With a callable kernel, sequences of any objects.
    kernel : str or callable(a, b)
        With d the Euclidean distance over ``sigma``: "gaussian" or "rbf", exp(-d^2 / 2);
        "exponential", exp(-d); "matern". With p the dot product: "linear", p; "polynomial",
        (scale p + offset)^degree; "tanh", tanh(scale p + offset). "hellinger" is the sum of
        sqrt(x y), and "precomputed" gives a copy of ``X``.
    sigma : float, optional
        By default the median distance among at most 2,000 evenly spaced rows of ``Y``.
    gamma : float, optional
        The Gaussian kernel's width as scikit-learn gives it: 1 / (2 sigma^2).
    nu : 0.5, 1.5 or 2.5
        The smoothness of the Matern kernel.

    Examples
    --------
    >>> import fastmeta as fm
    >>> fm.ops.gram([[0, 0], [3, 4]], kernel="exponential", sigma=5).round(4)
    array([[1.    , 0.3679],
           [0.3679, 1.    ]])
    """
    options = KernelOptions(kernel, sigma, gamma, nu, degree, scale, offset)
    if callable(kernel):
        with reporter(progress, "gram") as report:
            return gram_of_objects(
                kernel, objects_of(X), None if Y is None else objects_of(Y), report
            )
    left = as_numbers(X, "gram")
    right = left if Y is None or Y is X else as_numbers(Y, "gram")
    if kernel != "precomputed":
        _check_alike(left, right)
    home = home_of(right) if home_of(left) is None else home_of(left)

    def job(chosen: Backend) -> Array:
        with reporter(progress, "gram") as report:
            rows = RowReader(Summaries(left._source, chosen, {}, report), "gram")
            if kernel == "precomputed":
                same = chosen.xp.asarray(affine_map(rows.n_columns))
                return rows.fill(
                    rows.empty(rows.n_columns, home), lambda r: rows.read(r, same), home
                )
            others = (
                rows if right is left else RowReader(Summaries(right._source, chosen, {}), "gram")
            )
            return _gram(rows, others, options, home)

    n_entries = left.shape[0] * right.shape[0]
    work = n_entries * seconds_per_entry(left.shape[1])
    itemsize = 4 if schema_of(left).float32 and schema_of(right).float32 else 8
    return dispatch(
        job,
        name="gram",
        backend=backend,
        work=work,
        device=home,
        upload=itemsize * (left.shape[0] + right.shape[0]) * left.shape[1],
        download=itemsize * n_entries,
        adaptive=True,
    )


def seconds_per_entry(n_columns: int) -> float:
    return 2e-9 + 4e-11 * n_columns


def tile_side(backend: Backend) -> int:
    values = allowance(backend, 4 * backend.tile_values, 1 / 16) // 8
    return min(math.isqrt(values) // 32 * 32, MAX_TILE_SIDE)


def _gram(rows: RowReader, others: RowReader, options: KernelOptions, home: int | None) -> Array:
    backend, dtype = rows.backend, np.promote_types(rows.dtype, others.dtype)
    shape = rows.n_rows, others.n_rows
    _check_fits(
        shape, dtype.itemsize, host.memory_budget() if home is None else backend.memory_budget()
    )
    kernel = options.fit(others)
    right = kernel.points_of(others, "Give Y in slices, with a fixed sigma.", dtype)
    out = (np if home is None else backend.xp).empty(shape, dtype)
    side, affine, symmetric = tile_side(backend), backend.xp.asarray(kernel.affine), rows is others

    def bands() -> Iterator[tuple[slice, Array]]:
        if symmetric:
            yield from ((band, right[band]) for band in spans(len(right), side))
            return
        for block in rows.blocks(max(side, side**2 // max(len(right), rows.n_columns))):
            mapped = rows.read(block, affine, backend.xp.empty((block.size, rows.n_columns), dtype))
            yield block.span, kernel.points(backend, mapped)

    def fill(task: tuple[slice, Array, slice]) -> int:
        band, left, columns = task
        mirrored = symmetric and band != columns
        if home == backend.device:
            tile, mirror = out[band, columns], out[columns, band] if mirrored else None
            backend.kernels(GramKernels).fill(left, right[columns], kernel.formula, tile, mirror)
        else:
            tile = kernel.between(backend, left, right[columns])
            out[band, columns] = backend.to_host(tile)
            if mirrored:
                out[columns, band] = backend.to_host(backend.xp.ascontiguousarray(tile.T))
        if kernel.sigma is None and not backend.xp.isfinite(tile).all():
            raise ValueError(TOO_LARGE)
        return int(len(left) * (columns.stop - columns.start) * (1 + mirrored))

    tasks = (
        (band, left, columns)
        for band, left in bands()
        for columns in spans(len(right), side, band.start if symmetric else 0)
    )
    done = 0
    for n_entries in backend.map(fill, tasks):
        rows.data.report(done := done + n_entries, out.size)
    return out


def _check_alike(left: Dataset, right: Dataset) -> None:
    if left.shape[1] != right.shape[1]:
        raise ValueError(f"X has {left.shape[1]:,} columns, but Y has {right.shape[1]:,}.")
    if schema_of(left).input_names and schema_of(right).input_names:
        for ours, theirs in zip(left.feature_names, right.feature_names, strict=True):
            if ours != theirs:
                raise ValueError(
                    f"X has the column {ours!r} where Y has {theirs!r}. "
                    "Give both the same columns, in the same order."
                )


def _check_fits(shape: tuple[int, int], itemsize: int, budget: int) -> None:
    what = f"The Gram matrix of {shape[0]:,} by {shape[1]:,} rows"
    check_budget(what, itemsize * shape[0] * shape[1], budget, _IN_SLICES)


def objects_of(X: Any) -> list[Any]:
    """What a callable kernel is given: the rows of a table, or the items of any other sequence."""
    if isinstance(X, str | bytes) or (not hasattr(X, "__iter__") and not hasattr(X, "__getitem__")):
        raise TypeError(f"A callable kernel needs a sequence of objects; got {type(X).__name__}.")
    if hasattr(X, "tocsr"):
        X = X.toarray()
    items = list(np.array(X) if hasattr(X, "columns") or isinstance(X, np.ndarray) else X)
    if not items:
        raise ValueError("X is empty: it has no rows.")
    return items


def gram_of_objects(
    function: Callable[[Any, Any], float], left: list[Any], right: list[Any] | None, report: Report
) -> Floats:
    """A kernel is symmetric, so without ``right`` each pair is asked for once."""
    others = left if right is None else right
    _check_fits((len(left), len(others)), 8, host.memory_budget())
    out = np.empty((len(left), len(others)))
    for row, item in enumerate(left):
        first = row if right is None else 0
        out[row, first:] = [float(function(item, other)) for other in others[first:]]
        for column in np.flatnonzero(~np.isfinite(out[row, first:]))[:1] + first:
            raise ValueError(f"The kernel gave {out[row, column]} for rows {row} and {column}.")
        if right is None:
            out[row:, row] = out[row, row:]
        report(row + 1, len(left))
    return out
