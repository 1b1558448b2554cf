"""Tallies between processes. They travel as bytes that hold host arrays only.

Bytes also keep tasks pure: a merge cannot change a state that Dask may hand out again after a
worker has died.
"""

import io
import pickle
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np

from fastmeta.backends import Backend
from fastmeta.backends.devices import device_of, to_host
from fastmeta.engine.scheduler import Request

_BACKEND = "backend"


def pack(value: Any, backend: Backend) -> bytes:
    copies: dict[int, tuple[Any, Any]] = {}  # Two names for one array must stay one array.

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: Any) -> Any:
            if part is backend:
                return _BACKEND
            if backend.device is None or device_of(part) is None:
                return None
            if id(part) not in copies:
                copies[id(part)] = (part, to_host(part))
            return copies[id(part)][1]

    stream = io.BytesIO()
    Packer(stream, protocol=4).dump(value)  # Protocol 5 would keep read-only arrays read-only.
    return stream.getvalue()


def unpack(packed: bytes, backend: Backend) -> Any:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, part: Any) -> Any:
            return backend if isinstance(part, str) else part

    return Unpacker(io.BytesIO(packed)).load()


def uploaded(value: Any, backend: Backend) -> Any:
    """The arguments of a tally, made on the host, for a worker's own back end.

    Arrays move, and so do tuples and lists of nothing but arrays. Any other object stays as it is.
    """
    if isinstance(value, np.ndarray):
        return backend.xp.asarray(value)
    if isinstance(value, tuple | list) and all(isinstance(part, np.ndarray) for part in value):
        make = getattr(value, "_make", type(value))
        return make(map(backend.xp.asarray, value))
    return value


def start_on(request: Request, backend: Backend) -> Any:
    """The tally that ``scheduler.tally_of`` asked for."""
    moved = {name: uploaded(value, backend) for name, value in request.kwargs.items()}
    return request.kind(backend, *(uploaded(value, backend) for value in request.args), **moved)
