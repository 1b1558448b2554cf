"""What a user should know of an automatic selection, in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmeta.data.source import Schema
from fastmeta.errors import first_few
from fastmeta.escaping import printable
from fastmeta.selection.elimination.search import Round

MAX_LISTED = 20


def warnings(last: Round, names: list[str], identifiers: list[str], ran_out: bool) -> list[str]:
    said = []
    if identifiers:
        said.append(f"Left out as identifiers: {first_few(identifiers)}. keep= brings one back.")
    if last.leak is not None:
        said.append(
            f"Column {names[last.leak]!r} alone predicts the target almost perfectly. If it is "
            "not known when predictions are made, it is a leak: leave it out with ignore=."
        )
    if not last.beats_constant:
        said.append("No subset is shown to beat a constant guess, so the choice means little.")
    if ran_out:
        said.append("The time limit cut the search short, so the choice is rougher than usual.")
    return said


def remarks(last: Round, schema: Schema, ran_out: bool) -> Iterator[str]:
    if schema.target.note:
        yield schema.target.note
    if last.is_cautious:
        yield "The folds are too noisy to tell the sizes apart, so more columns were kept."
    if last.is_sample:
        limit = "the time allowed no more" if ran_out else "more would not fit the memory budget"
        why = "the choice had settled" if last.is_settled else limit
        yield f"It used {last.n_rows:,} of {schema.n_rows:,} rows: {why}."


def report(selector: Any) -> str:
    size, names = int(selector.support_.sum()), selector._names
    best = np.argsort(selector.ranking_)[: min(size, MAX_LISTED)]
    cells = [printable(names[place]) for place in best]
    width = max(len("column"), *map(len, cells))
    curve = selector._curve
    error = np.interp(size, curve["n_features"], curve["standard_error"])
    lines = [
        f"Kept {size:,} of {len(names):,} columns.",
        f"Cross-validated {selector._score_name}: {selector.score_:.4g}"
        + f" +/- {error:.2g}" * bool(np.isfinite(error))
        + f", and {selector.score_all_:.4g} with all columns.",
        "Both are a little optimistic; cross-validate a Pipeline for an honest figure.",
        "",
        f"rank  {'column':<{width}}  chosen in",
        *(
            f"{rank:>4}  {cell:<{width}}  {selector.stability_[place]:>4.0%} of folds"
            for rank, (cell, place) in enumerate(zip(cells, best, strict=True), 1)
        ),
    ]
    if size > MAX_LISTED:
        lines.append(f"      and {size - MAX_LISTED:,} more: see get_feature_names_out()")
        if (short := np.searchsorted(curve["n_features"], MAX_LISTED, "right") - 1) >= 0:
            k, score = curve["n_features"][short], curve["score"][short]
            lines.append(f"For a short list pass k: k={k} scores {score:.4g}.")
    return "\n".join([*lines, *[""][: len(selector.notes_)], *map(printable, selector.notes_)])
