"""A device array held in NumPy, which refuses what CuPy refuses or leaves undefined."""

from functools import partial
from types import SimpleNamespace

import cupy
import numpy as np

from tests.cuda_harness.card import card
from tests.cuda_harness.signatures import check_call

_DLPACK_CUDA = 2
_SORTS = {"sort", "argsort"}


def unwrap(value):
    """The NumPy form of an argument of a device operation."""
    if isinstance(value, DeviceArray):
        if value._device != card.current:
            raise ValueError(f"the array is on GPU {value._device}, not on the current one")
        return value._memory
    if isinstance(value, np.ndarray):
        raise TypeError("a host array in a device operation: upload it with xp.asarray")
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(unwrap, value))
    return value


def wrap(value):
    """The device form of a result. As in CuPy, a reduction gives a 0-d array."""
    if isinstance(value, np.ndarray | np.generic):
        return DeviceArray(np.asarray(value))
    if isinstance(value, list | tuple):
        items = [wrap(item) for item in value]
        if hasattr(value, "_fields"):
            return type(value)(*items)
        return type(value)(items)
    return value


def observed(operation, arguments, result):
    """The device form of a result, of which the card has been told."""
    result = wrap(result)
    card.observe(operation, unwrap(arguments), unwrap(result))
    return result


def checked(real, implementation, name):
    """``implementation``, behind the signature of CuPy's ``real`` and for device arrays only."""

    def call(*arguments, **keywords):
        check_call(real, len(arguments), tuple(keywords))
        if isinstance(real, cupy.ufunc) and any(isinstance(v, list | tuple) for v in arguments):
            raise TypeError(f"cupy.{name} takes no list or tuple")
        plain = {key: unwrap(value) for key, value in keywords.items()}
        if name in _SORTS:
            in_place = implementation is np.ndarray.sort
            _check_sort(unwrap(arguments[0]), plain.get("kind"), in_place)
            plain["kind"] = "stable"  # As all of CuPy's sorts are.
        with np.errstate(all="ignore"):  # A GPU raises no floating-point warnings.
            result = implementation(*unwrap(arguments), **plain)
        result = observed(name, arguments, result)
        return result if keywords.get("out") is None else keywords["out"]

    return call


def _check_sort(array, kind, in_place):
    if kind not in (None, "stable"):
        raise ValueError("CuPy sorts with kind=None or 'stable' only")
    if in_place and not array.flags.c_contiguous:
        raise NotImplementedError("CuPy sorts in place only what is C-contiguous")
    if array.ndim == 1 and array.dtype.kind == "f" and np.isnan(array).any():
        raise ValueError("CuPy's radix sort puts a NaN first or last, by its sign bit")


def _index(key):
    """CuPy uploads host arrays that are used as indices."""
    if isinstance(key, tuple):
        return tuple(map(_index, key))
    if isinstance(key, slice):
        return slice(*(_bound(part) for part in (key.start, key.stop, key.step)))
    return key if isinstance(key, np.ndarray) else unwrap(key)


def _bound(part):
    return int(part) if isinstance(part, DeviceArray) else part


