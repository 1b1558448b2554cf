"""Ranking by elimination: drop the weakest columns, fit trees to the rest, and go on."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Backend
from fastmeta.engine.block import spans
from fastmeta.ops.boosting.booster import Booster, Indices, Settings
from fastmeta.selection.clock import Clock
from fastmeta.selection.elimination.sample import Sample
from fastmeta.summaries.moments import Floats

# Few columns at each level, so that near copies share the credit.
TREES = Settings(
    n_trees=30,
    depth=5,
    rate=0.08,
    row_share=0.6,
    column_share=0.25,
    min_width=8,
    max_width=128,
    max_rows=10_000,
)
MEMORY = 0.6  # The share of a column's worth that carries over to the next step.
ALONE = 0.3  # The weight of what a column tells by itself, while most columns are still there.
COLUMNS_PER_ROW = 4  # Among more, trees find only what one column at a time shows.


def path_sizes(n_columns: int, near: int | None = None) -> list[int]:
    """From all columns down to one. Steps are longer among hundreds, or far from ``near``."""
    sizes = [n_columns]
    while (size := sizes[-1]) > 1:
        if near is None:
            is_far = size > 40 and (3 * size < n_columns or size > 200)
        else:
            is_far = not near / 2 < size <= 3 * near
        sizes.append(min(size - 1, round(size * (0.55 if is_far else 0.8))))
    return sizes


def shadowed_gains(
    backend: Backend,
    sample: Sample,
    rows: Indices,
    columns: Indices,
    settings: Settings,
    seed: int,
    clock: Clock,
) -> Floats:
    """(2, columns): each one's share of the gain, and that of its shuffled twin.

    Raw gain favours columns with many values. The twin has as many, and tells nothing.
    """
    table, every = sample.table.take(columns), np.arange(2 * len(columns))
    shadows = every[: len(columns)]
    booster = Booster(backend, table, sample.outcome, rows, rows[:0], seed, shadows)
    (gains,) = booster.fit([every], settings, stop=clock.abandoned).gains
    return np.asarray(gains.reshape(2, -1) / (gains.sum() or 1))


def eliminate(
    backend: Backend,
    sample: Sample,
    rows: Indices,
    sizes: list[int],
    kept: NDArray[np.bool_],
    seed: int,
    clock: Clock,
    n_fits: int = 1,
) -> Indices:
    """All columns, the best first, by these rows alone. Those marked ``kept`` lead."""
    random, order = np.random.default_rng(seed), np.arange(len(kept))
    alone = _explained_alone(sample, rows)
    worth = np.where(kept, np.inf, np.where(alone < 0, -np.inf, 0))  # Constants come last.
    alone = np.maximum(alone, 0)
    settings = replace(TREES, n_trees=TREES.n_trees * n_fits, rate=TREES.rate / n_fits)
    for size in sizes:
        own = order[:size]
        weight = ALONE * min(size / sizes[0] + size / len(rows), 1)
        worth[own] = MEMORY * worth[own] + weight * alone[own] / (alone[own].sum() or 1)
        is_late = size < sizes[0] and clock.is_out()
        if 1 < size <= max(COLUMNS_PER_ROW * len(rows), 200) and not is_late:
            step_seed = int(random.integers(2**32))
            real, twin = shadowed_gains(backend, sample, rows, own, settings, step_seed, clock)
            worth[own] += real - twin
        order[:size] = own[np.argsort(-worth[own], kind="stable")]
    return order


def count_relevant(backend: Backend, sample: Sample, seed: int, clock: Clock) -> int:
    """How many columns gain more than the best of all the twins."""
    rows, columns = np.arange(len(sample.rows)), np.arange(len(sample.values))
    fits = (shadowed_gains(backend, sample, rows, columns, TREES, seed + k, clock) for k in (0, 1))
    real, twin = np.sum(list(fits), axis=0)
    return int(np.count_nonzero(real > twin.max()))


def _explained_alone(sample: Sample, rows: Indices) -> Floats:
    """The share of the target's variance that each column explains beyond chance; -1 if constant.

    Numbers count by a line and a parabola through their bins.
    """
    table, outcome, n_rows = sample.table, sample.outcome.take(rows), len(rows)
    shares = outcome.shares
    target = outcome.contrasts() * shares[:, None]
    target /= np.sqrt(np.sum(target**2)) or 1
    explained = np.zeros(len(table.codes))
    for band in spans(len(explained), max(2**17 // n_rows, 1)):
        line = _unit(table.codes[band].take(rows, axis=1).astype(np.float32))
        bend = _unit(line * line)
        bend = _unit(bend - line * np.sum(bend * line, axis=1, keepdims=True))
        straight, bent = (
            np.sum((basis @ target.astype(np.float32)) ** 2, axis=1) for basis in (line, bend)
        )
        beyond = straight + np.maximum(bent - 4 / n_rows, 0)
        explained[band] = np.where(line.any(axis=1), np.maximum(beyond - 1 / n_rows, 0), -1)
    for column, levels in zip(np.flatnonzero(table.is_qualitative), table.levels, strict=True):
        counts = np.bincount(own := levels[rows])
        between = sum(np.bincount(own, part) ** 2 for part in target.T) / np.maximum(counts, 1)
        freedom = int(np.count_nonzero(counts)) - 1
        chance = (freedom + np.sqrt(2 * max(freedom - 1, 0))) / n_rows
        explained[column] = max(np.sum(between) - chance, 0) if freedom else -1
    return explained


def _unit(lines: NDArray[np.float32]) -> NDArray[np.float32]:
    """Centred, and of length 1; or 0, where only rounding is left."""
    lines = lines - lines.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", lines, lines))[:, None]
    return np.asarray(lines / np.where(lengths > 1e-4, lengths, np.inf), np.float32)
