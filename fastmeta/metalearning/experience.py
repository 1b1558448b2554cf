"""The data sets of one task in a knowledge base, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastmeta.metalearning.candidates import ALL, CANDIDATES, known_share
from fastmeta.metalearning.choice import utility
from fastmeta.metalearning.knowledge import ROUNDS, KnowledgeBase
from fastmeta.summaries.moments import Floats

RIDGE = 0.01  # Of the regression that fills in for a candidate where it did not apply.


@dataclass(frozen=True)
class Experience:
    candidates: tuple[str, ...]
    """Those with results, whoever wrote them."""
    keys: tuple[str, ...]
    """Of the measures."""
    names: NDArray[np.str_]
    families: NDArray[np.str_]
    measures: Floats
    """(data sets, measures)."""
    accuracy: Floats
    """(data sets, candidates, rounds); NaN where a candidate did not apply."""
    share_kept: Floats

    @classmethod
    def of(cls, knowledge: KnowledgeBase, task: str = "classification") -> "Experience":
        records = [record for record in knowledge.records if record.task == task]
        if not records:
            raise ValueError(
                f"The knowledge base has no data sets for {task}. Add some with `fastmeta learn`, "
                "or use the shipped one."
            )
        tried = dict.fromkeys(name for record in records for name in record.results)
        candidates = tuple({name: None for name in CANDIDATES if name in tried} | tried)
        keys = tuple(dict.fromkeys(key for record in records for key in record.measures))
        absent = [(np.nan,) * 3] * ROUNDS
        results = np.array([[r.results.get(name, absent) for name in candidates] for r in records])
        return cls(
            candidates,
            keys,
            np.array([record.name for record in records]),
            np.array([record.family for record in records]),
            np.array([[record.measures.get(key, np.nan) for key in keys] for record in records]),
            results[..., 0],
            results[..., 1],
        )

    def only(self, chosen: NDArray[np.bool_]) -> "Experience":
        by_set = "names", "families", "measures", "accuracy", "share_kept"
        return replace(self, **{name: getattr(self, name)[chosen] for name in by_set})

    @cached_property
    def applied(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.accuracy[..., 0])

    @cached_property
    def accuracy_gains(self) -> Floats:
        """Over keeping all features, filled in where a candidate did not apply."""
        accuracy = self.accuracy.mean(axis=2)
        return _filled(accuracy - accuracy[:, [self.candidates.index(ALL)]])

    @cached_property
    def shares(self) -> Floats:
        return _filled(self.share_kept.mean(axis=2)).clip(0, 1)

    def gains(self, compactness: float) -> Floats:
        """In utility."""
        return np.asarray(utility(self.accuracy_gains, self.shares, compactness))

    def expect(self, weights: Floats, measures: Floats) -> tuple[Floats, Floats]:
        """The accuracy gains and shares kept on some tables, from their weights on these.

        Both are (tables, candidates), and NaN for a candidate that never applied here.
        """
        shares = (weights @ self.shares).clip(0, 1)
        for own, width in zip(shares, measures[:, self.keys.index("n_attributes")], strict=True):
            for place, name in enumerate(self.candidates):
                own[place] = known_share(name, int(width)) or max(own[place], 1 / width)
        return weights @ self.accuracy_gains, shares

    def ranks(self, measures: Floats) -> Floats:
        """Each measure as its place among these data sets', from 0 to 1.

        NaN is the middle, and so is any value of a measure in which these do not differ.
        """
        known, asked = self.measures[None], measures[:, None]
        places = np.sum(known < asked, axis=1) + np.sum(known == asked, axis=1) / 2
        defined = np.sum(~np.isnan(self.measures), axis=0)
        varies = np.fmin.reduce(self.measures) < np.fmax.reduce(self.measures)
        return np.where(np.isnan(measures) | ~varies, 0.5, places / np.maximum(defined, 1))

    def distances(self, measures: Floats) -> Floats:
        """(tables, data sets): the mean difference in ranks."""
        gaps = self.ranks(measures)[:, None] - self.ranks(self.measures)
        return np.asarray(abs(gaps).mean(axis=2))


def _filled(table: Floats) -> Floats:
    """Gaps are estimated from the complete columns.

    An average over only the sets where a candidate applied would not compare with the others'.
    """
    gaps, table = np.isnan(table), table.copy()
    complete = table[:, ~gaps.any(axis=0)]
    for column in np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0)):
        seen = ~gaps[:, column]
        inputs, outputs = complete - complete[seen].mean(axis=0), table[seen, column]
        normal = inputs[seen].T @ inputs[seen] + RIDGE * np.eye(inputs.shape[1])
        slopes = np.linalg.solve(normal, inputs[seen].T @ outputs)
        table[~seen, column] = outputs.mean() + inputs[~seen] @ slopes
    return table
