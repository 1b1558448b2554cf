from collections.abc import Iterator

import numpy as np

from fastmeta.backends.protocol import Array, Backend
from fastmeta.backends.protocol.boosting import (
    BoostingKernels,
    Rule,
    Schedule,
    Training,
    cell_width,
)

UNIT = 2.0**16


def problem(
    n_classes: int, seed: int = 0, n_rows: int = 320, depth: int = 6
) -> tuple[Training, Schedule, Rule, Array]:
    """Two trees for two tasks, on the host. No classes means regression."""
    random, n_outputs = np.random.default_rng(seed), n_classes if n_classes > 2 else 1
    limits = np.array([64, 3, 20, 9, 9, 2])
    codes = random.integers(limits[:, None], size=(len(limits), n_rows)).astype(np.uint8)
    codes[4] = codes[3] = np.maximum(codes[3], 1)  # Equal gains, and no missing values.
    signal = codes[0] / 16 + 3 * (codes[2] == 0) + codes[3] % 3 + random.normal(size=n_rows)
    target = signal.round() % n_classes if n_classes else 2 * signal - 6
    weights = random.choice([0, 0.5, 1, 2], n_rows) * UNIT
    n_bins = ((limits + 7) // 8 * 8).astype(np.int32)
    training = Training(codes, n_bins, target.astype(np.float32), weights.astype(np.float32))
    columns = random.random((2, 2, depth, len(limits))).argsort()[..., :5].astype(np.int32)
    columns[:, 1, :, 2:] = -1
    runs = np.array([[[3, n_rows - 9], [0, 0]], [[n_rows // 2, n_rows - 9], [0, 21]]], np.int64)
    fields = np.stack(
        [
            random.integers(cell_width(n_outputs) - 1, size=(2, n_outputs)),
            random.choice([-1, 1] if n_outputs > 1 else [1], (2, n_outputs)),
        ],
        axis=2,
    )
    scores = random.normal(size=(2, n_outputs, n_rows)).astype(np.float32)
    rule = Rule(not n_classes, 0.3, UNIT, int(UNIT) // 2)
    return training, Schedule(columns, runs, fields.astype(np.int32)), rule, scores


def results(backend: Backend) -> Iterator[tuple[str, Array]]:
    upload = backend.xp.asarray
    for n_classes in 0, 2, 3, 9:
        training, schedule, rule, scores = problem(n_classes)
        scores = upload(scores)
        columns, gains = backend.kernels(BoostingKernels).add_trees(
            Training(*map(upload, training)), Schedule(*map(upload, schedule)), rule, scores
        )
        yield f"add_trees, {n_classes} classes, columns", columns
        yield f"add_trees, {n_classes} classes, gains", gains
        yield f"add_trees, {n_classes} classes, scores", scores.view(np.int32)  # The same bits.
