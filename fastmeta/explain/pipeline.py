"""A Pipeline that ends in a tree model: its steps, and where the model's columns come from."""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmeta.data.column import is_from
from fastmeta.data.interchange import collected
from fastmeta.explain.forest import Forest
from fastmeta.explain.readers import read_model

# Characters for private use, which no level will hold.
_MARK, _MARKS = "\ue000{}\ue001", re.compile("\ue000([0-9]+)\ue001")

Sources = NDArray[np.intp]


class Unwrapped(NamedTuple):
    forest: Forest
    steps: list[Any]
    """The transformers before the model."""
    n_features: int
    names: list[str] | None
    """Of the features that results are given for."""
    sources: Sources | None = None
    """Which of those each of the model's columns counts toward, unless they are the same."""


def unwrap(model: Any, by_source: bool = False) -> Unwrapped:
    if not isinstance(by_source, bool | np.bool_):
        raise TypeError(f"by_source must be True or False; got {by_source!r}.")
    *steps, last = [*_flattened(model)] or [model]
    forest = read_model(last)
    n_features, names = forest.inputs.n_features, forest.inputs.names
    if not by_source:
        return Unwrapped(forest, steps, n_features, _texts(names or _names_out(steps)))
    if not steps:
        raise ValueError(
            "by_source=True traces columns back through a Pipeline, and this "
            f"{type(last).__name__} has no steps before it. Pass the Pipeline that encodes them."
        )
    if (n_inputs := getattr(steps[0], "n_features_in_", None)) is None:
        raise _untraceable(steps[0], "does not record its columns in n_features_in_")
    sources = _trace_all(steps, np.arange(n_inputs))
    if len(sources) != n_features:
        raise _untraceable(steps[-1], f"names {len(sources):,} of {n_features:,} columns")
    names = _texts(getattr(steps[0], "feature_names_in_", None))
    return Unwrapped(forest, steps, n_inputs, names, sources)


def transformed(steps: Sequence[Any], X: Any) -> Any:
    """What the model gets from ``Pipeline.predict``."""
    X = collected(X)
    is_arrow = is_from("pyarrow", X, "Table", "RecordBatch")
    is_ours = type(steps[0]).__module__.startswith("fastmeta.")
    # Files are read as Arrow tables, which few transformers take.
    if is_arrow and not is_ours and find_spec("pandas"):
        X = X.to_pandas()
    for step in steps:
        X = step.transform(X)
    return X


def _flattened(step: Any) -> Iterator[Any]:
    if type(step).__name__ == "FrozenEstimator":
        yield from _flattened(step.estimator)
    elif hasattr(step, "named_steps") and not isinstance(step, type):
        for _, inner in step.steps:
            yield from _flattened(inner)
    # imbalanced-learn's samplers act in fit alone.
    elif not (step is None or _is(step, "passthrough") or hasattr(step, "fit_resample")):
        yield step


def _is(step: Any, word: str) -> bool:
    return isinstance(step, str) and step == word


def _texts(names: Any) -> list[str] | None:
    return None if names is None else list(map(str, names))


def _names_out(steps: Sequence[Any]) -> Any:
    """None if a step cannot name its columns: the model does not need it to."""
    with suppress(AttributeError, ValueError):
        names = None
        for step in steps:
            names = step.get_feature_names_out(names)
        return names
    return None


def _trace_all(steps: Sequence[Any], sources: Sources) -> Sources:
    """From the source of each column that goes in, that of each column that comes out."""
    for step in steps:
        if hasattr(step, "output_indices_"):
            sources = _trace_column_transformer(step, sources)
        elif hasattr(step, "transformer_list"):
            parts = (part for _, part in step.transformer_list if not _is(part, "drop"))
            sources = np.concatenate([_trace_all([*_flattened(part)], sources) for part in parts])
        else:
            sources = _trace_by_names(step, sources)
    return sources


def _trace_column_transformer(step: Any, sources: Sources) -> Sources:
    traced = np.zeros(max(span.stop for span in step.output_indices_.values()), np.intp)
    for name, part, _ in step.transformers_:
        span, own = step.output_indices_[name], sources[step._transformer_to_input_indices[name]]
        if span.stop > span.start:
            traced[span] = own[0] if np.ptp(own) == 0 else _trace_all([*_flattened(part)], own)
    return traced


def _trace_by_names(step: Any, sources: Sources) -> Sources:
    """Has the step name its columns from marks. Real names could not tell "a_b" from "a" = "b"."""
    if not hasattr(step, "get_feature_names_out"):
        hint = ' (a FunctionTransformer needs feature_names_out="one-to-one")'
        raise _untraceable(step, "has no get_feature_names_out" + hint * hasattr(step, "func"))
    twin = copy.copy(step)
    # A step may ignore the names that it is given, and repeat those of fit.
    fitted = dict(zip(vars(twin).pop("feature_names_in_", ()), sources.tolist(), strict=False))
    try:
        names = twin.get_feature_names_out(np.array([*map(_MARK.format, sources)], object))
    except (AttributeError, ValueError):
        names = step.get_feature_names_out()
    traced: list[int] = []
    for name in map(str, names):
        found = {fitted[name]} if name in fitted else {*map(int, _MARKS.findall(name))}
        if len(found := found or {*sources.tolist()}) > 1:
            raise _untraceable(step, "makes a column out of several")
        traced += found
    return np.array(traced, np.intp)


def _untraceable(step: Any, reason: str) -> ValueError:
    return ValueError(
        f"The model's columns cannot be traced to their sources: {type(step).__name__} {reason}. "
        "Leave by_source=True out, and get a value for each column that the model sees."
    )
