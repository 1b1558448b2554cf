"""A knowledge base: known data sets, their measures, and how each candidate did on them."""

import json
import os
from dataclasses import asdict, dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from fastmeta.metalearning.candidates import ALL, CANDIDATES
from fastmeta.metalearning.descriptors import MEASURES, SAMPLED
from fastmeta.metalearning.judge import CLASSIC
from fastmeta.metalearning.trial import Protocol, Result
from fastmeta.stored import FORMAT, Content, Migration, migrated, strict_float
from fastmeta.version import __version__

ROUNDS = 2  # So that a race can be decided by one round and judged by the other.
FIRST_PROTOCOL = {"scoring": "accuracy", "estimator": CLASSIC, "adjusted": False}
"""What format 1 had no need to say."""


def _name_the_protocol(content: Content) -> Content:
    return {**content, "protocol": {**content["protocol"], **FIRST_PROTOCOL}}


MIGRATIONS: list[Migration] = [_name_the_protocol]

rounded = partial(strict_float, digits=6)


class Record(NamedTuple):
    name: str
    family: str
    """Related data sets share one, and are left out together in an evaluation."""
    fingerprint: str
    """Of the file, its reading options and the roles of its columns."""
    measures: dict[str, float]
    results: dict[str, tuple[Result, ...]]
    """For each candidate that applies, a result for each round."""
    not_applicable: dict[str, str]
    task: str = "classification"


@dataclass(frozen=True, repr=False)
class KnowledgeBase:
    """What ``learn`` has measured. It holds none of the data.

    Examples
    --------
    >>> import fastmeta as fm
    >>> known = fm.metalearning.KnowledgeBase.load()
    >>> len(known.records), known.protocol.folds
    (136, 3)
    """

    records: tuple[Record, ...] = ()
    protocol: Protocol = field(default_factory=Protocol)
    random_state: int = 0
    meta_learner: str | None = None
    """The one that best predicts the records with classes; None until the build has finished."""
    credit: str = ""
    failed: dict[str, str] = field(default_factory=dict)
    regression_meta_learner: str | None = None

    def __repr__(self) -> str:
        return f"<fastmeta.KnowledgeBase: {len(self.records):,} data sets>"

    @staticmethod
    def load(path: "str | os.PathLike[str] | None" = None) -> "KnowledgeBase":
        """Read a file that ``fastmeta learn`` wrote; by default, the one that fastmeta ships."""
        if path is None:
            return _shipped()
        try:
            content = json.loads(Path(path).expanduser().read_bytes())
            if (newest := migrated(content, found := content["format"], MIGRATIONS)) is not None:
                return _parse(newest)
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            detail = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{path} is not a knowledge base ({detail}). `fastmeta learn` writes one."
            ) from None
        raise ValueError(
            f"{path} has the format {found!r}, but this fastmeta reads format "
            f"{FORMAT + len(MIGRATIONS)} at most. Upgrade fastmeta, or run `fastmeta learn` again."
        )

    def to_json(self) -> str:
        """Strict JSON, with a line for each data set. Format 1 is kept while it says it all."""
        protocol, datasets = asdict(self.protocol), list(map(_plain, self.records))
        head = {
            "format": FORMAT + len(MIGRATIONS),
            "version": __version__,
            "credit": self.credit,
            "protocol": protocol,
            "random_state": self.random_state,
            "meta_learner": self.meta_learner,
            "regression_meta_learner": self.regression_meta_learner,
            "failed": self.failed,
        }
        if protocol.items() >= FIRST_PROTOCOL.items() and all(map(_fits_format_1, self.records)):
            head["format"] = FORMAT
            head["protocol"] = {key: protocol[key] for key in protocol if key not in FIRST_PROTOCOL}
            del head["regression_meta_learner"]
            datasets = [{key: own[key] for key in own if key != "task"} for own in datasets]
        lines = ",\n".join(json.dumps(own, allow_nan=False) for own in datasets)
        return f'{json.dumps(head, indent=1)[:-2]},\n "datasets": [\n{lines}\n]}}\n'


def _fits_format_1(record: Record) -> bool:
    """Its readers would drop any other result or measure."""
    is_known = record.results.keys() <= {*CANDIDATES} - {"auto", "f_regression"}
    return is_known and record.task == "classification" and record.measures.keys() == {*MEASURES}


def as_knowledge(given: "KnowledgeBase | str | os.PathLike[str] | None") -> KnowledgeBase:
    if not isinstance(given, KnowledgeBase | str | os.PathLike | None):
        raise TypeError(f"knowledge must be a path or a KnowledgeBase, not {type(given).__name__}.")
    knowledge = given if isinstance(given, KnowledgeBase) else KnowledgeBase.load(given)
    if not knowledge.records:
        raise ValueError("The knowledge base holds no data sets. Add some with `fastmeta learn`.")
    return knowledge


@cache
def _shipped() -> KnowledgeBase:
    return KnowledgeBase.load(Path(__file__).with_name("knowledge.json"))


def _plain(record: Record) -> dict[str, Any]:
    results = {
        name: {key: [rounded(getattr(one, key)) for one in rounds] for key in Result._fields}
        for name, rounds in record.results.items()
    }
    measures = {name: rounded(value) for name, value in record.measures.items()}
    return {**record._asdict(), "measures": measures, "results": results}


def _parse(content: dict[str, Any]) -> KnowledgeBase:
    if int(content["random_state"]) < 0:
        raise ValueError("its random_state is negative")
    protocol: dict[str, Any] = {
        name: value if name in FIRST_PROTOCOL else int(value)
        for name, value in content["protocol"].items()
    }
    if not all(isinstance(protocol.get(name), str | None) for name in ("scoring", "estimator")):
        raise ValueError("its scoring and estimator must be names")
    return KnowledgeBase(
        tuple(map(_parse_record, content["datasets"])),
        Protocol(**protocol),
        int(content["random_state"]),
        content["meta_learner"],
        str(content["credit"]),
        dict(content["failed"]),
        content.get("regression_meta_learner"),
    )


def _parse_record(entry: dict[str, Any]) -> Record:
    title, family, fingerprint = (str(entry[key]) for key in ("name", "family", "fingerprint"))
    results = {}
    for name in dict.fromkeys([ALL, *entry["results"]]):
        columns = (map(float, entry["results"][name][key]) for key in Result._fields)
        results[name] = rounds = tuple(map(Result._make, zip(*columns, strict=True)))
        if len(rounds) != ROUNDS or not all(abs(a) <= 1 and 0 <= s <= 1 for a, s, _ in rounds):
            raise ValueError(
                f"{name} on {title} needs {ROUNDS} scores from -1 to 1, and shares from 0 to 1"
            )
    measures = {name: float(entry["measures"][name]) for name in (*MEASURES, *entry["measures"])}
    if (task := entry.get("task", "classification")) not in SAMPLED:
        raise ValueError(f"{title} has the unknown task {task!r}")
    excluded = dict(entry["not_applicable"])
    return Record(title, family, fingerprint, measures, results, excluded, task)
