"""The largest eigenvalues of a symmetric matrix, and their vectors. Vectors are rows here."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastmeta.backends import Array, Backend, host
from fastmeta.engine.memory import check_memory
from fastmeta.errors import warn
from fastmeta.progress import Report, silent
from fastmeta.summaries.moments import Floats

Operator = Callable[[Array], Array]
"""Takes vectors on the back end, and gives their products with the matrix."""

TOLERANCE = 1e-9
"""Of a residual, as a share of its eigenvalue, which is then right to about the square of it."""
MAX_STEPS = 300
MAX_ROWS_ON_GPU = 25_000  # Soon after, the size of cuSOLVER's workspace overflows 32 bits.
_ROUNDING = 1e-13
_MIN_KEPT = 128
_GUIDED_STEPS = 12  # A guide that has not arrived by then is misleading.


class Eigenpairs(NamedTuple):
    values: Floats
    """Descending."""
    vectors: Floats


class Guide(Protocol):
    """Knows the matrix roughly."""

    def start(self, random: Array) -> Array: ...

    def steer(self, residuals: Array, values: Floats, width: int) -> Array: ...


def worth_iterating(size: int, count: int) -> bool:
    """Whether a few dozen block products cost less than a full decomposition."""
    return size > 500 + 25 * count


def block_width(count: int) -> int:
    """Spare vectors widen the gap that the last wanted one converges by."""
    return -(-(count + 1 + count // 4) // 4) * 4


def workspace_bytes(size: int, width: int) -> int:
    return 8 * size * (2 * _capacity(size, width) + 8 * width)


def _capacity(size: int, width: int) -> int:
    return min(max(6 * width, _MIN_KEPT), size)


def all_eigenpairs(backend: Backend, matrix: Array, count: int | None = None) -> Eigenpairs:
    if backend.device is not None and len(matrix) > MAX_ROWS_ON_GPU:
        what = f"The eigenvectors of {len(matrix):,} rows, which are found on the host,"
        # The matrix, LAPACK's copy of it, twice that to work in, and the result.
        check_memory(host, what, 5 * matrix.nbytes, "Ask for fewer components.")
        values, vectors = np.linalg.eigh(backend.to_host(matrix))
    else:
        values, vectors = backend.xp.linalg.eigh(matrix)
    kept = vectors[:, len(values) - (count or len(values)) :]
    return Eigenpairs(backend.to_host(values)[::-1][:count], backend.to_host(kept).T[::-1].copy())


def leading_eigenpairs(
    backend: Backend,
    multiply: Operator,
    size: int,
    count: int,
    *,
    width: int | None = None,
    floor: float = -np.inf,
    rounding: float = 0.0,
    guide: Guide | None = None,
    report: Report = silent,
) -> Eigenpairs:
    """Block Lanczos with thick restarts. Eigenvalues under ``floor`` are left inexact.

    A block finds as many copies of a repeated eigenvalue as it has vectors, where a single vector
    would find one. The start is random but always the same. A guide makes it Davidson's method.
    If the matrix is A' A, ``rounding`` is the error of A's own products.
    """
    xp, width = backend.xp, min(width or block_width(count), size)
    basis, images = (xp.empty((_capacity(size, width), size)) for _ in range(2))
    projected, used = np.zeros((len(basis), len(basis))), 0
    block = xp.asarray(np.random.default_rng(0).standard_normal((width, size)))
    block = block if guide is None else guide.start(block)
    for step in range(MAX_STEPS):
        block = orthonormal(backend, block, basis[:used])[: len(basis) - used]
        if not len(block):
            break
        new, used = slice(used, used + len(block)), used + len(block)
        basis[new], images[new] = block, multiply(block)
        projected[new, :used] = backend.to_host(images[new] @ basis[:used].T)
        values, mixes = np.linalg.eigh(projected[:used, :used], UPLO="L")
        values, mixes = values[::-1], xp.asarray(mixes.T[::-1].copy())
        vectors = mixes[:width] @ basis[:used]
        block = mixes[:width] @ images[:used] - xp.asarray(values[:width, None].copy()) * vectors
        errors = np.sqrt(backend.to_host((block * block).sum(axis=1)))
        allowed = TOLERANCE * abs(values[:width]) + _ROUNDING * abs(values).max()
        allowed += rounding * (rounding + np.sqrt(abs(values).max()))
        # The first Ritz values are those of random vectors, and bound nothing.
        negligible = (values[:width] + 10 * errors < floor) & (used >= min(4 * width, size))
        if not (unsettled := (errors > allowed) & ~negligible)[:count].any():
            break
        report(_digits((errors / allowed)[:count][unsettled[:count]].max()), 10)
        block = block[xp.asarray(np.flatnonzero(errors > allowed))]
        if guide is not None and step < _GUIDED_STEPS:
            block = guide.steer(block, values[:width][errors > allowed], width)
        if used + len(block) > len(basis) and len(basis) < size:
            kept = len(basis) // 2
            basis[:kept], images[:kept] = mixes[:kept] @ basis[:used], mixes[:kept] @ images[:used]
            projected[:kept, :kept], used = np.diag(values[:kept]), kept
    else:
        warn(
            f"The eigenvectors had not settled after {MAX_STEPS} steps: eigenvalues lie very close "
            f"together. The largest residual is {errors[:count].max():.2g}.",
            ConvergenceWarning,
        )
    report(10, 10)
    return Eigenpairs(values[:count].copy(), backend.to_host(vectors[:count]))


def _digits(excess: float) -> int:
    """How far a residual has come, from 0 to 9."""
    return int(np.clip(10 - np.ceil(np.log10(excess)), 0, 9))


def orthonormal(backend: Backend, block: Array, basis: Array) -> Array:
    """Unit vectors that span the block's part outside the basis; fewer, if it lacks rank.

    Stathopoulos and Wu's SVQB: it needs only products, and twice is enough.
    """
    xp = backend.xp
    for _ in range(2):
        block = block / xp.maximum(xp.sqrt((block * block).sum(axis=1, keepdims=True)), 1e-300)
        if len(basis):
            block -= (block @ basis.T) @ basis
        squares, mixes = np.linalg.eigh(backend.to_host(block @ block.T))
        if not (kept := squares > 1e-12).any():
            return block[:0]
        block = xp.asarray((mixes[:, kept] / np.sqrt(squares[kept])).T[::-1].copy()) @ block
    return block


def signs_of(vectors: Floats) -> Floats:
    """What makes each vector's largest entry positive; of several equally large, the first."""
    sizes = abs(vectors)
    first = (sizes >= (1 - 1e-6) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    return np.where(vectors[np.arange(len(vectors)), first] < 0, -1.0, 1.0)
