"""Fitting trees to subsets of the columns, on one split of the rows."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Backend
from fastmeta.backends.protocol.boosting import (
    MAX_RESIDUAL,
    ROW_MULTIPLE,
    BoostingKernels,
    Rule,
    Schedule,
    Training,
    cell_width,
)
from fastmeta.engine.block import spans
from fastmeta.ops.boosting.binning import BinnedTable
from fastmeta.ops.boosting.levels import order_levels
from fastmeta.ops.boosting.target import Outcome
from fastmeta.summaries.moments import Floats

Indices = NDArray[np.integer]

SECONDS_PER_ADDITION = 1.5e-9  # To a histogram, with its share of all the other work.
MAX_TREE_ROWS = 100_000  # More would leave the integer gradients too few digits.
MAX_ADDITIONS = 3e8  # In one call of the kernel, which Ctrl-C has to wait for.


@dataclass(frozen=True)
class Settings:
    n_trees: int = 100
    depth: int = 6
    rate: float = 0.1
    row_share: float = 0.5
    """Of the training rows, for each tree."""
    max_rows: int = MAX_TREE_ROWS
    column_share: float = 0.5
    """Of the subset, for each level of a tree."""
    min_width: int = 4
    max_width: int = 256
    """The least and the most columns that a level tries."""
    l2: float = 1.0
    min_rows: float = 4
    """In a leaf. For classes, that many rows' worth of doubt: a hessian of a tenth each."""
    n_stages: int = 1
    """How often the test rows' predictions are kept, at equal numbers of trees."""

    def height(self, n_rows: int) -> int:
        return min(math.ceil(self.row_share * n_rows), self.max_rows)

    def width(self, n_columns: int) -> int:
        wanted = max(math.ceil(self.column_share * n_columns), self.min_width)
        return min(wanted, self.max_width, n_columns)

    def additions(self, n_rows: int, n_columns: int, n_outputs: int) -> float:
        """Roughly, for one tree."""
        per_row = (
            self.depth * self.width(n_columns) * math.sqrt(cell_width(n_outputs)) + 10 * n_outputs
        )
        return (self.height(n_rows) + 300) * per_row + 2 * n_rows * n_outputs


class Fitted(NamedTuple):
    predictions: Floats
    """(subsets, stages, test rows, outputs): a probability for each class, or the response."""
    gains: list[Floats]
    """For each subset, the gain of each of its columns."""


