"""Tables whose columns differ so much in scale that the large axes' rounding hides the small.

``norms`` are the lengths of the centred columns.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmeta.backends import Array, Backend
from fastmeta.decomposition import eigen
from fastmeta.decomposition.eigen import Eigenpairs, Operator
from fastmeta.summaries.moments import Floats

GRADED = 1e-7  # Under this share of the largest, an eigenvalue has lost half its digits.
_EPSILON = float(np.finfo(float).eps)
_EXPLAINED = 1e-12  # Of a column's squares: what rounding leaves when the axes have it all.

Solver = Callable[[int, Array, float], Eigenpairs]
"""``solve(count, known, rounding)``: the leading axes of the table less its part along the known.

``rounding`` is the length of the error that taking those off leaves.
"""


def _spans(norms: Floats, ratio: float) -> bool:
    return bool(norms.any() and norms.max() > ratio * norms[norms > 0].min())


def is_graded(squares: Floats, norms: Floats) -> bool:
    """Whether some eigenvalues are inexact, and the columns' scales may be why."""
    return bool(squares[-1] <= GRADED * squares[0]) and _spans(norms, 100)


def without_noise(pairs: Eigenpairs, floor: float = 0.0) -> Eigenpairs:
    noise = _EPSILON * max(pairs.values[0], 0) * (16 + 4 * np.sqrt(pairs.vectors.shape[1]))
    return pairs._replace(values=np.where(pairs.values > max(noise, floor), pairs.values, 0.0))


def left_over(pairs: Eigenpairs, norms: Floats) -> float:
    """The squares outside these axes, by column: a large one's rounding would swamp the total."""
    rest = norms**2 - np.einsum("k,kj,kj->j", pairs.values, pairs.vectors, pairs.vectors)
    return max(float(rest[abs(rest) > _EXPLAINED * norms**2].sum()), 0.0)


def of_graded_matrix(backend: Backend, matrix: Floats, norms: Floats, count: int) -> Eigenpairs:
    """The SVD of a square root keeps the small axes' digits."""
    xp, unit = backend.xp, np.where(norms > 0, norms, 1.0)
    shape = without_noise(eigen.all_eigenpairs(backend, xp.asarray(matrix / unit / unit[:, None])))
    root = np.sqrt(shape.values)[:, None] * shape.vectors * norms
    order = np.argsort(-norms, kind="stable")
    _, lengths, turned = map(backend.to_host, xp.linalg.svd(xp.asarray(root[:, order])))
    squares = lengths**2 * (shape.values > 0)
    return Eigenpairs(squares[:count], turned[:count, np.argsort(order)])


def by_deflation(
    backend: Backend, solve: Solver, norms: Floats, offsets: Floats, count: int
) -> Eigenpairs:
    """Keeps the axes that came out exact, takes them off the table, and solves for the rest.

    ``offsets`` are the lengths that centring took from the columns.
    """
    known = Eigenpairs(np.empty(0), np.empty((0, len(norms))))
    pairs = without_noise(solve(count, backend.xp.asarray(known.vectors), 0.0))
    while pairs.values[0] and is_graded(pairs.values, norms):
        known = _joined(known, pairs, pairs.values > GRADED * pairs.values[0])
        if not left_over(known, norms):
            return _completed(backend, known, count)
        remains = np.sqrt(np.maximum(1 - (known.vectors**2).sum(axis=0), _EPSILON))
        rounding = 32 * _EPSILON * float((np.hypot(norms, offsets) * remains).max())
        pairs = solve(count - len(known.values), backend.xp.asarray(known.vectors), rounding)
        pairs = without_noise(pairs, floor=rounding**2)
    return _completed(backend, _joined(known, pairs, pairs.values > 0), count)


def _joined(known: Eigenpairs, more: Eigenpairs, chosen: Any) -> Eigenpairs:
    if not len(known.values) and chosen.all():
        return more
    return Eigenpairs(*(np.r_[old, new[chosen]] for old, new in zip(known, more, strict=True)))


def _completed(backend: Backend, pairs: Eigenpairs, count: int) -> Eigenpairs:
    """Past the rank, any axes that fit."""
    xp, (rank, size) = backend.xp, pairs.vectors.shape
    if rank == count:
        return pairs
    spare = xp.asarray(np.random.default_rng(0).standard_normal((count - rank, size)))
    spare = backend.to_host(eigen.orthonormal(backend, spare, xp.asarray(pairs.vectors)))
    return Eigenpairs(np.r_[pairs.values, np.zeros(len(spare))], np.r_[pairs.vectors, spare])


def outside(vectors: Array, axes: Array) -> Array:
    """Twice: once leaves rounding along the axes, which a large column would blow up."""
    for _ in range(2 if len(axes) else 0):
        vectors = vectors - (vectors @ axes.T) @ axes
    return vectors


def straightened(backend: Backend, axes: Array) -> Array:
    """Gram-Schmidt for axes that are nearly orthonormal. Unlike QR, it spares tiny loadings."""
    root = np.linalg.cholesky(backend.to_host(axes @ axes.T))
    return backend.xp.asarray(np.tril(np.linalg.inv(root))) @ axes


def by_lanczos(backend: Backend, multiply: Operator, norms: Floats) -> Solver:
    def solve(count: int, known: Array, rounding: float) -> Eigenpairs:
        def deflated(vectors: Array) -> Array:
            return outside(multiply(outside(vectors, known)), known)

        pairs = eigen.leading_eigenpairs(backend, deflated, len(norms), count, rounding=rounding)
        pairs = pairs._replace(vectors=outside(pairs.vectors, backend.to_host(known)))
        return sharpened(backend, deflated, pairs, norms, rounding)

    return solve


def sharpened(
    backend: Backend, multiply: Operator, pairs: Eigenpairs, norms: Floats, rounding: float = 0.0
) -> Eigenpairs:
    """One more product gives each loading of the large axes digits of its own, however small."""
    values, axes = pairs
    exact = values > max(GRADED * values[0], rounding**2 / GRADED)
    if _spans(norms, 1 / GRADED) and exact.any():
        better = multiply(backend.xp.asarray(axes[exact])) / backend.xp.asarray(values[exact, None])
        axes[exact] = backend.to_host(straightened(backend, better))
        axes[~exact] = outside(axes[~exact], axes[exact])
    return pairs
