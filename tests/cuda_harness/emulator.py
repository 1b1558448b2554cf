"""``cupy.RawModule`` on the CPU: the same source text, and the same call to launch a kernel."""

import ctypes
import os
import re
import threading
from functools import cache

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tests.cuda_harness.arrays import DeviceArray, unwrap
from tests.cuda_harness.build import kernel_library, run_tool, runtime_library
from tests.cuda_harness.card import card

_SHARED_WITHOUT_ASKING = 48 * 1024
_one_launch_at_a_time = threading.Lock()
os.register_at_fork(after_in_child=_one_launch_at_a_time._at_fork_reinit)


class KernelFault(AssertionError):
    """A kernel did something that is undefined on a GPU."""


class RawModule:
    def __init__(self, *, code, options=(), name_expressions=()):
        self._code, self._names = code, tuple(name_expressions)

    def get_function(self, name):
        path, index = _built(self._code, self._names), self._names.index(name)
        file = re.match(r'(?:#line 1 "(.*)")?', self._code)[1]
        return RawKernel(name, path, index, module=f"{file}: {len(self._names)} kernels")


class RawKernel:
    max_dynamic_shared_size_bytes = 0

    def __init__(self, name, path, index, module):
        self._name, self._path, self._module = name, path, module
        library = ctypes.CDLL(path)
        self._entry, signature = library[f"entry_{index}"], library[f"signature_{index}"]
        signature.restype = ctypes.c_char_p
        codes = re.findall("(.)(..)", signature().decode())
        self._parameters = [(passing, np.dtype(code)) for passing, code in codes]

    def __call__(self, grid, block, args, *, shared_mem=0):
        if card.fault and card.launches.total() >= card.launches_before_fault:
            raise card.fault
        card.launches[self._name] += 1
        card.observe(f"launch {self._name}", [self._module])
        table = np.zeros((len(args), 5), np.uint64)  # emulator::Argument
        for row, parameter, value in zip(table, self._parameters, args, strict=True):
            self._fill(row, *parameter, value)
        addresses = table.ctypes.data + 40 * np.arange(len(args), dtype=np.uint64)
        shape = np.array([(*grid, 1, 1)[:3], (*block, 1, 1)[:3]], np.uint32)
        asked = shared_mem <= self.max_dynamic_shared_size_bytes
        limit = card.shared_bytes if asked and shared_mem else _SHARED_WITHOUT_ASKING
        instruction = np.zeros(1, np.uint64)
        pointers = (array.ctypes.data for array in (shape, addresses, table))
        options = shared_mem, limit, card.reverse, instruction.ctypes.data
        with _one_launch_at_a_time:
            error = _launch()(self._entry, *pointers, len(args), *options)
        if error:
            raise KernelFault(f"{self._name}: {error.decode()}{self._lines(int(instruction[0]))}")

    def _fill(self, row, passing, dtype, value):
        wanted = np.generic if passing == "v" else DeviceArray
        if not isinstance(value, wanted) or value.dtype != dtype:
            raise KernelFault(f"{self._name} wants a {dtype} {wanted.__name__}; got {value!r}")
        if passing == "v":
            row.view(dtype)[0] = value
        elif value.size:
            memory = unwrap(value)
            row[:] = memory.ctypes.data, *byte_bounds(memory), dtype.itemsize, passing == "w"

    def _lines(self, offset):
        if not offset:
            return ""
        places = run_tool("addr2line", "-s", "-i", "-e", self._path, hex(offset - 1))
        return ", at " + " in ".join(re.findall(r"\S+:\d+", places))


_built = cache(kernel_library)


@cache
def _launch():
    launch = ctypes.CDLL(runtime_library()).launch
    pointer, size, integer = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    launch.argtypes = [*[pointer] * 4, integer, size, size, integer, pointer]
    launch.restype = ctypes.c_char_p
    return launch