class DeviceArray:
    __slots__ = ("__weakref__", "_device", "_memory")
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, memory, device=None):
        if memory.dtype.kind not in "biufc" or not memory.dtype.isnative:
            raise TypeError(f"CuPy has no dtype {memory.dtype}")
        self._memory, self._device = memory, card.current if device is None else device
        card.operations += 1
        if memory.base is None:
            card.largest_array_bytes = max(card.largest_array_bytes, memory.nbytes)

    shape = property(lambda self: self._memory.shape)
    dtype = property(lambda self: self._memory.dtype)
    device = property(lambda self: SimpleNamespace(id=self._device))
    data = property(lambda self: SimpleNamespace(ptr=self._memory.ctypes.data))

    @property
    def flags(self):
        names = "c_contiguous", "f_contiguous", "owndata"
        return SimpleNamespace(**{name: getattr(self._memory.flags, name) for name in names})

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        real, member = getattr(cupy.ndarray, name), getattr(np.ndarray, name)
        if not callable(member):
            value = getattr(self._memory, name)
            if isinstance(value, np.ndarray):
                card.observe(name, [self._memory], value)
            return wrap(value)
        return partial(checked(real, member, name), self)

    def get(self, stream=None, order="C", out=None, blocking=True):
        card.observe("get", [self._memory])
        card.downloads += 1
        card.downloaded_bytes += self._memory.nbytes
        if out is None:
            return self._memory.copy(order)
        _require_alike(self._memory, out)
        out[...] = self._memory
        return out

    def set(self, arr, stream=None):
        _require_alike(self._memory, arr)
        card.observe("set")
        card.uploaded_bytes += arr.nbytes
        self._memory[...] = arr

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __getitem__(self, key):
        key = _index(key)
        result = self._memory[key]
        if isinstance(result, np.generic):  # CuPy gives a 0-d view.
            result = self._memory[(*key, ...) if isinstance(key, tuple) else (key, ...)]
        card.observe("getitem", [self._memory, key], result)
        return DeviceArray(np.asarray(result), self._device)

    def __setitem__(self, key, value):
        key, value = _index(key), unwrap(value)
        if isinstance(value, list | tuple):
            raise TypeError("CuPy assigns no list or tuple to an array")
        with np.errstate(all="ignore"):
            self._memory[key] = value
            card.observe("setitem", [self._memory, key, value])
            parts = key if isinstance(key, tuple) else (key,)
            if np.ndim(value) and any(isinstance(part, np.ndarray | list) for part in parts):
                stored = self._memory[key]
                given = np.broadcast_to(value, stored.shape).astype(stored.dtype)
                if not np.array_equal(stored, given, equal_nan=True):
                    raise IndexError("an assignment with repeated indices is undefined on a GPU")

    def __len__(self):
        return len(self._memory)

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __repr__(self):
        return f"DeviceArray({self._memory!r})"

    def __format__(self, specification):
        return format(self.get(), specification)

    def __reduce__(self):
        raise TypeError("a pickled device array would not load without a GPU")

    def __deepcopy__(self, memo):
        return self.copy()

    def __array__(self, *arguments, **keywords):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use .get().")

    def __array_function__(self, function, *arguments):
        raise TypeError(f"numpy.{function.__name__} on a device array: use xp.{function.__name__}")

    @property
    def __cuda_array_interface__(self):
        card.exported[self.data.ptr] = self
        return {**self._memory.__array_interface__, "version": 3}

    def __dlpack_device__(self):
        return _DLPACK_CUDA, self._device

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return _Capsule(self._memory)


class _Capsule:
    """What ``__dlpack__`` gives. Only the stand-in's ``from_dlpack`` can open it."""

    def __init__(self, memory):
        self.memory = memory


def _require_alike(memory, host):
    if not isinstance(host, np.ndarray) or (host.dtype, host.shape) != (memory.dtype, memory.shape):
        raise TypeError("a copy between host and device needs equal dtypes and shapes")
    if not (memory.flags.c_contiguous or memory.flags.f_contiguous):
        raise RuntimeError("a copy between host and device needs a contiguous device array")


def _operator(operation, prefix):
    name = f"__{prefix}{operation}__"

    def method(self, *other):
        if other and isinstance(other[0], list | tuple):
            raise TypeError("CuPy's operators take no list or tuple")
        with np.errstate(all="ignore"):
            result = getattr(unwrap(self), name)(*unwrap(other))
        if result is NotImplemented:
            return result
        result = observed(operation, (*other, self) if prefix == "r" else (self, *other), result)
        return self if prefix == "i" else result

    return method


_ARITHMETIC = "add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift"
for _name in f"{_ARITHMETIC} lt le gt ge eq ne neg pos abs invert".split():
    for _prefix in ("", "r", "i"):
        if hasattr(cupy.ndarray, _method := f"__{_prefix}{_name}__"):
            setattr(DeviceArray, _method, _operator(_name, _prefix))
for _type in (bool, int, float):
    setattr(DeviceArray, f"__{_type.__name__}__", lambda self, cast=_type: cast(self.get()))
