"""``cupy`` and ``cupyx`` on NumPy. A name or keyword exists only if the real CuPy has it too."""

import ast
import inspect
import time
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace

import cupy
import cupyx
import numpy as np

from tests.cuda_harness.arrays import DeviceArray, checked, observed, unwrap
from tests.cuda_harness.card import card
from tests.cuda_harness.emulator import RawModule
from tests.cuda_harness.signatures import check_call, function_like

_GARBAGE = 0x7B
# These take shapes, types or scalars. Any other function needs a device array to work on.
_NEED_NO_ARRAY = {
    *("zeros", "ones", "full", "empty", "arange", "linspace", "logspace", "eye", "identity", "tri"),
    *("triu_indices", "tril_indices", "diag_indices", "indices", "broadcast_shapes", "isscalar"),
    *("result_type", "promote_types", "can_cast", "issubdtype", "min_scalar_type"),
}
_linalg_errors = ContextVar("linalg_errors", default="ignore")


class Namespace:
    """A module of CuPy: ``own`` members as they are, and the others taken from ``host``."""

    def __init__(self, real, host=None, **own):
        self._real, self._host = real, host
        for name, member in own.items():
            getattr(real, name)
            setattr(self, name, member)

    def __getattr__(self, name):
        real = getattr(self._real, name)
        if isinstance(real, type | int | float | str | None):
            return real
        member = getattr(self._host, name)
        if isinstance(real, ModuleType):
            member = Namespace(real, member)
        elif callable(real):
            member = _function(name, real, member)
        setattr(self, name, member)
        return member


def _function(name, real, implementation):
    call = checked(real, implementation, name)

    def function(*arguments, **keywords):
        if name not in _NEED_NO_ARRAY and not _has_array([*arguments, *keywords.values()]):
            raise TypeError(f"cupy.{name} was given no device array")
        return call(*arguments, **keywords)

    if isinstance(real, cupy.ufunc):
        for method in ("at", "outer", "reduce", "accumulate", "reduceat"):
            setattr(function, method, _ufunc_method(name, method, implementation))
    return function


def _has_array(value):
    if isinstance(value, list | tuple):
        return any(map(_has_array, value))
    return isinstance(unwrap(value), np.ndarray)


def _ufunc_method(name, method, implementation):
    supported = {
        "at": ("add", "subtract", "maximum", "minimum", "bitwise_and", "bitwise_or", "bitwise_xor"),
        "reduce": ("add", "multiply", "maximum", "minimum"),
        "accumulate": ("add", "multiply"),
        "reduceat": ("add",),
    }

    def call(*arguments, **keywords):
        if name not in supported.get(method, (name,)):
            raise NotImplementedError(f"cupy.{name}.{method} is not supported")
        if method == "at" and arguments[0].dtype.kind == "f" and name in ("add", "subtract"):
            raise TypeError("a float sum made of atomics varies from run to run")
        result = getattr(implementation, method)(*unwrap(arguments), **keywords)
        return observed(f"{name}.{method}", arguments, result)

    return call


def _upload(real, implementation):
    def call(source, *arguments, **keywords):
        check_call(real, 1 + len(arguments), tuple(keywords))
        keywords.pop("blocking", None)
        if not isinstance(source, DeviceArray) and hasattr(source, "__cuda_array_interface__"):
            source = card.exported[source.__cuda_array_interface__["data"][0]]
            source = (
                source if source._device == card.current else DeviceArray(source._memory.copy())
            )
        if isinstance(source, DeviceArray):
            result = implementation(source._memory, *arguments, **keywords)
            card.observe("asarray", [source._memory], result)
            return source if result is source._memory else DeviceArray(result)
        if isinstance(source, list | tuple) and any(isinstance(v, DeviceArray) for v in source):
            source = unwrap(source)
        result = implementation(source, *arguments, **keywords).copy("A")
        card.observe("upload")
        card.uploaded_bytes += result.nbytes
        return DeviceArray(result)

    return call


def _with_garbage(allocate):
    def call(*arguments, **keywords):
        array = allocate(*arguments, **keywords)
        array.ravel("K").view(np.uint8)[:] = 1 if array.dtype == bool else _GARBAGE
        return array

    return call


def _from_dlpack(array, *, device=None, copy=None):
    if array.__dlpack_device__()[0] not in (2, 13):
        raise BufferError("CuPy's from_dlpack takes arrays on a GPU only")
    memory = array.__dlpack__(stream=1).memory
    return DeviceArray(memory.copy() if copy else memory.view())


def _asnumpy(array, stream=None, order="C"):
    return array.get(order=order) if isinstance(array, DeviceArray) else np.asarray(array)


