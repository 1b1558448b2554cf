"""The gradients of boosting's losses, eight rows at a time. See ``protocol/boosting.py``."""

from typing import Any

from fastmeta.backends.cpu.jit import inlined
from fastmeta.backends.cpu.vectors import after, interleave, load, rounded, store, where
from fastmeta.backends.protocol.boosting import MAX_RESIDUAL, MIN_EXPONENT, SQUARINGS

LANES = 8


@inlined
def _exp(x: Any) -> Any:
    power = where(x > MIN_EXPONENT, x, MIN_EXPONENT) * 0.5**SQUARINGS + 1
    for _ in range(SQUARINGS):
        power = power * power
    return power


@inlined
def _store_log_loss(pairs: Any, row: int, is_own: Any, chance: Any, weight: Any) -> None:
    gradient = where(is_own, 1 - chance, 0 - chance) * weight
    store(pairs, 2 * row, interleave(rounded((1 - chance) * chance * weight), rounded(gradient)))


@inlined
def squared(scores: Any, row: int, target: Any, weight: Any, pairs: Any) -> None:
    """Like the others, it stores each row's hessian and gradient as a pair of integers."""
    residual = target - load(scores, row, LANES)
    residual = where(residual > MAX_RESIDUAL, MAX_RESIDUAL, residual)
    residual = where(residual > -MAX_RESIDUAL, residual, -MAX_RESIDUAL)
    store(pairs, 2 * row, interleave(rounded(weight), rounded(residual * weight)))


@inlined
def logistic(scores: Any, row: int, target: Any, weight: Any, pairs: Any) -> None:
    # The chance of the less likely class, so that swapping the classes only changes signs.
    score = load(scores, row, LANES)
    odds = _exp(where(score > 0, 0 - score, score))
    chance = odds / (odds + 1)
    missed = where(where(score > 0, 1 - target, target) > 0, 1 - chance, chance)
    gradient = where(target > 0, missed, 0 - missed) * weight
    store(pairs, 2 * row, interleave(rounded((1 - chance) * chance * weight), rounded(gradient)))


@inlined
def softmax(
    scores: Any, shape: tuple[int, int], row: int, target: Any, weight: Any, pairs: Any, odds: Any
) -> None:
    n_outputs, n_rows = shape
    top, total = load(scores, row, LANES), weight * 0
    for output in range(1, n_outputs):
        score = load(scores, output * n_rows + row, LANES)
        top = where(score > top, score, top)
    for output in range(n_outputs):
        store(odds, output * LANES, _exp(load(scores, output * n_rows + row, LANES) - top))
    for output in range(n_outputs):
        total = total + load(odds, output * LANES, LANES)
    for output in range(n_outputs):
        chance = load(odds, output * LANES, LANES) / total
        _store_log_loss(after(pairs, 2 * output * n_rows), row, target == output, chance, weight)
