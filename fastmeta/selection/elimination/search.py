"""The curve of score against size on a sample, and on larger samples until the choice settles."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from time import monotonic
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Backend, host
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance
from fastmeta.ops.boosting.booster import Indices
from fastmeta.ops.boosting.scoring import Scoring
from fastmeta.progress import Report
from fastmeta.selection.clock import Clock
from fastmeta.selection.elimination.choice import Choice, Curve
from fastmeta.selection.elimination.folds import Splitter
from fastmeta.selection.elimination.judges import Blend, OwnEstimator, Scores
from fastmeta.selection.elimination.ranking import count_relevant, eliminate, path_sizes
from fastmeta.selection.elimination.sample import Population, Sample

FIRST_ROWS = 8000
GROWTH = 4
NEARLY_PERFECT = 0.97
# What a sample can miss falls as its rows grow. If the last growth gained at most this much skill,
# the next would gain a quarter of it.
SETTLED = 0.01
SIZES_AT_ONCE = 4
BYTES_PER_PREDICTION = 100  # Of a row and class, by all variants of both learners.


class Round(NamedTuple):
    """What one sample has shown. Columns count among the candidates."""

    curve: Curve
    order: Indices
    """By all the sample's rows, the best first."""
    fold_orders: list[Indices]
    size: int
    is_cautious: bool
    leak: int | None
    """A column that predicts the target almost perfectly by itself."""
    beats_constant: bool
    n_rows: int
    is_settled: bool
    """Whether the last round's choice would have done nearly as well."""
    is_sample: bool = False

    @property
    def columns(self) -> Indices:
        return self.order[: self.size]


