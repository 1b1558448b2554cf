"""A column for each level."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from fastmeta.backends import Array, Backend, host
from fastmeta.backends.devices import namespace_of, to_host
from fastmeta.data.column import as_array, floats_of
from fastmeta.data.frames import Frame, as_frame
from fastmeta.data.roles import ColumnKeys
from fastmeta.data.values import Indices
from fastmeta.engine.block import spans
from fastmeta.engine.dataset import compute, schema_of
from fastmeta.engine.memory import allowance, check_memory, fits
from fastmeta.estimator import Estimator, Input
from fastmeta.options import check_choice
from fastmeta.preprocessing.columns import (
    as_levels,
    ascending,
    beside,
    date_features,
    declares_order,
    expanded_names,
    holds_labels,
    level_counts,
    plain,
    recoded,
    title_of,
    typed_features,
    warn_if_retyped,
    warn_if_undated,
    with_blanks,
    without_values,
)
from fastmeta.preprocessing.infrequent import LevelColumns, check_limits, infrequent_levels
from fastmeta.stored import Content
from fastmeta.summaries.rows.numeric import Mask, numeric_columns

_NOWHERE, _REFUSED = -1, -2
_SCRATCH_PER_ROW = 32  # Bytes, to encode one feature.

Entries = Iterator[tuple[Any, Array]]
"""For each feature with an output: each row's column, or the only one, and its value there."""


def _without_infrequent_levels(state: Content) -> Content:
    if "categories_" not in state:
        return state
    return {**state, "infrequent_categories_": [None] * len(state["categories_"])}