def _silently_failing(factorise):
    """cuSOLVER's failures raise nothing, unless ``cupyx.errstate(linalg="raise")``."""

    def one(*matrices):
        try:
            return factorise(*matrices)
        except np.linalg.LinAlgError:
            if _linalg_errors.get() == "raise":
                raise
            if matrices[0].ndim > 2:
                return np.stack([one(*parts) for parts in zip(*matrices, strict=True)])
            return np.full_like(matrices[-1], np.nan)

    return one


@contextmanager
def _errstate(*, linalg):
    token = _linalg_errors.set(linalg)
    try:
        yield
    finally:
        _linalg_errors.reset(token)


def _lexsort(keys):
    if not isinstance(keys, np.ndarray):
        raise TypeError("cupy.lexsort takes one array, not a tuple")
    return np.lexsort(keys)


class _Device:
    def __init__(self, device=None):
        self.id = card.current if device is None else device

    def __enter__(self):
        self._previous, card.current = card.current, self.id
        return self

    def __exit__(self, *error):
        card.current = self._previous


class _Event:
    """An emulated launch has finished when it returns, so the host's clock times it."""

    def synchronize(self):
        card.observe("synchronize")
        card.launches_awaited = max(card.launches_awaited, self.queued)


def _record(event=None):
    event = event or _Event()
    event.queued, event.seconds = card.launches.total(), time.perf_counter()
    return event


def _properties(device):
    major, minor = card.capability
    return {"name": b"Emulator", "major": major, "minor": minor, "totalGlobalMem": card.total_bytes}


def _attribute(attribute, device):
    runtime = cupy.cuda.runtime
    return {
        runtime.cudaDevAttrMaxSharedMemoryPerBlockOptin: card.shared_bytes,
        runtime.cudaDevAttrMultiProcessorCount: 4,
    }[attribute]


def _overriding(host, **members):
    return SimpleNamespace(**{**{name: getattr(host, name) for name in host.__all__}, **members})


def _cupy():
    runtime = Namespace(
        cupy.cuda.runtime,
        getDevice=lambda: card.current,
        getDeviceCount=lambda: card.count,
        getDeviceProperties=_properties,
        deviceGetAttribute=_attribute,
        pointerGetAttributes=lambda address: SimpleNamespace(device=card.exported[address]._device),
        memGetInfo=lambda: (card.total_bytes - card.used_bytes, card.total_bytes),
    )
    stream = Namespace(
        cupy.cuda.Stream, synchronize=lambda: card.observe("synchronize"), record=_record
    )
    sizes = dict.fromkeys(("free_bytes", "used_bytes", "get_limit", "free_all_blocks"), lambda: 0)
    pool = Namespace(cupy.cuda.MemoryPool, **sizes)
    failing = {n: _silently_failing(getattr(np.linalg, n)) for n in ("cholesky", "solve", "inv")}
    empty = {name: _with_garbage(getattr(np, name)) for name in ("empty", "empty_like")}
    return Namespace(
        cupy,
        _overriding(np, **empty, lexsort=_lexsort, random=None),
        ndarray=DeviceArray,
        RawModule=RawModule,
        array=_upload(cupy.array, np.array),
        asarray=_upload(cupy.asarray, np.asarray),
        asnumpy=_asnumpy,
        from_dlpack=_from_dlpack,
        get_default_memory_pool=lambda: pool,
        linalg=Namespace(cupy.linalg, _overriding(np.linalg, **failing)),
        cuda=Namespace(
            cupy.cuda,
            runtime=runtime,
            Device=_Device,
            Event=_Event,
            get_current_stream=lambda: stream,
            get_elapsed_time=lambda start, end: 1000 * (end.seconds - start.seconds),
        ),
    )


def _declared_in(package):
    """The functions of a package that cannot be imported without cuBLAS, from its source."""
    folder = Path(inspect.getfile(cupyx)).parents[1].joinpath(*package.split("."))
    nodes = [node for file in folder.glob("*.py") for node in ast.parse(file.read_text()).body]
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef))
    return SimpleNamespace(**{node.name: function_like(node.name, node.args) for node in functions})


@cache
def load(package):
    """Stands in for ``fastmeta.backends.cuda.library.load``."""
    if package == "cupy":
        return _cupy()
    if package == "cupyx":
        return Namespace(cupyx, errstate=_errstate, empty_pinned=_with_garbage(np.empty))
    real = _declared_in(package) if package == "cupyx.scipy.linalg" else import_module(package)
    return Namespace(real, import_module(package.removeprefix("cupyx.")))
