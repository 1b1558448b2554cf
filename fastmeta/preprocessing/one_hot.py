"""A column for each level."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from fastmeta.backends import Array, Backend, dispatch, host
from fastmeta.backends.devices import namespace_of, to_host
from fastmeta.data.column import CodedColumn, as_array, is_from
from fastmeta.data.frames import Frame, as_frame
from fastmeta.data.rebuild import is_boolean, unique_names
from fastmeta.data.roles import ColumnKeys
from fastmeta.data.target import class_order
from fastmeta.data.values import as_floats
from fastmeta.engine.dataset import Dataset, as_dataset, schema_of
from fastmeta.engine.memory import check_memory
from fastmeta.estimator import Estimator, Input
from fastmeta.options import check_choice
from fastmeta.summaries.rows.numeric import InputColumns, numeric_columns

_NOWHERE, _REFUSED = -1, -2


class OneHotEncoder(Estimator):
    """Puts a column of 0 and 1 for each level in the place of a qualitative column.

    Levels keep their declared order (a categorical, an enum, an ARFF header), and are otherwise
    sorted. Numeric columns pass through. It runs on the host.

    Parameters
    ----------
    categorical : names, positions or a mask, optional
        Numeric columns to encode too.
    sparse_output : bool
        Whether the result is a CSR array.
    handle_unknown : "error" or "ignore"
        For a level that ``fit`` did not see: refuse it, or give zeros.
    handle_missing : "column", "ignore" or "error"
        None, NaN and pandas' NA are one missing value. "column" makes it the last level of each
        feature that had it in ``fit``, and gives zeros elsewhere. "ignore" always gives zeros.

    Attributes
    ----------
    encoded_ : mask of the features that are encoded
    categories_ : the levels of each of those; None stands for the missing value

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
    _empty: tuple[int, ...] = ()
    """The features that pass through because they had no value in ``fit``."""

    def __init__(
        self,
        *,
        categorical: ColumnKeys = None,
        sparse_output: bool = False,
        handle_unknown: str = "error",
        handle_missing: str = "column",
    ) -> None:
        self.categorical, self.sparse_output = categorical, sparse_output
        self.handle_unknown, self.handle_missing = handle_unknown, handle_missing

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the levels. A column that ``y`` names is left out."""
        check_choice("handle_unknown", self.handle_unknown, ("error", "ignore"))
        check_choice("handle_missing", self.handle_missing, ("column", "ignore", "error"))
        survey = self._survey(X, y)
        others = (~np.isin(np.arange(survey.n_columns), survey.features)).tolist()
        ignore = None if isinstance(X, Dataset) else others
        dataset = as_dataset(survey.table, categorical=self.categorical, ignore=ignore)
        schema, categories = schema_of(dataset), []
        positions = schema.roles.qualitative
        for position, levels, gaps in zip(positions, schema.levels, _gaps(dataset), strict=True):
            if gaps and self.handle_missing == "error":
                raise _missing_error(schema.names(np.array([position]))[0], "")
            if not _declares_order(survey, int(position)):
                levels = [levels[k] for k in class_order(levels, [1] * len(levels))]
            own_column = gaps and self.handle_missing == "column"
            categories.append(np.fromiter([*map(_plain, levels), *[None] * own_column], object))
        self.encoded_, self.categories_ = schema.roles.is_qualitative, categories
        # A sparse matrix is slow to look through, and never turns into text.
        empty = np.arange(0) if sparse.issparse(X) else _without_values(dataset)
        self._empty = tuple(np.flatnonzero(~self.encoded_)[empty].tolist())
        self._remember(survey)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """``feature_level`` for each level, and ``feature_nan`` for the missing value."""
        names, levels, made = self._input_names(input_features), iter(self.categories_), []
        for name, encoded in zip(names, self.encoded_, strict=True):
            own = next(levels) if encoded else None
            made += [name] if own is None else [f"{name}_{'nan' if v is None else v}" for v in own]
        return unique_names(made, self._starts()[:-1][~self.encoded_].tolist())

    def inverse_transform(self, X: Any) -> NDArray[np.object_]:
        """An array of objects with the features again. Zeros for all levels give None."""
        check_is_fitted(self)
        matrix = sparse.csc_array(X) if sparse.issparse(X) else to_host(as_array(X))
        starts, levels = self._starts(), iter(self.categories_)
        if matrix.ndim != 2 or matrix.shape[1] != starts[-1]:
            raise ValueError(f"X has the shape {matrix.shape}, but there are {starts[-1]} outputs.")
        restored = np.full((matrix.shape[0], self.n_features_in_), None)
        for k, encoded in enumerate(self.encoded_):
            part = matrix[:, starts[k] : starts[k + 1]]
            if not encoded:
                restored[:, k] = part.sum(axis=1)
            elif len(own := next(levels)):
                marked = part.sum(axis=1) > 0
                restored[marked, k] = own[part.argmax(axis=1)[marked]]
        return restored

    def _starts(self) -> NDArray[np.intp]:
        widths = np.ones(len(self.encoded_), np.intp)
        widths[self.encoded_] = [len(levels) for levels in self.categories_]
        return np.concatenate([[0], widths.cumsum()])

    def _transform_chunk(self, given: Input) -> Any:
        frame = given.frame
        if self.sparse_output and frame.device is not None:  # SciPy's matrices live on the host.
            frame = as_frame(to_host(as_array(given.table)))
        unknown = [k for k in self._empty if _holds_labels(frame, int(given.positions[k]))]
        is_numeric = ~self.encoded_
        is_numeric[unknown] = False
        starts, numeric = self._starts(), given.positions[is_numeric]
        float32 = schema_of(numeric_columns(frame, numeric, "OneHotEncoder")).float32
        dtype = np.dtype(np.float32 if float32 and len(numeric) else np.float64)
        if frame.device is not None:
            job = partial(self._dense_on_gpu, frame, given.positions, dtype)
            return dispatch(job, name="OneHotEncoder", backend="auto", work=0, device=frame.device)
        shape, levels = (frame.n_rows, int(starts[-1])), iter(self.categories_)
        if not self.sparse_output:
            what, way_out = f"Encoding as {shape[1]:,} columns", "Pass sparse_output=True."
            check_memory(host, what, dtype.itemsize * shape[0] * shape[1], way_out)
        # Each feature gives each row one entry, which may be a zero.
        places = np.empty((len(self.encoded_), frame.n_rows), np.int32)
        values = np.empty(places.shape, dtype)
        for k, position in enumerate(given.positions.tolist()):
            if self.encoded_[k]:
                codes = self._codes(frame, position, next(levels))
                places[k], values[k] = np.where(codes < 0, 0, starts[k] + codes), codes >= 0
            elif not is_numeric[k]:
                self._codes(frame, position, np.empty(0, object))  # Refuses them, unless asked.
                coded = frame.column(position).codes()
                places[k], values[k] = (
                    starts[k],
                    np.where(coded.codes < len(coded.levels), 0, np.nan),
                )
            else:
                places[k], values[k] = starts[k], _finite_or_nan(frame, position)
        pointers = np.arange(frame.n_rows + 1) * len(places)
        pointers = pointers.astype(np.int32 if places.size < 2**31 else np.int64)
        made = sparse.csr_array((values.T.ravel(), places.T.ravel(), pointers), shape)
        made.eliminate_zeros()
        return made if self.sparse_output else made.toarray()

    def _dense_on_gpu(
        self, frame: Frame, positions: NDArray[np.intp], dtype: np.dtype[Any], backend: Backend
    ) -> Array:
        xp, starts, levels = backend.xp, self._starts().tolist(), iter(self.categories_)
        what, size = f"Encoding as {starts[-1]:,} columns", dtype.itemsize * starts[-1]
        way_out = "Pass sparse_output=True."
        check_memory(backend, what, size * frame.n_rows, way_out)
        made = xp.empty((frame.n_rows, starts[-1]), dtype)
        for k, position in enumerate(positions.tolist()):
            if self.encoded_[k]:
                codes = self._codes(frame, position, own := next(levels))
                made[:, starts[k] : starts[k + 1]] = codes[:, None] == xp.arange(len(own))
            else:
                made[:, starts[k]] = _finite_or_nan(frame, position)
        return made

    def _codes(self, frame: Frame, position: int, levels: NDArray[Any]) -> Array:
        known = {level: code for code, level in enumerate(levels)}
        unknown = _NOWHERE if self.handle_unknown == "ignore" else _REFUSED
        missing = _REFUSED if self.handle_missing == "error" else known.get(None, _NOWHERE)
        coded = frame.column(position).codes()
        recode = [*(known.get(_plain(level), unknown) for level in coded.levels), missing]
        xp = namespace_of(coded.codes)
        codes = xp.asarray(np.array(recode, np.int32))[coded.codes]
        for row in xp.flatnonzero(codes == _REFUSED)[:1].tolist():
            if (code := int(coded.codes[row])) == len(coded.levels):
                raise _missing_error(_title(frame, position), f" in row {row:,}")
            raise ValueError(
                f"Column {_title(frame, position)!r} has {_plain(coded.levels[code])!r}"
                f' in row {row:,}, a level that fit did not see. handle_unknown="ignore" gives '
                "zeros for it."
            )
        return codes


def _plain(level: Any) -> Any:
    """NumPy's scalars as Python's, so that a level is the same whichever library held it."""
    if isinstance(level, np.datetime64):
        level = level.astype("M8[us]")
    return level.item() if isinstance(level, np.generic) else level


def _title(frame: Frame, position: int) -> Any:
    return position if frame.names is None else frame.names[position]


def _missing_error(title: Any, where: str) -> ValueError:
    return ValueError(
        f'Column {title!r} has a missing value{where}. Fill it, or pass handle_missing="column".'
    )


def _finite_or_nan(frame: Frame, position: int) -> Any:
    values = as_floats(frame.column(position).numbers()[:])
    xp = namespace_of(values)
    for row in xp.flatnonzero(xp.isinf(values))[:1].tolist():
        raise ValueError(
            f"OneHotEncoder cannot take infinity: column {_title(frame, position)!r} has it in "
            f"row {row:,}. Replace or drop it."
        )
    return values


def _gaps(dataset: Dataset) -> list[bool]:
    """Which qualitative attributes have a missing value."""
    sizes = [len(levels) for levels in schema_of(dataset).levels]
    found = [False] * len(sizes)
    for chunk in dataset._source.chunks() if sizes else ():
        for k, size in enumerate(sizes):
            strip: Any = chunk.codes.strip(slice(k, k + 1))
            codes = strip.arrays[0] if hasattr(strip, "arrays") else strip
            found[k] |= int(codes.max()) == size
    return found


def _holds_labels(frame: Frame, position: int) -> bool:
    return (column := frame.column(position)).qualitative and not is_boolean(column)


def _without_values(dataset: Dataset) -> NDArray[np.intp]:
    """Which quantitative attributes are all gaps. The first row rules out nearly every one."""
    left = np.arange(schema_of(dataset).n_quantitative)
    for chunk in dataset._source.chunks() if len(left) else ():
        for values in chunk.values.rows(0, 1), chunk.values:
            left = left.compress([_is_empty(values.strip(slice(k, k + 1))) for k in left.tolist()])
        if not len(left):
            break
    return left


def _is_empty(strip: Any) -> bool:
    values = strip.arrays[0][strip.start : strip.stop] if hasattr(strip, "arrays") else strip
    return bool(namespace_of(values).isnan(values).all())


def _declares_order(survey: InputColumns, position: int) -> bool:
    if survey.example is None:
        return True
    if is_from("polars", survey.table, "DataFrame"):
        return is_from("polars", survey.table.dtypes[position], "Enum")
    column = survey.example.column(position)
    if not is_from("pyarrow", kind := getattr(column, "type", None), "DictionaryType"):
        return isinstance(column, CodedColumn)
    from fastmeta.data.files import detected_in
    from fastmeta.data.files.cells import LEVELS

    # The readers of these formats give any text a dictionary, in order of appearance.
    schema = getattr(survey.table, "schema", None)
    return (
        kind != LEVELS or not schema or detected_in(schema).get("format") not in ("csv", "parquet")
    )
