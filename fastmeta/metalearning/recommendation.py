"""The answer of ``recommend``."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from fastmeta.errors import unknown_name
from fastmeta.escaping import printable
from fastmeta.metalearning.candidates import ALL
from fastmeta.metalearning.choice import Preference
from fastmeta.metalearning.knowledge import rounded
from fastmeta.metalearning.reasons import Driver, Similar, figure
from fastmeta.stored import Content, Migration, Stored

FORMAT = 1


class Estimate(NamedTuple):
    """What a candidate should do, beside keeping all features."""

    gain: float
    """In utility."""
    accuracy_gain: float
    """In the score, whichever that is."""
    share_kept: float
    raced: bool
    """Whether these were measured on the table, and not predicted."""


def ranking_cells(advice: "Recommendation") -> list[tuple[str, ...]]:
    """The ranking as cells of text, under a header."""
    body = [
        (
            printable(name),
            f"{own.gain:+.3f}",
            f"{own.accuracy_gain:+.3f}",
            f"{figure(100 * own.share_kept)}%",
            "raced" if own.raced else "predicted",
        )
        for name, own in advice.estimates.items()
    ]
    return [("candidate", "gain", "score", "kept", "from"), *body]


def _add_safeguards(attributes: Content) -> Content:
    """Format 1 advised by accuracy, with none of them."""
    added = {"max_loss": None, "score": "accuracy", "fallback": False, "dropped": (), "refused": ()}
    return attributes | added


@dataclass(frozen=True, repr=False)
class Recommendation(Stored):
    """The candidates for one table, the best first. ``fastmeta.recommend`` makes one.

    Attributes
    ----------
    ranking : list of str
    expected_gain : float
        The leader's utility, less that of keeping all features.
    estimates : dict
        For each name: its ``gain``, ``accuracy_gain`` and ``share_kept``, and whether ``raced``.
    reasons : list of str
    similar : tuple
        The known data sets that weighed most: ``name``, ``weight`` and their ``best`` candidate.
    drivers : tuple
        The measures that drove the prediction: ``measure``, ``value``, ``percentile``, ``effect``.
    excluded : dict
        The candidates that are not ranked, each with the reason.
    unfamiliar : str or None
        What makes the table unlike the known ones.
    measures : dict
    compactness, max_loss
    score : str
        What ``accuracy_gain`` is a gain in.
    fallback : bool
        Whether the measures gave no evidence, so that the best single candidate was predicted.
    dropped, refused : tuple of str
        Those that left the race early, and those that did no better in it than a constant guess.
    """

    _migrations: ClassVar[Sequence[Migration]] = (_add_safeguards,)

    estimates: dict[str, Estimate]
    similar: tuple[Similar, ...]
    drivers: tuple[Driver, ...]
    excluded: dict[str, str]
    unfamiliar: str | None
    measures: dict[str, float]
    compactness: float
    _predicted: str
    _build: Callable[[str], Any] = field(compare=False)
    max_loss: float | None = None
    score: str = "accuracy"
    fallback: bool = False
    dropped: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()

    @property
    def ranking(self) -> list[str]:
        return list(self.estimates)

    @property
    def expected_gain(self) -> float:
        return self.estimates[self.ranking[0]].gain

    def selector(self, name: str | None = None) -> Any:
        """The leader, or the candidate of that name: set up as it was measured, and unfitted."""
        if name in self.excluded:
            raise ValueError(f"{name} is no candidate for this table: {self.excluded[name]}.")
        if name is not None and name not in self.estimates:
            raise unknown_name("candidate", name, self.estimates)
        return self._build(name or self.ranking[0])

    @property
    def reasons(self) -> list[str]:
        leader, own = next(iter(self.estimates.items()))
        if leader == ALL:
            lines = [f"No selector {'did' if own.raced else 'should do'} better than keeping all."]
        else:
            keeps, changes = ("kept", "changed") if own.raced else ("should keep", "change")
            lines = [
                f"{leader} {keeps} {figure(100 * own.share_kept)}% of the features, and {changes} "
                f"{self.score} by {100 * own.accuracy_gain:+.1f} points."
            ]
        if own.raced:
            n_raced = sum(estimate.raced for estimate in self.estimates.values())
            predicted = f"; {self._predicted} was predicted" if self._predicted else ""
            lines.append(f"It won a race of {n_raced} on this table{predicted}.")
        elif self.fallback:
            lines.append(
                "The measures give no evidence for any candidate, so the advice falls back on the "
                "best single candidate of those that are shown to lose little."
            )
        lines += self._safeguards()
        if alike := [f"{one.name} (best: {one.best})" for one in self.similar]:
            lines.append(f"The most similar known data sets are {', '.join(alike)}.")
        lines += [
            f"{one.measure} is {figure(one.value)} (percentile {one.percentile:.0f} of the known "
            f"data sets), which favours {self._predicted}."
            for one in (() if self.fallback else self.drivers)
        ]
        if self.unfamiliar:
            lines.append(f"The table is unlike the known data sets: {self.unfamiliar}.")
        return lines

    def _safeguards(self) -> list[str]:
        wish = Preference(self.compactness, math.inf if self.max_loss is None else self.max_loss)
        demoted = [
            name
            for name, own in self.estimates.items()
            if wish.is_harmful(own.accuracy_gain) and own.gain > self.expected_gain
        ]
        remarks = {
            f"Ranked lower for a loss of over max_loss, {wish.max_loss:g}": demoted,
            "No better than a constant guess": self.refused,
            "Dropped early from the race": self.dropped,
        }
        return [f"{what}: {', '.join(names)}." for what, names in remarks.items() if names]

    def __repr__(self) -> str:
        rows = ranking_cells(self)
        width = max(len(row[0]) for row in rows)
        table = [f"{name:<{width}}" + "".join(f"{c:>11}" for c in cells) for name, *cells in rows]
        # The names of known data sets come from a file, and must not act on a terminal.
        return "\n".join([*table, "", *map(printable, self.reasons)])

    def to_json(self) -> str:
        """Strict JSON, with a format number."""
        content = {
            "format": FORMAT,
            "ranking": self.ranking,
            "compactness": self.compactness,
            "estimates": {name: own._asdict() for name, own in self.estimates.items()},
            "reasons": self.reasons,
            "similar": [one._asdict() for one in self.similar],
            "drivers": [{**one._asdict(), "value": rounded(one.value)} for one in self.drivers],
            "excluded": self.excluded,
            "unfamiliar": self.unfamiliar,
            "measures": {name: rounded(value) for name, value in self.measures.items()},
            "max_loss": self.max_loss,
            "score": self.score,
            "fallback": self.fallback,
            "dropped": self.dropped,
            "refused": self.refused,
        }
        return json.dumps(content, indent=2, allow_nan=False)