class OneHotEncoder(Estimator):
    """Puts a column of 0 and 1 for each level in the place of a qualitative column.

    Levels keep their declared order (a categorical, an enum, an ARFF header), and are otherwise
    sorted. Numeric columns pass through.

    Parameters
    ----------
    categorical : names, positions or a mask, optional
        Numeric columns to encode too.
    sparse_output : bool
        Whether the result is a CSR array.
    handle_unknown : "error", "ignore" or "infrequent_if_exist"
        For a level that ``fit`` did not see: refuse it, give zeros, or count it as infrequent where
        the feature has such a column and give zeros elsewhere.
    handle_missing : "column", "ignore" or "error"
        None, NaN and pandas' NA are one missing value. "column" makes it the last level of each
        feature that had it in ``fit``, and gives zeros elsewhere. "ignore" always gives zeros.
    min_frequency : int or float, optional
        Levels with fewer rows, or a smaller share of them, are infrequent: they share one column,
        which is the feature's last.
    max_categories : int, optional
        The most columns for one feature, the shared one included. The rarest levels go there.

    Attributes
    ----------
    encoded_ : mask of the features that are encoded
    categories_ : the levels of each of those; None stands for the missing value
    infrequent_categories_ : for each of those, the levels that share a column, or None

    Examples
    --------
    >>> import fastmeta as fm
    >>> encoder = fm.preprocessing.OneHotEncoder()
    >>> encoder.fit_transform({"size": [2.5, 4.0], "colour": ["red", "blue"]})
    array([[2.5, 0. , 1. ],
           [4. , 1. , 0. ]])
    >>> list(encoder.get_feature_names_out())
    ['size', 'colour_blue', 'colour_red']
    """

    _allows_nan = True
    _migrations = (_without_infrequent_levels,)
    _empty: tuple[int, ...] = ()
    """The features that pass through because they had no value in ``fit``."""
    _dates: tuple[int, ...] = ()

    def __init__(
        self,
        *,
        categorical: ColumnKeys = None,
        sparse_output: bool = False,
        handle_unknown: str = "error",
        handle_missing: str = "column",
        min_frequency: float | None = None,
        max_categories: int | None = None,
    ) -> None:
        self.categorical, self.sparse_output = categorical, sparse_output
        self.handle_unknown, self.handle_missing = handle_unknown, handle_missing
        self.min_frequency, self.max_categories = min_frequency, max_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the levels. A column that ``y`` names is left out."""
        self._check_options()
        survey = self._survey(X, y)
        dataset = typed_features(survey, self.categorical)
        schema, categories, infrequent = schema_of(dataset), [], []
        tables = compute(
            dataset,
            level_counts,
            name="OneHotEncoder",
            backend=None,
            seconds_per_value=0,
            uses_blas=False,
        )
        for position, own, counts in zip(
            schema.roles.qualitative, schema.levels, tables, strict=True
        ):
            if counts[-1] and self.handle_missing == "error":
                raise _missing_error(schema.names(np.array([position]))[0], "")
            order = [*range(len(own))] if declares_order(survey, int(position)) else ascending(own)
            if counts[-1] and self.handle_missing == "column":
                order.append(len(own))
            levels = as_levels([*own, None])[order]
            is_rare = infrequent_levels(
                counts[order], schema.n_rows, self.min_frequency, self.max_categories
            )
            categories.append(levels)
            infrequent.append(levels[is_rare] if is_rare.any() else None)
        self.encoded_, self._empty = schema.roles.is_qualitative, without_values(dataset)
        self.categories_, self.infrequent_categories_ = categories, infrequent
        self._dates = tuple(k for k in date_features(survey) if not self.encoded_[k])
        self._remember(survey)
        return self

    def _check_options(self) -> None:
        check_choice(
            "handle_unknown", self.handle_unknown, ("error", "ignore", "infrequent_if_exist")
        )
        check_choice("handle_missing", self.handle_missing, ("column", "ignore", "error"))
        check_limits(self.min_frequency, self.max_categories)

    def _columns(self) -> list[LevelColumns]:
        return [*map(LevelColumns, self.categories_, self.infrequent_categories_)]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """``feature_level`` for each level, and ``feature_nan`` for the missing value."""
        names = self._input_names(input_features)
        labels = (["nan" if v is None else v for v in own.labels()] for own in self._columns())
        return expanded_names(names, [next(labels) if own else None for own in self.encoded_])

    def inverse_transform(self, X: Any) -> NDArray[np.object_]:
        """An array of objects with the features again. Zeros for all levels give None."""
        check_is_fitted(self)
        matrix = sparse.csc_array(X) if sparse.issparse(X) else to_host(as_array(X))
        starts, columns = self._starts(), iter(self._columns())
        if matrix.ndim != 2 or matrix.shape[1] != starts[-1]:
            raise ValueError(f"X has the shape {matrix.shape}, but there are {starts[-1]} outputs.")
        restored = np.full((matrix.shape[0], self.n_features_in_), None)
        for k, encoded in enumerate(self.encoded_):
            part = matrix[:, starts[k] : starts[k + 1]]
            if not encoded:
                restored[:, k] = part.sum(axis=1)
            elif len(own := next(columns).labels()):
                marked = part.sum(axis=1) > 0
                restored[marked, k] = own[part.argmax(axis=1)[marked]]
        return restored

    def _starts(self) -> NDArray[np.intp]:
        widths = np.ones(len(self.encoded_), np.intp)
        widths[self.encoded_] = [own.width for own in self._columns()]
        return np.concatenate([[0], widths.cumsum()])

    def _transform_chunk(self, given: Input) -> Any:
        frame = given.frame
        warn_if_undated(frame, given.positions[[*self._dates]])
        if self.sparse_output and frame.device is not None:  # SciPy's matrices live on the host.
            frame = as_frame(to_host(as_array(given.table)))
        is_numeric = ~self.encoded_
        is_numeric[[k for k in self._empty if holds_labels(frame, int(given.positions[k]))]] = False
        numeric = given.positions[is_numeric]
        frame = with_blanks(frame, numeric)
        float32 = schema_of(numeric_columns(frame, numeric, "OneHotEncoder")).float32
        dtype = np.dtype(np.float32 if float32 and len(numeric) else np.float64)
        entries = self._entries(frame, given.positions, is_numeric)
        shape = frame.n_rows, int(self._starts()[-1])
        if self.sparse_output:
            return _as_sparse(entries, shape, dtype, is_numeric)
        return beside(frame, partial(_as_dense, entries, shape, dtype), "OneHotEncoder", "auto")

    def _entries(self, frame: Frame, positions: Indices, is_numeric: Mask) -> Entries:
        starts, columns = self._starts().tolist(), iter(self._columns())
        for k, position in enumerate(positions.tolist()):
            if self.encoded_[k]:
                codes = self._codes(frame, position, next(columns))
                if starts[k] < starts[k + 1]:
                    yield starts[k] + codes.clip(0, None), codes >= 0
            elif is_numeric[k]:
                yield starts[k], _finite_or_nan(frame, position)
            else:  # Labels where fit saw no value: all are unseen levels.
                self._codes(frame, position, LevelColumns(np.empty(0, object), None))
                coded = frame.column(position).codes()
                yield starts[k], np.where(coded.codes < len(coded.levels), 0, np.nan)

    def _codes(self, frame: Frame, position: int, columns: LevelColumns) -> Array:
        known, unknown = columns.places(), _REFUSED if self.handle_unknown == "error" else _NOWHERE
        if self.handle_unknown == "infrequent_if_exist" and columns.infrequent is not None:
            unknown = columns.width - 1
        missing = _REFUSED if self.handle_missing == "error" else known.get(None, _NOWHERE)
        coded = frame.column(position).codes()
        codes, xp = recoded(coded, known, unknown, missing), namespace_of(coded.codes)
        for row in xp.flatnonzero(codes == _REFUSED)[:1].tolist():
            if (code := int(coded.codes[row])) == len(coded.levels):
                raise _missing_error(title_of(frame, position), f" in row {row:,}")
            raise ValueError(
                f"Column {title_of(frame, position)!r} has {plain(coded.levels[code])!r}"
                f' in row {row:,}, a level that fit did not see. handle_unknown="ignore" gives '
                "zeros for it."
            )
        warn_if_retyped(frame, position, coded, columns.levels)
        return codes


def _as_dense(entries: Entries, shape: tuple[int, int], dtype: Any, backend: Backend) -> Array:
    way_out = "Pass sparse_output=True, or group the rare levels with max_categories=."
    size = dtype.itemsize * shape[0] * shape[1]
    check_memory(backend, f"Encoding as {shape[1]:,} columns", size, way_out)
    made, rows = backend.xp.zeros(shape, dtype), backend.xp.arange(shape[0])
    for places, values in entries:
        made[slice(None) if isinstance(places, int) else rows, places] = values
    return made


def _as_sparse(entries: Entries, shape: tuple[int, int], dtype: Any, is_numeric: Mask) -> Any:
    """Zeros take room until they are dropped, so the features may go a band at a time."""
    n_rows, n_features = shape[0], len(is_numeric)
    entry_bytes, scratch = 4 + dtype.itemsize, _SCRATCH_PER_ROW * n_rows
    # Besides the result: a group of its features, or SciPy's copy if over half of it was zeros.
    size = entry_bytes * n_rows * (n_features + max(n_features // 8, int(is_numeric.sum()) // 2))
    if fits(host, size + scratch):
        return _band(entries, n_features, shape, dtype)
    width = max(allowance(host, size, 1 / 8) // (entry_bytes * n_rows), 1)
    made = sparse.csr_array(shape, dtype=dtype)
    for band in spans(n_features, width):
        size = 2 * entry_bytes * (made.nnz + width * n_rows) + scratch
        check_memory(host, f"Encoding {n_rows:,} rows", size, "Encode fewer rows at a time.")
        made = made + _band(entries, band.stop - band.start, shape, dtype)
    return made


def _band(entries: Entries, width: int, shape: tuple[int, int], dtype: Any) -> Any:
    """The next ``width`` features, in a matrix of the whole result's shape."""
    n_rows = shape[0]
    index = np.int32 if n_rows * width < 2**31 else np.int64
    places, values = np.empty((n_rows, width), index), np.empty((n_rows, width), dtype)
    # One feature at a time would fetch each row's memory again for every feature.
    for group in spans(width, max(width // 8, 1)):
        size = group.stop - group.start
        own_places, own_values = np.zeros((size, n_rows), index), np.zeros((size, n_rows), dtype)
        for k, entry in enumerate(islice(entries, size)):
            own_places[k], own_values[k] = entry
        places[:, group], values[:, group] = own_places.T, own_values.T
        del own_places, own_values
    pointers = np.arange(0, places.size + 1, width, dtype=index)
    made = sparse.csr_array((values.ravel(), places.ravel(), pointers), shape)
    made.eliminate_zeros()
    return made


def _missing_error(title: Any, where: str) -> ValueError:
    return ValueError(
        f'Column {title!r} has a missing value{where}. Fill it, or pass handle_missing="column".'
    )


def _finite_or_nan(frame: Frame, position: int) -> Any:
    values = floats_of(frame.column(position))
    xp = namespace_of(values)
    for row in xp.flatnonzero(xp.isinf(values))[:1].tolist():
        raise ValueError(
            f"OneHotEncoder cannot take infinity: column {title_of(frame, position)!r} has it in "
            f"row {row:,}. Replace or drop it."
        )
    return values
