"""What the scalers share: they change the numeric columns, and pass the others through."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fastmeta.backends import Array
from fastmeta.data.rebuild import assemble, plain_numbers, rebuild, take_columns
from fastmeta.data.roles import ColumnKeys
from fastmeta.engine.dataset import compute
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import check_budget
from fastmeta.estimator import Estimator, Input
from fastmeta.preprocessing.columns import with_blanks
from fastmeta.progress import Progress
from fastmeta.summaries.moments import Floats
from fastmeta.summaries.rows.numeric import InputColumns, Mask, home_of, numeric_columns
from fastmeta.summaries.rows.reader import ALL, RowReader, RowSpan, affine_map, layout_of
from fastmeta.summaries.sparse import canonical

Result = TypeVar("Result")

UNBOUNDED = (-np.inf, np.inf)
SECONDS_PER_VALUE = 1e-9


class NumericTransformer(Estimator):
    _allows_nan = True
    categorical: ColumnKeys
    backend: str | None
    scaled_: Mask

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The features' own names."""
        return self._input_names(input_features)

    def _passed_through(self) -> dict[int, int]:
        return {k: k for k in np.flatnonzero(~self.scaled_).tolist()}

    def _choose(self, survey: InputColumns) -> Mask:
        return survey.plain() & ~survey.named(self.categorical)

    def _map_dense(
        self,
        given: Input,
        chosen: Mask,
        fill: Callable[[RowReader, RowSpan, Array], object],
        order: str | None = None,
    ) -> Any:
        """``fill(reader, rows, out)`` writes the new values of the chosen features."""
        if not chosen.any():
            return _unchanged(given)
        name = type(self).__name__
        positions = given.positions[chosen]
        dataset = numeric_columns(with_blanks(given.frame, positions), positions, name)
        home = home_of(dataset)

        def job(data: Summaries) -> Array:
            reader, backend = RowReader(data, name, allow_nan=True), data.backend
            if given.frame.sparse:
                size = reader.dtype.itemsize * reader.n_rows * reader.n_columns
                way_out = "With MaxAbsScaler, or with_mean=False, a matrix stays sparse."
                check_budget(f"{name}'s dense result", size, backend.memory_budget(), way_out)
            layout = order or layout_of(next(reader.blocks(2)).values.strip(ALL))
            out = reader.empty(reader.n_columns, home, layout)

            def store(rows: RowSpan) -> None:
                if home == backend.device:
                    fill(reader, rows, out[rows.span])
                    return
                block = backend.xp.empty((rows.size, reader.n_columns), reader.dtype, layout)
                fill(reader, rows, block)
                out[rows.span] = backend.to_host(block)

            list(backend.map(store, reader.blocks()))
            return out

        made = compute(
            dataset,
            job,
            name=name,
            backend=self.backend,
            seconds_per_value=SECONDS_PER_VALUE,
            result_values=dataset.shape[0] * dataset.shape[1],
        )
        if chosen.all():
            return made
        columns, names = iter(made.T), given.frame.names or range(given.frame.n_columns)
        layout = [
            (names[position], next(columns) if changed else position)
            for position, changed in zip(given.positions.tolist(), chosen, strict=True)
        ]
        return assemble(given.table, given.frame, layout)


class ColumnScaler(NumericTransformer):
    """``(x - shift) / spread`` for each column. A subclass's fit ends in ``_set_map``."""

    progress: Progress
    _affine: Floats

    def inverse_transform(self, X: Any) -> Any:
        """Undo ``transform``. What it clipped stays clipped."""
        check_is_fitted(self)
        return self._apply("_inverse_chunk", X, warn=False)

    def _check_options(self) -> None:
        """Refuse wrong parameters."""

    def _measured(
        self,
        survey: InputColumns,
        chosen: Mask,
        measure: Callable[[RowReader], Result],
        **cost: Any,
    ) -> Result:
        name = type(self).__name__
        return compute(
            survey.numbers(name, chosen),
            lambda data: measure(RowReader(data, name, allow_nan=True)),
            name=name,
            backend=self.backend,
            progress=self.progress,
            **cost,
        )

    def _bounds(self) -> tuple[float, float]:
        return UNBOUNDED

    def _set_map(self, counts: Any, scale: Floats, shift: Floats | None, spread: Floats) -> Floats:
        """The last two are times ``scale``. Gives the spread in the column's own unit."""
        spread = np.where((counts > 0) & (spread > 0), spread, scale)
        offset = 0.0 if shift is None else np.where(counts > 0, shift, 0.0)
        self._affine = affine_map(len(spread), offset, spread, scale)
        self._shifts = shift is not None
        self.n_samples_seen_ = counts.astype(np.int64)
        return unscaled(spread, scale)

    def _transform_chunk(self, given: Input) -> Any:
        return self._rescale(given, self._affine, self._bounds())

    def _inverse_chunk(self, given: Input) -> Any:
        scale, shift, spread = self._affine
        return self._rescale(given, np.stack([spread, -shift, scale]), UNBOUNDED)

    def _rescale(self, given: Input, affine: Floats, bounds: tuple[float, float]) -> Any:
        def fill(reader: RowReader, rows: RowSpan, out: Array) -> None:
            reader.read(rows, reader.backend.xp.asarray(affine), out, bounds)

        if self._shifts or (matrix := sparse_copy(given, type(self).__name__)) is None:
            # A column with no value in fit had no type to speak of, and may turn out to be text.
            chosen, empty = self.scaled_.copy(), self.n_samples_seen_ == 0
            if empty.any():
                places = np.flatnonzero(chosen)[empty]
                chosen[places] = plain_numbers(given.frame, given.positions[places])
                affine = np.ascontiguousarray(affine[:, chosen[self.scaled_]])
            return self._map_dense(given, chosen, fill)
        factor, divisor = terms = np.ones((2, len(self.scaled_)))
        terms[:, self.scaled_] = affine[::2]
        matrix.data[:] = matrix.data * factor[matrix.indices] / divisor[matrix.indices]
        return matrix.asformat(given.table.format)


def sparse_copy(given: Input, name: str) -> Any:
    """The features as a CSR matrix of its own; None unless the input is sparse."""
    frame: Any = given.frame
    if not frame.sparse:
        return None
    whole = len(given.positions) == frame.n_columns
    matrix = canonical(frame.matrix.copy() if whole else frame.matrix[:, given.positions])
    for entry in np.flatnonzero(np.isinf(matrix.data))[:1]:
        row = np.searchsorted(matrix.indptr, entry, "right") - 1
        raise ValueError(
            f"{name} cannot take infinity: column {matrix.indices[entry]} has "
            f"it in row {row:,}. Replace or drop it."
        )
    return matrix


def _unchanged(given: Input) -> Any:
    if (names := given.frame.names) is None:
        return take_columns(given.table, given.frame, given.positions)
    return rebuild(given.table, given.frame, [(names[k], k) for k in given.positions.tolist()])


def unscaled(values: Floats, scale: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return values / scale