@dataclass
class Elimination:
    backend: Backend
    splitter: Splitter
    kept: NDArray[np.bool_]
    k: int | None
    tolerance: float | None
    scoring: Scoring | None
    estimator: OwnEstimator | None
    seed: int
    clock: Clock
    report: Report
    n_steps: int = 0

    def grow(self, population: Population, draw: Callable[[int], Sample]) -> Round:
        last = None
        for size in sample_sizes(population):
            start = monotonic()
            new = self.run(draw(size), last)._replace(is_sample=size < len(population.rows))
            if last is not None and self.clock.ran_out:
                return last  # It is whole, where the new one is not.
            if (last := new).is_settled or size == population.max_size:
                break
            if self.clock.is_out(GROWTH * (monotonic() - start)):
                break
        assert last is not None
        return last

    def run(self, sample: Sample, last: Round | None) -> Round:
        n_columns, n_kept, backend = len(self.kept), int(self.kept.sum()), self.backend
        n_useful = int(np.count_nonzero(self.kept | sample.varies))
        wanted = {*path_sizes(n_columns, last and last.size), n_kept, n_useful, self.k or 0}
        sizes = [size for size in sorted(wanted)[::-1] if max(n_kept, 1) <= size <= n_columns]
        folds = self.splitter.split(sample)
        blend = Blend(backend, sample, folds, self.scoring, self.seed, self.clock)
        total = self.n_steps + len(folds.pairs) + 1 + len(sizes)

        def rank(fold: int) -> tuple[Indices, Any]:
            if fold < 0:
                every, n_fits = np.arange(len(sample.rows)), 3 if len(sample.rows) < 1000 else 1
                how = self.kept, self.seed, self.clock, n_fits
                return eliminate(backend, sample, every, sizes, *how), None
            rows, seed = folds.pairs[fold][0], self.seed + 1 + fold
            order = eliminate(backend, sample, rows, sizes, self.kept, seed, self.clock)
            blend.prepare(fold)
            return order, blend.linear(fold, order, sizes)

        ranked = []
        wanted_folds = (k for k in range(-1, len(folds.pairs)) if k < 1 or not self.clock.is_out())
        for result in backend.map(rank, wanted_folds, 2 * blend.encoded.matrix.nbytes):
            ranked.append(result)
            self._advance(total)
        (order, _), *by_fold = ranked
        scores = {}
        for place, own in self._scores(blend, by_fold, sizes):
            scores[sizes[place]] = own
            self._advance(total)
        curve = Curve.of(scores, min(len(by_fold), len(folds.pairs) // folds.n_repeats))
        size, is_cautious = self._choose(curve, sample)
        if not self.k and n_useful in curve.sizes:
            size = min(size, n_useful)
        skill = partial(self._skill, blend, len(by_fold))
        best = order[n_kept : n_kept + 1]
        is_leak = len(best) and n_columns > 1 and skill(best) > NEARLY_PERFECT
        n_tested = sum(len(test) for _, test in folds.pairs[: len(by_fold)]) / folds.n_repeats
        # Few folds can agree by chance, and the best of many scores on noise is a few rows' worth.
        lead = min(curve.lead_over_constant(2), curve.lead_over_constant(0) - 8 / n_tested)
        is_settled = last is not None and (
            np.isin(order[:size], last.columns).all()
            or skill(last.columns) >= skill(order[:size]) - SETTLED
        )
        self.n_steps = total - 1
        self._advance(total)
        return Round(
            curve,
            order,
            [own for own, _ in by_fold],
            size,
            is_cautious,
            leak=int(best[0]) if is_leak else None,
            beats_constant=lead > 0,
            n_rows=len(sample.rows),
            is_settled=bool(is_settled),
        )

    def _choose(self, curve: Curve, sample: Sample) -> Choice:
        if self.k:
            return Choice(min(self.k, len(self.kept)))
        if self.tolerance is not None:
            return curve.within(self.tolerance)
        is_skill = self.estimator.gives_skill if self.estimator else self.scoring is None
        choose = partial(curve.choose, is_skill=is_skill, has_classes=sample.outcome.n_classes > 0)
        if (choice := choose(0)) == choose(len(self.kept)):
            return choice
        return choose(count_relevant(self.backend, sample, self.seed, self.clock))

    def _advance(self, total: int) -> None:
        self.n_steps += 1
        self.report(self.n_steps, total)

    def _scores(
        self, blend: Blend, by_fold: list[tuple[Indices, Any]], sizes: list[int]
    ) -> Iterator[tuple[int, Scores]]:
        """The sizes that must be known come first, and the rest from coarse to fine."""
        needed = {0, *(place for place, size in enumerate(sizes) if size == self.k)}
        places = sorted(range(len(sizes)), key=lambda k: (k not in needed, -(k & -k)))

        def predict(task: tuple[int, int]) -> tuple[Any, Any]:
            place, fold = task
            order, linear = by_fold[fold]
            return blend.predict(fold, order[: sizes[place]], linear[place])

        # A few sizes at a time keep many threads busy, and the caller's estimator runs between.
        n_tested = sum(len(test) for _, test in blend.pairs)
        size_bytes = BYTES_PER_PREDICTION * n_tested * max(blend.sample.outcome.n_classes, 1)
        at_once = max(allowance(host, SIZES_AT_ONCE * size_bytes, 1 / 4) // size_bytes, 1)
        task_bytes = 4 * size_bytes // len(blend.pairs)
        for batch in spans(len(places), 1 if self.estimator else at_once):
            if batch.start >= len(needed) and self.clock.is_out():
                return
            tasks = product(places[batch], range(len(by_fold)))
            results = iter(list(self.backend.map(predict, tasks, task_bytes)))
            for place in places[batch]:
                scores = blend.score(list(islice(results, len(by_fold))))
                if self.estimator:
                    subsets = [order[: sizes[place]] for order, _ in by_fold]
                    scores = scores._replace(chosen=self.estimator.score(blend, subsets))
                yield place, scores
            del results  # Before the next batch is made.

    def _skill(self, blend: Blend, n_folds: int, columns: Indices) -> float:
        def predict(fold: int) -> tuple[Any, Any]:
            return blend.predict(fold, columns, blend.linear(fold, columns, [len(columns)])[0])

        return float(blend.score(list(self.backend.map(predict, range(n_folds)))).skill.mean())


def sample_sizes(population: Population) -> list[int]:
    sizes = [FIRST_ROWS]
    while 2 * sizes[-1] < population.max_size:
        sizes.append(GROWTH * sizes[-1])
    return [*sizes[:-1], population.max_size]
