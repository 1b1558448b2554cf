"""What the imputers share: a fill for each feature, and a later table with its gaps filled."""

import copy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.devices import to_host
from fastmeta.data.frames import ColumnFrame
from fastmeta.data.lazy import on_worker
from fastmeta.data.pieces import mixed_meta
from fastmeta.data.rebuild import is_boolean, rebuild, unique_names
from fastmeta.data.source import Schema
from fastmeta.data.values import as_floats
from fastmeta.engine.block import spans
from fastmeta.engine.memory import check_memory
from fastmeta.errors import warn
from fastmeta.estimator import Estimator, Input
from fastmeta.preprocessing.columns import (
    as_levels,
    ascending,
    beside,
    date_features,
    plain,
    read_numbers,
    recoded,
    warn_if_undated,
    with_blanks,
)
from fastmeta.preprocessing.refill import (
    from_seconds,
    kind_of,
    kind_of_value,
    refilled,
    time_origin,
)
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.numeric import InputColumns
from fastmeta.summaries.rows.reader import rows_per_step

UNSEEN, MISSING = -1, -2
MISSING_LEVEL = "missing"


class BaseImputer(Estimator):
    """A subclass's ``fit`` ends in ``_set_fills``."""

    _allows_nan = True
    add_indicator: bool
    backend: str | None
    _fills: Floats
    """Of each quantitative feature. Dates are seconds."""
    _levels: list[NDArray[np.object_]]
    """What the codes of each qualitative feature stand for. The first is its fill."""
    _origins: dict[int, Any]
    """The ``time_origin`` of each feature that holds dates."""

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The features' own names, and then ``missingindicator_feature`` for each indicator."""
        names = self._input_names(input_features)
        flags = [f"missingindicator_{name}" for name in names[self.indicated_]]
        return unique_names([*names, *flags], range(len(names)))

    def _set_fills(
        self,
        survey: InputColumns,
        schema: Schema,
        numbers: tuple[Floats, NDArray[Any]],
        levels: tuple[list[Any], list[NDArray[np.int64]]],
    ) -> None:
        """The fills of each kind of feature, with its count of values or its ``level_counts``."""
        is_level = schema.roles.is_qualitative
        example: Any = survey.example
        n_missing = np.empty(len(is_level), np.int64)
        n_missing[~is_level] = schema.n_rows - numbers[1]
        n_missing[is_level] = [counts[-1] for counts in levels[1]]
        origins = {
            k: time_origin(example.column(int(survey.features[k])))
            for k in date_features(survey)
            if not is_level[k]
        }
        statistics = np.empty(len(is_level), object if is_level.any() or origins else float)
        statistics[~is_level], statistics[is_level] = numbers[0], as_levels(levels[0])
        for k, origin in origins.items():
            statistics[k] = from_seconds(origin, statistics[k])
        self.statistics_, self.qualitative_, self.n_missing_ = statistics, is_level, n_missing
        self.indicated_ = (n_missing > 0) & bool(self.add_indicator)
        self._fills, self._levels = numbers[0], [as_levels([fill]) for fill in levels[0]]
        self._origins, self._empty = origins, n_missing == schema.n_rows
        self._remember(survey)

    def _warn_of_empty_features(self, schema: Schema) -> None:
        if len(empty := np.flatnonzero(self._empty)):
            names = schema.names(schema.roles.attributes[empty[:5]])
            fills = (
                f"{name!r} with {self.statistics_.item(k)!r}"
                for name, k in zip(names, empty, strict=False)
            )
            more = f", and {len(empty) - 5:,} more" * (len(empty) > 5)
            warn(
                f"{type(self).__name__} found columns without a value. They are kept, and filled "
                f"with a constant: {', '.join(fills)}{more}."
            )

    def _passed_through(self) -> dict[int, int]:
        """Those that keep their type."""
        return {k: k for k in [*np.flatnonzero(self.qualitative_).tolist(), *self._origins]}

    def _apply_lazily(self, method: str, X: Any, warn: bool) -> Any:
        if not (hasattr(X, "columns") and (kept := self._passed_through())):
            return super()._apply_lazily(method, X, warn)
        from dask.dataframe.utils import clear_known_categories

        positions = self._find_features([*X.columns], X.shape[1], warn)
        numeric = X.dtypes.iloc[positions[~self.qualitative_]]
        dtype = np.float32 if len(numeric) and (numeric == np.float32).all() else np.float64
        kept = {k: int(positions[k]) for k in kept}
        meta = mixed_meta(X, [*self.get_feature_names_out()], dtype, kept)
        meta = clear_known_categories(meta)  # A fill may be a new one.
        return X.map_partitions(on_worker(partial(_on_partition, copy.copy(self), meta)), meta=meta)

    def _transform_chunk(self, given: Input) -> Any:
        return beside(given.frame, partial(self._impute, given), type(self).__name__, self.backend)

    def _fill_from_rows(self, backend: Backend, numbers: Array, codes: Array) -> None:
        """Fill some gaps in place. Both are (rows, features); the others get the feature's fill."""

    def _impute(self, given: Input, backend: Backend) -> Any:
        xp, name, is_level = backend.xp, type(self).__name__, self.qualitative_
        numeric, n_rows = given.positions[~is_level], given.frame.n_rows
        if given.frame.sparse:
            size, way_out = 8 * n_rows * len(is_level), "Pass fewer rows at a time."
            check_memory(backend, f"{name}'s dense result", size, way_out)
        warn_if_undated(given.frame, given.positions[[*self._origins]])
        frame = with_blanks(given.frame, numeric, given.positions[self._empty].tolist())
        numbers = read_numbers(backend, frame, numeric, name)
        codes = xp.empty((n_rows, len(self._levels)), np.int32, "F")
        for place, position in enumerate(given.positions[is_level].tolist()):
            known = {level: code for code, level in enumerate(self._levels[place])}
            codes[:, place] = recoded(frame.column(position).codes(), known, UNSEEN, MISSING)

        places = np.where(is_level, is_level.cumsum(), (~is_level).cumsum()) - 1
        columns = [
            (codes if own else numbers)[:, k]
            for own, k in zip(is_level, places.tolist(), strict=True)
        ]
        flagged, kept = np.flatnonzero(self.indicated_).tolist(), self._passed_through()
        gaps = {
            k: columns[k] == MISSING if is_level[k] else xp.isnan(columns[k])
            for k in {*flagged, *kept}
        }
        self._fill_from_rows(backend, numbers, codes)
        _fill_numbers(backend, numbers, self._fills)

        flags = [gaps[k].astype(numbers.dtype) for k in flagged]
        if not kept:
            return xp.concatenate([numbers, xp.stack(flags).T], axis=1) if flags else numbers
        for k in kept:
            columns[k] = self._restored(
                given, k, columns[k], xp.flatnonzero(gaps[k]), int(places[k]), xp
            )
        return self._assembled(given, [*columns, *flags], xp)

    def _restored(
        self, given: Input, k: int, filled: Array, rows: Array, place: int, xp: Any
    ) -> Any:
        """A feature of labels or dates in its own type, or its position if it has no gap."""
        position = int(given.positions[k])
        if not len(rows):
            return position
        if k in self._origins:
            seconds, picks = xp.unique(filled[rows], return_inverse=True)
            values = [from_seconds(self._origins[k], own) for own in seconds.tolist()]
        else:
            codes, picks = xp.unique(xp.maximum(filled[rows], 0), return_inverse=True)
            values = self._levels[place][to_host(codes)].tolist()
        return refilled(given.frame, position, rows, picks, values)

    def _assembled(self, given: Input, columns: list[Any], xp: Any) -> Any:
        frame = given.frame
        if isinstance(frame, ColumnFrame) or frame.names is not None:
            own = [(frame.names or range(frame.n_columns))[k] for k in given.positions.tolist()]
            # scikit-learn refuses numbered columns beside named ones.
            names = self.get_feature_names_out() if self.indicated_.any() else own
            return rebuild(given.table, frame, [*zip(names, columns, strict=True)])
        columns = [frame.column(c).numbers() if isinstance(c, int) else c for c in columns]
        if {column.dtype.kind for column in columns} <= {*"mMO"}:
            return np.stack(columns).T
        return xp.stack([*map(as_floats, columns)]).T