class Booster:
    """The table with its training rows first, in a random order, and its levels ordered by them."""

    def __init__(
        self,
        backend: Backend,
        table: BinnedTable,
        outcome: Outcome,
        train: Indices,
        test: Indices,
        seed: int,
        shadows: Indices | None = None,
    ) -> None:
        """After the table's columns come ``shadows``: those columns with their rows shuffled."""
        random = np.random.default_rng(seed)
        train = random.permutation(train)
        self.backend, self.seed, self.n_classes = backend, seed, outcome.n_classes
        self.n_train, self.test = len(train), slice(len(train), len(train) + len(test))
        trained, rows = outcome.take(train), np.concatenate([train, test])
        parts = [(table, rows)]
        if shadows is not None:
            parts.append((table.take(shadows), np.concatenate([random.permutation(train), test])))
        n_padded = -(-len(rows) // ROW_MULTIPLE) * ROW_MULTIPLE
        codes, first = np.zeros((sum(len(part.codes) for part, _ in parts), n_padded), np.uint8), 0
        for part, order in parts:
            own = codes[first : (first := first + len(part.codes)), : len(rows)]
            own[:] = part.codes.take(order, axis=1)
            for line, levels in zip(np.flatnonzero(part.is_qualitative), part.levels, strict=True):
                own[line] = order_levels(levels[order], trained, table.n_bins)

        target, weights = np.zeros((2, n_padded), np.float32)
        weights[: len(train)] = trained.shares
        if outcome.n_classes:
            target[: len(train)], logs = trained.values, np.log(trained.priors())
            self.start = logs if outcome.n_classes > 2 else logs[1:] - logs[0]
        else:
            self.mean, self.deviation = trained.frame()
            target[: len(train)] = trained.contrasts()[:, 0]
            self.start = np.zeros(1)
        # No sum of a tree's gradients can then leave an int32.
        heaviest = min(len(train), MAX_TREE_ROWS * float(weights.max()))
        largest = {0: MAX_RESIDUAL, 2: 1}.get(outcome.n_classes, 2)
        self.unit = 2**30 / (largest * heaviest)
        self.varies = np.ptp(codes[:, : len(train)], axis=1) > 0
        n_bins = (codes.max(axis=1).astype(np.int32) // 8 + 1) * 8
        arrays = codes, n_bins, target, weights * np.float32(self.unit)
        self.training = Training(*map(backend.xp.asarray, arrays))

    def task_bytes(self) -> int:
        """What fitting one subset takes: scores, gradients, cells and predictions."""
        return len(self.training.target) * (40 * len(self.start) + 40)

    def fit(
        self,
        subsets: Sequence[Indices],
        settings: Settings,
        stop: threading.Event | None = None,
    ) -> Fitted:
        """A subset's result does not depend on the others. Setting ``stop`` abandons the work."""
        backend, xp, n_outputs = self.backend, self.backend.xp, len(self.start)
        schedule = self._schedule(subsets, settings)
        hessian = settings.min_rows * (0.1 if self.n_classes else 1) * self.unit
        l2 = float(np.float32(settings.l2 * self.unit))
        rule = Rule(not self.n_classes, settings.rate, l2, min(max(int(hessian), 1), 2**30))
        scores = xp.empty((len(subsets), n_outputs, len(self.training.target)), np.float32)
        scores[:] = xp.asarray(self.start.astype(np.float32)[:, None])
        per_tree = sum(settings.additions(self.n_train, len(own), n_outputs) for own in subsets)
        step = max(int(MAX_ADDITIONS * (1 if backend.threaded else 100) / per_tree), 1)
        stages, splits = [], []
        for stage in spans(settings.n_trees, -(-settings.n_trees // settings.n_stages)):
            for trees in spans(stage.stop, step, stage.start):
                if stop and stop.is_set():
                    raise InterruptedError  # Unheard: it frees the thread after Ctrl-C.
                part = Schedule(*(array[trees] for array in schedule))
                splits.append(
                    backend.kernels(BoostingKernels).add_trees(self.training, part, rule, scores)
                )
            stages.append(scores[:, :, self.test].copy())
        raw = backend.to_host(xp.stack(stages, axis=1)).astype(np.float64)
        columns, gains = (backend.to_host(xp.concatenate(own)) for own in zip(*splits, strict=True))
        n_slots = len(self.training.codes) + 1
        totals = [
            np.bincount(columns[:, task].ravel() + 1, gains[:, task].ravel(), n_slots)[own + 1]
            for task, own in enumerate(subsets)
        ]
        return Fitted(self._linked(raw).swapaxes(2, 3), [own / self.unit for own in totals])

    def _linked(self, raw: Floats) -> Floats:
        if not self.n_classes:
            return raw * self.deviation + self.mean
        raw = np.concatenate([-raw, raw], axis=2) / 2 if self.n_classes == 2 else raw
        odds = np.exp(raw - raw.max(axis=2, keepdims=True))
        return np.asarray(odds / odds.sum(axis=2, keepdims=True))

    def _schedule(self, subsets: Sequence[Indices], settings: Settings) -> Schedule:
        # A constant would use up a level's tries, and so change a score that it has no part in.
        subsets = [own[self.varies[own]] if self.varies[own].any() else own for own in subsets]
        width = settings.width(max(map(len, subsets)))
        columns = np.full((settings.n_trees, len(subsets), settings.depth, width), -1, np.int32)
        for task, own in enumerate(subsets):
            places = _draw_places(len(own), settings)
            columns[:, task, :, : places.shape[2]] = np.roll(own, self.seed).take(places)
        rest = _draw_rows_and_fields(self.n_train, len(self.start), settings, self.seed)
        return Schedule(*map(self.backend.xp.asarray, (columns, *rest)))


@lru_cache(maxsize=64)
def _draw_places(n_columns: int, settings: Settings) -> Any:
    """(trees, depth, width). Dealt from shuffled packs, so that all columns get equal chances."""
    shape = settings.n_trees, settings.depth, settings.width(n_columns)
    n_packs = -(-math.prod(shape) // n_columns)
    packs = np.broadcast_to(np.arange(n_columns, dtype=np.int32), (n_packs, n_columns))
    dealt = np.random.default_rng(n_columns).permuted(packs, axis=1)
    return dealt.ravel()[: math.prod(shape)].reshape(shape)


@lru_cache(maxsize=32)
def _draw_rows_and_fields(
    n_rows: int, n_outputs: int, settings: Settings, seed: int
) -> tuple[Any, Any]:
    """The rows are shuffled already, so a sample of them is a window, which may wrap round."""
    random, n_trees = np.random.default_rng([seed, 1]), settings.n_trees
    size = settings.height(n_rows)
    # Steps of the golden ratio cover the rows evenly after any number of trees.
    starts = ((random.random() + np.arange(n_trees) * (5**0.5 - 1) / 2) % 1 * n_rows).astype(int)
    runs = np.zeros((n_trees, 2, 2), np.int64)
    runs[:, 0, 0], runs[:, 0, 1] = starts, np.minimum(starts + size, n_rows)
    runs[:, 1, 1] = np.maximum(starts + size - n_rows, 0)
    fields = np.ones((n_trees, n_outputs, 2), np.int32)
    fields[..., 0] = np.arange(n_outputs) % (n_fields := cell_width(n_outputs) - 1)
    if n_outputs > n_fields:
        fields[..., 0] = random.permuted(fields[..., 0], axis=1)
        fields[..., 1] = random.choice([-1, 1], (n_trees, n_outputs))
    return runs, fields
