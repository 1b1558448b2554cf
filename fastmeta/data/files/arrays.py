"""Arrow arrays from buffers: ``pa.array`` and ``to_numpy`` would import pandas, which is slow."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def _validity(present: NDArray[np.bool_] | None) -> Any:
    if present is None or present.all():
        return None
    return pa.py_buffer(np.packbits(present, bitorder="little"))


def from_numpy(values: NDArray[Any], present: NDArray[np.bool_] | None = None) -> pa.Array:
    """A vector of numbers or datetimes, null where ``present`` is False."""
    data = pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [_validity(present), data])


def from_texts(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)]).astype(np.int32)
    present = np.array([text is not None for text in texts], dtype=bool)
    buffers = [_validity(present), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def from_codes(codes: Sequence[int | None]) -> pa.Array:
    """Dictionary indices, null where None."""
    values = np.array([-1 if code is None else code for code in codes], dtype=np.int32)
    return from_numpy(np.maximum(values, 0), values >= 0)


def to_numpy(numbers: pa.Array) -> NDArray[Any]:
    """A view of signed integers that have no null."""
    dtype = np.dtype(f"i{numbers.type.byte_width}")
    if not len(numbers):
        return np.empty(0, dtype)
    return np.frombuffer(numbers.buffers()[1], dtype, len(numbers), numbers.offset * dtype.itemsize)


def keep_where(values: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, values, pa.nulls(len(values), values.type))


def first_match(texts: pa.Array, pattern: str) -> int | None:
    places = pc.indices_nonzero(pc.match_substring_regex(texts, pattern))
    return int(places[0].as_py()) if len(places) else None


def map_non_ascii(texts: pa.Array, function: Callable[[str], str]) -> pa.Array:
    """Apply a function that leaves ASCII as it is."""
    if pc.all(pc.string_is_ascii(texts)).as_py() is not False:
        return texts
    return from_texts([text and function(text) for text in texts.to_pylist()])