def _fill_numbers(backend: Backend, numbers: Array, fills: Floats) -> None:
    xp, own = backend.xp, backend.xp.asarray(fills.astype(numbers.dtype))

    def fill(rows: slice) -> None:
        xp.copyto(numbers[rows], own, where=xp.isnan(numbers[rows]))

    list(backend.map(fill, spans(len(numbers), rows_per_step(backend, max(len(fills), 1)))))


def _on_partition(imputer: BaseImputer, meta: Any, piece: Any) -> Any:
    if not len(piece):
        return meta
    return imputer._apply("_transform_chunk", piece, warn=False).set_axis(meta.columns, axis=1)


def level_fills(
    survey: InputColumns,
    schema: Schema,
    counts: list[NDArray[np.int64]],
    *,
    constant: bool = False,
    number: float = 0,
    text: str | None = None,
) -> list[Any]:
    """Each qualitative feature's most frequent level, the least of equals, or else a constant.

    The constant is the ``number``, or the ``text`` for text. That is used whenever it is given.
    """
    fills = []
    for position, levels, own in zip(
        schema.roles.qualitative.tolist(), schema.levels, counts, strict=True
    ):
        column = None if survey.example is None else survey.example.column(position)
        if levels:
            is_text = any(kind_of_value(plain(level)) == "labels" for level in levels)
            is_flag = isinstance(plain(levels[0]), bool)
        else:
            is_text = column is None or kind_of(column) == "labels"
            is_flag = column is not None and is_boolean(column)
        if own[:-1].any() and not (constant or (is_text and text is not None)):
            best = [levels[k] for k in np.flatnonzero(own[:-1] == own[:-1].max()).tolist()]
            fills.append(best[ascending(best)[0]])
        elif is_text:
            fills.append(MISSING_LEVEL if text is None else text)
        else:
            fills.append(bool(number) if is_flag else number)
    return fills
