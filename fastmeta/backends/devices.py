"""Recognises arrays that live on a GPU, without importing CuPy for those that do not."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cuda.library import xp
from fastmeta.backends.protocol import Array
from fastmeta.errors import missing_extra

_DLPACK_CUDA = (2, 13)  # Device memory and managed memory.


def device_of(array: object) -> int | None:
    """The GPU that holds an array with DLPack or the CUDA array interface; None for all else."""
    if isinstance(array, np.ndarray):
        return None
    if not hasattr(type(array), "__dlpack_device__"):
        return _device_by_interface(array)
    # Arrow's arrays are read on the host, and DLPack raises for those with nulls or text.
    if type(array).__module__.startswith("pyarrow"):
        return None
    kind, number = array.__dlpack_device__()  # type: ignore[attr-defined]
    return int(number) if kind in _DLPACK_CUDA else None


def _device_by_interface(array: object) -> int | None:
    if not isinstance(interface := getattr(array, "__cuda_array_interface__", None), dict):
        return None
    with _needing_cupy():
        runtime = xp.cuda.runtime
    address = interface["data"][0]  # 0 for an empty array, which lies nowhere.
    return int(runtime.pointerGetAttributes(address).device if address else runtime.getDevice())


@contextmanager
def _needing_cupy() -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise missing_extra("Input on a GPU", "CuPy", "cuda13") from None


def adopt(array: Any) -> Array:
    """A GPU array of any library as a CuPy array on the same memory."""
    with _needing_cupy():
        if isinstance(array, xp.ndarray):
            return array
    # On another GPU than the array's, PyTorch refuses to export and CuPy makes a copy.
    with on_device_of(array):
        if not hasattr(array, "__dlpack__"):
            return xp.asarray(array)
        return xp.from_dlpack(array.detach() if getattr(array, "requires_grad", False) else array)


def on_device_of(array: object) -> AbstractContextManager[Any]:
    """Makes the array's GPU the current one, for work on it that no dispatched job does."""
    if (number := device_of(array)) is None:
        return nullcontext()
    with _needing_cupy():
        return cast(AbstractContextManager[Any], xp.cuda.Device(number))


def namespace_of(array: Array) -> Any:
    """NumPy or CuPy, whichever the array belongs to."""
    return np if device_of(array) is None else xp


def to_host(array: Array) -> NDArray[Any]:
    return np.asarray(array if device_of(array) is None else adopt(array).get())
