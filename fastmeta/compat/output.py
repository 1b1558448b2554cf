"""From the measures' values to pymfe's names, values and times."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastmeta.compat.arguments import Arguments
from fastmeta.compat.extraction import Extracted
from fastmeta.compat.reductions import reduced
from fastmeta.errors import warn
from fastmeta.measures.aggregates import RELATIVE, average_rank
from fastmeta.measures.registry import CATALOGUE

_SPOILED = 'It has too few values, or an undefined one, which a summary such as "nanmean" skips.'


class Row(NamedTuple):
    value: Any
    seconds: float
    note: str


def rows_of(
    found: Mapping[str, Extracted], summary: Sequence[str], arguments: Arguments, timing: str
) -> dict[str, Row]:
    rows = {}
    for name, (value, note, seconds) in found.items():
        if not (CATALOGUE[name].vector and summary):
            rows[name] = Row(value, seconds, note)
            continue
        if timing.startswith("avg"):
            seconds /= max(len(value) if isinstance(value, np.ndarray) else value.count, 1)
        start = time.perf_counter()
        results = reduced(value, summary, arguments)
        seconds += timing.endswith("summ") * (time.perf_counter() - start) / len(summary)
        for suffix, result in results.items():
            is_first = suffix.partition(".")[2] in ("", "0")
            own = note or (_SPOILED if result != result else "")
            rows[f"{name}.{suffix}"] = Row(result, seconds * is_first, own)
    return rows


def with_ranks(rows: dict[str, Row], keep_scores: bool) -> dict[str, Row]:
    """Rank the landmarkers that were extracted, for each summary."""
    by_suffix: dict[str, list[str]] = {}
    for key in rows:
        name, _, suffix = key.partition(".")
        if suffix and CATALOGUE[name].group == "landmarking":
            by_suffix.setdefault(suffix, []).append(key)
    for keys in by_suffix.values():
        scores = np.array([rows[key].value for key in keys], np.float64)
        for place, key in enumerate(keys):
            row = rows[key] if keep_scores else rows.pop(key)
            rows[key + RELATIVE] = row._replace(value=float(average_rank(scores, place)))
    return rows


def warn_of(notes: Mapping[str, str]) -> None:
    subjects: dict[str, dict[str, None]] = {}
    for key, note in notes.items():
        if CATALOGUE[name := key.partition(".")[0]].group != "general":
            subjects.setdefault(note, {})[name] = None
    for note, names in subjects.items():
        warn(f"{', '.join(names)}: {note}", RuntimeWarning)


def is_frame_type(out_type: Any) -> bool:
    package = getattr(out_type, "__module__", "").partition(".")[0]
    name = getattr(out_type, "__name__", "")
    if out_type in (tuple, dict) or (package, name) == ("pandas", "DataFrame"):
        return out_type not in (tuple, dict)
    raise TypeError(f"out_type must be tuple, dict or pandas.DataFrame; got {out_type!r}.")


def packed(rows: Mapping[str, Row], out_type: Any, timed: bool, **more: Any) -> Any:
    names = sorted(rows)
    columns = {"mtf_names": names, "mtf_vals": [rows[name].value for name in names]}
    if timed:
        columns["mtf_time"] = [rows[name].seconds for name in names]
    if is_frame_type(out_type):
        index = ("values", "time") if timed else None
        return out_type([*columns.values()][1:], columns=names, index=index)
    return columns | more if out_type is dict else (*columns.values(), *more.values())
