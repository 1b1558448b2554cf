"""The cross-validation that measures candidates, for the knowledge base and for a race alike."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.data.source import Schema
from fastmeta.engine.block import Block
from fastmeta.engine.dataset import Dataset, as_dataset, compute, schema_of
from fastmeta.engine.fold import Tally
from fastmeta.engine.scheduler import Summaries, tally_of
from fastmeta.metalearning.candidates import build
from fastmeta.progress import Report, silent
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import load_attributes, targets

MIN_ROWS = 10


@dataclass(frozen=True)
class Protocol:
    """A longer table is sampled to ``max_rows``. A short one is split anew, up to ``max_repeats``
    times, until ``min_tests`` rows have been tested.
    """

    max_rows: int = 2000
    folds: int = 5
    min_tests: int = 600
    max_repeats: int = 2

    def __post_init__(self) -> None:
        for name, least in ("max_rows", 2), ("folds", 2), ("min_tests", 1), ("max_repeats", 1):
            if (value := getattr(self, name)) < least:
                raise ValueError(f"its protocol needs {name} of at least {least}, and has {value}")

    def repeats(self, n_rows: int) -> int:
        return min(-(-self.min_tests // n_rows), self.max_repeats)


class Result(NamedTuple):
    accuracy: float
    share_kept: float
    seconds: float
    """The median processor time of one selection."""


def run_trial(
    dataset: Dataset,
    names: Sequence[str],
    protocol: Protocol,
    random: np.random.Generator,
    backend: str | None = None,
    report: Report = silent,
) -> dict[str, Result]:
    """All candidates see the same folds, and select on the training rows alone."""
    from fastmeta.metalearning.learners import FoldEvaluator

    if dataset.shape[0] < MIN_ROWS:
        raise ValueError(
            f"Trying selectors needs at least {MIN_ROWS} labelled rows, "
            f"but there are {dataset.shape[0]}."
        )
    seed = int(random.integers(2**31))
    values, labels = compute(
        dataset,
        lambda data: _sample(data, protocol.max_rows, seed),
        name="Sampling the rows",
        backend=backend,
        seconds_per_value=0,
    )
    is_qualitative = schema_of(dataset).roles.is_qualitative
    roles: dict[str, Any] = {"task": "classification", "categorical": is_qualitative}
    repeats, folds = protocol.repeats(len(labels)), list(_folds(labels, protocol, random))
    found: dict[str, list[tuple[float, float, float]]] = {name: [] for name in names}
    for done, is_test in enumerate(folds, 1):
        evaluator, seed = (
            FoldEvaluator(values, labels, is_qualitative, is_test),
            int(random.integers(2**31)),
        )
        source = as_dataset(values[~is_test], labels[~is_test], **roles)._source
        for name in names:
            training = Dataset(source)  # With no summaries yet, so that each pays for its own.
            selector = build(name, training.shape, random_state=seed, backend=backend)
            start = time.process_time()
            support = selector.fit(training).get_support()
            seconds = time.process_time() - start
            found[name].append((evaluator.hits(support), float(support.mean()), seconds))
        report(done, len(folds))

    def summarise(hits: Sequence[float], shares: Sequence[float], times: Sequence[float]) -> Result:
        accuracy = sum(hits) / (repeats * len(labels))
        return Result(accuracy, statistics.fmean(shares), statistics.median(times))

    return {name: summarise(*zip(*own, strict=True)) for name, own in found.items()}


def _shuffled_by_class(labels: NDArray[np.int32], random: np.random.Generator) -> NDArray[np.intp]:
    order = random.permutation(np.flatnonzero(labels >= 0))
    return np.take(order, np.argsort(labels[order], kind="stable"))


def _folds(
    labels: NDArray[np.int32], protocol: Protocol, random: np.random.Generator
) -> Iterator[NDArray[np.bool_]]:
    """Stratified, however small a class is: the rows of each are dealt out like cards."""
    for _ in range(protocol.repeats(len(labels))):
        dealt = np.argsort(_shuffled_by_class(labels, random)) % protocol.folds
        yield from (dealt == fold for fold in range(protocol.folds))


class _RowTally(Tally):
    def __init__(self, backend: Backend, schema: Schema, rows: Array) -> None:
        super().__init__(backend)
        self.is_qualitative, self.rows = schema.roles.is_qualitative, backend.to_host(rows)
        self.tiles: list[Floats] = []

    def end_block(self, block: Block) -> None:
        places = self.rows - block.first_row
        places = places[(places >= 0) & (places < block.rows.stop - block.rows.start)]
        if len(places):
            order = self.backend.xp.asarray(places.astype(np.int32))
            tile = load_attributes(block, self.is_qualitative, order)
            self.tiles.append(self.backend.to_host(tile))

    def merge(self, later: Self) -> None:
        self.tiles += later.tiles


def _sample(data: Summaries, size: int, seed: int) -> tuple[Floats, NDArray[np.int32]]:
    """A stratified sample of the labelled rows. A level is its code, or NaN if missing."""
    schema, labels = data.schema, data[targets].labels
    rows = _shuffled_by_class(labels, np.random.default_rng(seed))
    rows = np.sort(rows[np.linspace(0, len(rows) - 1, min(size, len(rows))).round().astype(int)])
    table = np.hstack(data.run(tally_of(_RowTally, schema, rows)).tiles)
    nominal = np.flatnonzero(schema.roles.is_qualitative)
    for line, levels in zip(nominal, schema.levels, strict=True):
        table[line, table[line] == len(levels)] = np.nan
    return table.T, labels[rows]
