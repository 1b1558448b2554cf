"""The quantitative attributes as rows in their own order, for work that is no fold."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import Array, Backend
from fastmeta.backends.devices import to_host
from fastmeta.backends.protocol.rescale import RescaleKernels
from fastmeta.backends.protocol.tiles import ColumnSet, Strip
from fastmeta.data.values import Values
from fastmeta.engine import fold
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance, check_memory
from fastmeta.engine.scheduler import Summaries
from fastmeta.errors import Cause, Refusal
from fastmeta.summaries.moments import Floats, Moments

ALL = slice(None)
_IMPUTE = "Impute or drop the missing values, or use probabilistic PCA, which takes them."


class RowSpan(NamedTuple):
    span: slice
    """Within the source."""
    values: Values

    @property
    def size(self) -> int:
        return int(self.span.stop - self.span.start)


def affine_map(n_columns: int, shift: Any = 0.0, spread: Any = 1.0, scale: Any = 1.0) -> Floats:
    """``(value * scale - shift) / spread``, as ``protocol/rescale.py`` takes it."""
    affine = np.empty((3, n_columns))
    affine[0], affine[1], affine[2] = scale, shift, spread
    return affine


def rows_per_step(backend: Backend, width: int) -> int:
    """For work that holds a few float64 arrays with this many values a row."""
    values = allowance(backend, 8 * backend.tile_values, 1 / 16) // 8
    return min(max(values // width, 1), backend.block_rows, fold.MAX_BLOCK_ROWS)


def layout_of(strip: Strip) -> str:
    columnar = isinstance(strip, ColumnSet) or abs(strip.strides[0]) < abs(strip.strides[1])
    return "F" if columnar else "C"


class RowReader:
    """Reads a source for the public call ``name``, and refuses the values that it cannot take."""

    def __init__(self, data: Summaries, name: str, *, allow_nan: bool = False) -> None:
        self.data, self.name, self.allow_nan = data, name, allow_nan
        self.backend, self.schema = data.backend, data.schema
        self.n_rows = data.schema.n_rows + data.schema.target.n_unlabelled
        self.n_columns = data.schema.n_quantitative
        self.dtype = np.dtype(np.float32 if data.schema.float32 else np.float64)

    def blocks(self, step: int | None = None) -> Iterator[RowSpan]:
        step, first = step or rows_per_step(self.backend, self.n_columns), 0
        for chunk in self.data.source.chunks():
            for rows in spans(chunk.n_rows, step):
                span = slice(first + rows.start, first + rows.stop)
                yield RowSpan(span, chunk.values.rows(rows.start, rows.stop))
            first += chunk.n_rows

    def read(
        self,
        rows: RowSpan,
        affine: Array,
        out: Array = None,
        bounds: tuple[float, float] = (-np.inf, np.inf),
    ) -> Array:
        """The mapped rows on the back end: in ``out``, or else in float64 and their own layout."""
        strip = rows.values.strip(ALL)
        if out is None:
            out = self.backend.xp.empty((rows.size, self.n_columns), order=layout_of(strip))
        gaps = self.backend.kernels(RescaleKernels).rescale(strip, affine, *bounds, out)
        n_nan, n_infinite = self.backend.to_host(gaps)
        if n_infinite or (n_nan and not self.allow_nan):
            self.refuse(rows)
        return out

    def whole(self, affine: Array, way_out: str, dtype: Any = np.float64) -> Array:
        """All mapped rows as one C-ordered matrix on the back end."""
        shape = self.n_rows, self.n_columns
        size = np.dtype(dtype).itemsize * shape[0] * shape[1]
        what = f"{self.name}'s copy of {shape[0]:,} x {shape[1]:,} values"
        check_memory(self.backend, what, size, way_out)
        out = self.backend.xp.empty(shape, dtype)

        def copy(rows: RowSpan) -> None:
            self.read(rows, affine, out[rows.span])

        list(self.backend.map(copy, self.blocks()))
        return out

    def fill(
        self, out: Array, function: Callable[[RowSpan], Array], home: int | None, width: int = 0
    ) -> Array:
        """``out[span] = function(rows)``. ``out`` is at ``home``; a row takes ``width`` values."""

        def store(rows: RowSpan) -> int:
            result = function(rows)
            out[rows.span] = self.backend.to_host(result) if home is None else result
            return int(rows.span.stop)

        step = rows_per_step(self.backend, max(width, self.n_columns))
        for done in self.backend.map(store, self.blocks(step)):
            self.data.report(done, self.n_rows)
        return out

    def empty(self, n_columns: int, home: int | None, order: str = "C") -> Array:
        """Room for a result with a line for each row, on the host or else on the back end."""
        xp = np if home is None else self.backend.xp
        return xp.empty((self.n_rows, n_columns), self.dtype, order)

    def pick(self, wanted: NDArray[np.intp]) -> Floats:
        """The rows at these ascending places, on the host."""
        picked = np.empty((len(wanted), self.n_columns))
        for rows in self.blocks():
            low, high = np.searchsorted(wanted, [rows.span.start, rows.span.stop])
            if low < high:
                picked[low:high] = _on_host(
                    rows.values.strip(ALL), wanted[low:high] - rows.span.start
                )
                if self._refused(picked[low:high]).any():
                    self.refuse(rows)
        return picked

    def evenly_spaced(self, most: int) -> Floats:
        return self.pick(np.linspace(0, self.n_rows - 1, min(most, self.n_rows)).astype(np.intp))

    def check(self, moments: Moments) -> Moments:
        """The engine's summaries skip NaN and infinity; this refuses what they have met."""
        skipped = moments.infinite if self.allow_nan else self.schema.n_rows - moments.count
        if skipped.any():
            self.refuse()
        return moments

    def refuse(self, within: RowSpan | None = None) -> NoReturn:
        for rows in self.blocks() if within is None else [within]:
            values = _on_host(rows.values.strip(ALL), ALL)
            for row, column in np.argwhere(self._refused(values))[:1]:
                missing = np.isnan(values[row, column])
                raise Refusal(
                    f"{self.name} cannot take {'NaN' if missing else 'infinity'}: column "
                    f"{self.schema.list_quantitative(np.array([column]))} has it in row "
                    f"{rows.span.start + row:,}.",
                    _IMPUTE if missing else "Replace or drop it.",
                    Cause.GAPS_IN_REDUCTION if missing else None,
                )
        raise ValueError(f"The input of {self.name} changed while it was being read.")

    def _refused(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return np.asarray(np.isinf(values) if self.allow_nan else ~np.isfinite(values))


def _on_host(strip: Strip, rows: Any) -> NDArray[Any]:
    if isinstance(strip, ColumnSet):
        return np.stack([array[strip.start : strip.stop][rows] for array in strip.arrays], axis=1)
    return to_host(strip[rows])
