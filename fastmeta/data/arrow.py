"""Arrow columns, read through their buffers: Arrow's own ``to_numpy`` would import pandas."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastmeta.data.codes import Codes, encode_array, without_missing_levels
from fastmeta.data.values import Numbers, as_floats
from fastmeta.errors import nested_type

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def _bits(buffer: Any, offset: int, size: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(buffer, np.uint8)[offset // 8 : (offset + size + 7) // 8]
    return np.unpackbits(packed, bitorder="little")[offset % 8 :][:size].view(np.bool_)


def _nulls(array: Any) -> NDArray[np.bool_]:
    return ~_bits(array.buffers()[0], array.offset, len(array))


def _stored(array: Any) -> NDArray[Any]:
    """A view of the fixed-width values of a non-empty array, whatever lies under the nulls."""
    kind = array.type
    if pa.types.is_boolean(kind):
        return _bits(array.buffers()[1], array.offset, len(array))
    letter = (
        "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    )
    size = kind.bit_width // 8
    return np.frombuffer(array.buffers()[1], f"{letter}{size}", len(array), array.offset * size)


def _to_numbers(array: Any) -> NDArray[Any]:
    kind = array.type
    if pa.types.is_null(kind) or not len(array):
        return np.full(len(array), np.nan)
    if pa.types.is_decimal(kind):
        return _to_numbers(array.cast(pa.float64()))
    values = _stored(array)
    if pa.types.is_date32(kind):
        values = values * 86_400.0
    elif pa.types.is_temporal(kind):
        values = values / _TICKS_PER_SECOND[getattr(kind, "unit", "ms")]
    return np.where(_nulls(array), np.nan, as_floats(values)) if array.null_count else values


class _ChunkedNumbers:
    """Converts only the rows that are asked for."""

    def __init__(self, chunks: list[Any]) -> None:
        plain = pa.types.is_floating(chunks[0].type) or pa.types.is_integer(chunks[0].type)
        self.chunks = [_stored(c) if plain and not c.null_count else c for c in chunks]
        self.starts = [0, *accumulate(map(len, chunks))]

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, stop, _ = rows.indices(len(self))
        pieces = []
        while start < stop:
            k = bisect_right(self.starts, start) - 1
            piece = self.chunks[k][start - self.starts[k] : stop - self.starts[k]]
            pieces.append(piece if isinstance(piece, np.ndarray) else _to_numbers(piece))
            start += len(piece)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces or [np.empty(0)])


def _is_text(kind: Any) -> bool:
    return "string" in str(kind) or "binary" in str(kind)


def _in_usual_type(column: Any) -> Any:
    """Arrow cannot count the values of a run-end encoded column, or of narrow decimals."""
    if pa.types.is_run_end_encoded(column.type) and not column.type.value_type.num_fields:
        import pyarrow.compute as pc

        column = pc.run_end_decode(column)
    if pa.types.is_decimal(kind := column.type) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    return column


class ArrowColumn:
    def __init__(self, column: Any, name: str) -> None:
        column = _in_usual_type(column)
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        kind = column.type
        cell = kind.value_type if pa.types.is_dictionary(kind) else kind
        if pa.types.is_nested(cell) or pa.types.is_interval(cell) or hasattr(cell, "storage_type"):
            raise nested_type(name, kind)
        self.chunks = [chunk for chunk in chunks if len(chunk)]
        self.type = kind
        self.qualitative = (
            pa.types.is_boolean(kind) or pa.types.is_dictionary(kind) or _is_text(kind)
        )

    def __len__(self) -> int:
        return sum(map(len, self.chunks))

    def numbers(self) -> Numbers:
        if not self.chunks:
            return np.empty(0)
        numbers = _ChunkedNumbers(self.chunks)
        whole = numbers.chunks[0]
        return whole if len(self.chunks) == 1 and isinstance(whole, np.ndarray) else numbers

    def codes(self) -> Codes:
        if not self.chunks or pa.types.is_null(self.type):
            return Codes(np.zeros(len(self), np.int8), [])
        if pa.types.is_dictionary(self.type):
            return _dictionary_codes(self.chunks)
        if _is_text(self.type) or pa.types.is_decimal(self.type) or pa.types.is_temporal(self.type):
            return _dictionary_codes(pa.chunked_array(self.chunks).dictionary_encode().chunks)
        # Not through floats, which would merge identifiers above 2**53.
        values = np.concatenate([_stored(chunk) for chunk in self.chunks])
        if not any(chunk.null_count for chunk in self.chunks):
            return encode_array(values)
        nulls = [_nulls(c) if c.null_count else np.zeros(len(c), bool) for c in self.chunks]
        return encode_array(np.ma.MaskedArray(values, np.concatenate(nulls)))


def _dictionary_codes(chunks: list[Any]) -> Codes:
    levels: list[Any] = []
    pieces, previous, first = [], None, 0
    for chunk in chunks:
        dictionary = chunk.dictionary
        if previous is None or not dictionary.equals(previous):
            previous, first = dictionary, len(levels)
            levels += dictionary.to_pylist()
        indices = chunk.indices
        codes = _stored(indices).astype(np.int32) + first
        pieces.append(np.where(_nulls(indices), -1, codes) if indices.null_count else codes)
    return without_missing_levels(np.concatenate(pieces), levels)
