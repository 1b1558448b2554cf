"""Levels as what they say of the target."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend, host
from fastmeta.backends.devices import on_device_of
from fastmeta.data.roles import ColumnKeys, with_column
from fastmeta.data.source import Schema
from fastmeta.engine.dataset import compute, require_classes, schema_of
from fastmeta.engine.memory import check_memory
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import warn
from fastmeta.estimator import Estimator, Input
from fastmeta.ops.subsets.splits import read_groups
from fastmeta.ops.weights import read_weights
from fastmeta.options import as_seed, check_choice, check_number
from fastmeta.preprocessing.columns import (
    as_levels,
    ascending,
    beside,
    date_features,
    expanded_names,
    read_numbers,
    recoded,
    warn_if_retyped,
    warn_if_undated,
    with_blanks,
    without_values,
)
from fastmeta.preprocessing.cross_fitting import Folds, assign_folds, map_with_folds
from fastmeta.preprocessing.shrinkage import LevelMoments, shrunk_means, weights_of_evidence
from fastmeta.preprocessing.target_rows import TargetRows
from fastmeta.progress import Progress
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.attributes import targets

_NAME = "TargetEncoder"
_BYTES_PER_ROW = 64


class TargetEncoder(Estimator):
    """Puts the smoothed mean of the target in the place of each level. Numbers pass through.

    Two classes give the share of the later one, and more give a column for each. A gap is a level
    like any other. A level that ``fit`` did not see gets the mean of all rows.

    Use ``fit_transform`` on the training rows, as a Pipeline does. It encodes each row from the
    other folds, where ``fit`` and then ``transform`` would show a model the row's own target.

    Parameters
    ----------
    smooth : "auto" or float
        The m of ``(n * level mean + m * overall mean) / (n + m)``. "auto" is scikit-learn's.
    encoding : "mean" or "woe"
        The weight of evidence is the log odds of that mean less those of the overall mean.
    cv : int or a scikit-learn splitter
        The folds of ``fit_transform``. A number of them are shuffled and stratified.
    task : "auto", "classification" or "regression"
    categorical : names, positions or a mask, optional
        Numeric columns to encode too.

    Attributes
    ----------
    encoded_ : mask of the features that are encoded
    categories_ : the levels of each of those; None stands for the missing value
    encodings_ : a value for each level, for each of those and, beyond two, each class
    target_type_ : "binary", "multiclass" or "continuous"
    target_mean_, classes_ : the latter is None for a continuous target

    Examples
    --------
    >>> import fastmeta as fm
    >>> encoder = fm.preprocessing.TargetEncoder(smooth=2).fit({"town": [*"aabb"]}, [0, 0, 1, 1])
    >>> encoder.transform({"town": ["a", "b", "new"]}).ravel()
    array([0.25, 0.75, 0.5 ])
    """

    _allows_nan = True
    _dates: tuple[int, ...] = ()

    def __init__(
        self,
        *,
        smooth: float | str = "auto",
        encoding: str = "mean",
        cv: Any = 5,
        task: str = "auto",
        categorical: ColumnKeys = None,
        random_state: Any = 0,
        backend: str | None = None,
        progress: Progress = None,
    ) -> None:
        self.smooth, self.encoding, self.cv, self.task = smooth, encoding, cv, task
        self.categorical, self.random_state = categorical, random_state
        self.backend, self.progress = backend, progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the encodings from all labelled rows. A weight counts as so many rows."""
        self._fit(X, y, sample_weight, groups, None)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None
    ) -> Any:
        """``fit``, and each row encoded from the other folds. A group stays within one fold."""
        if self.cv is None:
            raise ValueError("cv must be a number of folds or a splitter; got None.")
        table, source, tables, folds = self._fit(X, y, sample_weight, groups, self.cv)
        encode = partial(_encode_piece, copy.copy(self), tables)
        names = self.get_feature_names_out()
        return self._as_configured(map_with_folds(table, encode, folds, source, names))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The features' own names, or ``feature_class`` for each of more than two classes."""
        names = self._input_names(input_features)
        if self.target_type_ != "multiclass":
            return names
        return expanded_names(names, [self.classes_ if own else None for own in self.encoded_])

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, cv: Any
    ) -> tuple[Any, Any, list[Floats], Folds]:
        """Gives the table and its source, what ``_encode`` takes, and each row's fold."""
        is_woe = check_choice("encoding", self.encoding, ("mean", "woe")) == "woe"
        if not (isinstance(self.smooth, str) and self.smooth == "auto"):
            bound = {"above": 0.0} if is_woe else {"least": 0.0}  # A pure level would be infinite.
            check_number('smooth, unless it is "auto",', self.smooth, **bound)
        survey = self._survey(X, y, sample_weight)
        dataset = self._open(
            survey.table,
            y,
            task=self.task,
            categorical=self.categorical,
            ignore=with_column(None, groups),
            progress=self.progress,
            sample_weight=sample_weight,
        )
        if is_woe:
            require_classes(dataset, "The weight of evidence")
        schema, seed = schema_of(dataset), as_seed(self.random_state)
        weights = read_weights(survey.table, sample_weight)
        groups = None if cv is None else read_groups(survey.table, groups)

        def job(data: Summaries) -> tuple[TargetRows, Folds, list[Floats]]:
            n_rows = schema.n_rows + schema.target.n_unlabelled
            way_out = "Raise the budget, or fit on a sample of the rows."
            check_memory(
                host, f"Holding the target of {n_rows:,} rows", _BYTES_PER_ROW * n_rows, way_out
            )
            rows = TargetRows(schema, data[targets], weights)
            folds, n_folds = np.zeros(n_rows, np.int32), 1
            if cv is not None:
                folds, n_folds = assign_folds(cv, schema, data[targets], groups, seed)
                rows.check_folds(folds)
            return rows, folds, rows.sums(data, folds, n_folds)

        rows, folds, sums = compute(
            dataset, job, name=_NAME, backend=self.backend, progress=self.progress, uses_blas=False
        )
        tables = self._set_encodings(schema, rows, sums)
        self._empty = without_values(dataset)
        self._remember(survey := replace(survey, features=schema.roles.attributes))
        self._dates = tuple(k for k in date_features(survey) if not self.encoded_[k])
        if schema.target.note:
            warn(schema.target.note)
        if not schema.n_qualitative and self.categorical is None:
            warn(f"{_NAME} found no qualitative column. Name numeric codes in categorical=.")
        return survey.table, dataset._source, tables, folds

    def _set_encodings(self, schema: Schema, rows: TargetRows, sums: list[Floats]) -> list[Floats]:
        classes, is_woe = schema.target.classes, self.encoding == "woe"
        categories, tables = [], []
        for levels, own in zip(schema.levels, sums, strict=True):
            moments = LevelMoments.of(own, len(classes))
            table = (weights_of_evidence if is_woe else shrunk_means)(moments, self.smooth)
            order = np.array([*ascending(levels), len(levels)])
            seen = order[moments.count[order, -1, 0] > 0]
            categories.append(as_levels([*levels, None])[seen])
            tables.append(rows.centre + rows.unit * table[np.append(seen, -1)])
        self.encoded_, self.categories_ = schema.roles.is_qualitative, categories
        self.encodings_ = [line.copy() for table in tables for line in table[:-1, -1].T]
        self.classes_: Any = _as_array(classes) if classes else None
        self.target_type_ = (
            "multiclass" if len(classes) > 2 else "binary" if classes else "continuous"
        )
        self.target_mean_ = rows.mean if len(classes) > 2 else float(rows.mean[-1])
        self._unseen = np.atleast_1d(self.target_mean_) * (not is_woe)
        return tables

    def _starts(self) -> NDArray[np.intp]:
        return np.append(0, np.where(self.encoded_, len(self._unseen), 1).cumsum())

    def _transform_chunk(self, given: Input) -> Any:
        warn_if_undated(given.frame, given.positions[[*self._dates]])
        width = len(self._unseen)
        tables = [
            np.vstack([np.transpose(self.encodings_[first : first + width]), self._unseen])[:, None]
            for first in range(0, len(self.encodings_), width)
        ]
        return beside(given.frame, partial(self._encode, given, tables, None), _NAME, self.backend)

    def _encode(
        self, given: Input, tables: list[Floats], folds: Folds | None, backend: Backend
    ) -> Array:
        """``tables`` are (levels, folds, outputs), with a last level for unseen ones."""
        xp, starts, n_rows = backend.xp, self._starts(), given.frame.n_rows
        if starts[-1] > len(self.encoded_) or given.frame.sparse:
            way_out = 'Encode fewer rows at a time, or pass task="regression" for a quantity.'
            what = f"Encoding {n_rows:,} rows as {starts[-1]:,} columns"
            check_memory(backend, what, 8 * n_rows * int(starts[-1]), way_out)
        numeric = given.positions[~self.encoded_]
        frame = with_blanks(given.frame, numeric, given.positions[[*self._empty]].tolist())
        numbers = read_numbers(backend, frame, numeric, _NAME)
        if not tables:
            return numbers
        made = xp.empty((n_rows, int(starts[-1])), numbers.dtype, "F")
        made[:, xp.asarray(starts[:-1][~self.encoded_])] = numbers
        own_folds = 0 if folds is None else xp.asarray(folds)

        def encode(job: tuple[int, NDArray[np.object_], Floats]) -> None:
            k, levels, table = job
            known = {level: code for code, level in enumerate(levels)}
            coded = frame.column(position := int(given.positions[k])).codes()
            warn_if_retyped(frame, position, coded, levels)
            codes = recoded(coded, known, len(levels), known.get(None, len(levels)))
            made[:, int(starts[k]) : int(starts[k + 1])] = xp.asarray(table)[codes, own_folds]

        features = np.flatnonzero(self.encoded_).tolist()
        list(backend.map(encode, zip(features, self.categories_, tables, strict=True)))
        return made


def _encode_piece(encoder: TargetEncoder, tables: list[Floats], piece: Any, folds: Folds) -> Array:
    with on_device_of(piece):
        given = encoder._match(piece, warn=False)
        job = partial(encoder._encode, given, tables, folds)
        return beside(given.frame, job, _NAME, encoder.backend)


def _as_array(classes: Sequence[Any]) -> NDArray[Any]:
    labels = as_levels(classes)
    is_numeric = all(isinstance(label, int | float) for label in labels)
    return np.array(labels.tolist()) if is_numeric else labels
