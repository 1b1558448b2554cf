"""The one way to launch a kernel. A raw launch checks nothing, so this checks all it can."""

import operator
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import product
from typing import Any, Final, NamedTuple, TypeAlias

from fastmeta.backends.cuda import library
from fastmeta.backends.cuda.library import xp
from fastmeta.backends.cuda.source import (
    DTYPES,
    Parameter,
    Signature,
    parse_signatures,
    read_source,
)
from fastmeta.backends.protocol import Array

WARP: Final = 32
BLOCK: Final = 256
WIDEST_BLOCK: Final = 1024
MAX_BLOCKS: Final = 65_535
"""The limit of a grid's second and third axes, and plenty for a grid-stride loop on the first."""
OPTIONS: Final = ("--std=c++17",)

_THREADS_PER_CARD = 2**18
_SHORTEST_SLICE = 16
_STATIC_SHARED = 4096
_SHARED_WITHOUT_ASKING = 48 * 1024
_TEMPLATE_VALUES = {"typename": ("float", "double"), "bool": (False, True)}

Shape: TypeAlias = int | tuple[int, ...]


class Strided(NamedTuple):
    """Marks an argument that need not be contiguous, because the kernel is told its strides."""

    array: Array


class Module:
    """The kernels of ``kernels/NAME.cu``, compiled at the first launch and cached by CuPy.

    A template's ``typename`` stands for float and double, and its ``bool`` for both values.
    Keywords list any other values: ``Module("trees", DEPTH=(8, 16), Code=("u8", "i32"))``.
    """

    def __init__(self, name: str, **template_values: Sequence[object]) -> None:
        self.name = name
        self._template_values = template_values

    @cached_property
    def code(self) -> str:
        return read_source(f"{self.name}.cu")

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        return parse_signatures(self.code)

    @cached_property
    def instantiations(self) -> tuple[str, ...]:
        return tuple(
            _instantiation(kernel, values)
            for kernel, signature in self.signatures.items()
            for values in product(*(self._values(*item) for item in signature.template.items()))
        )

    def launch(
        self,
        kernel: str,
        grid: Shape,
        block: Shape,
        *arguments: Any,
        shared: int = 0,
        **template: object,
    ) -> None:
        """Queue a kernel, with ``shared`` bytes of dynamic shared memory. An empty grid is skipped.

        Arrays must be on the device, contiguous and of the declared type; scalars are cast to it.
        Template types follow from the arrays, and other template parameters are keywords.
        """
        signature = self.signatures[kernel]
        if len(arguments) != len(signature.parameters):
            names = ", ".join(parameter.name for parameter in signature.parameters)
            raise TypeError(f"{kernel} takes ({names}); got {len(arguments)} arguments.")
        pairs = list(zip(signature.parameters, arguments, strict=True))
        arrays = {p.name: _device_array(kernel, p, value) for p, value in pairs if p.is_array}
        for parameter, _ in pairs:
            if parameter.is_array and parameter.type in signature.template:
                types = self._values(parameter.type, "typename")
                dtype = arrays[parameter.name].dtype
                fitting = (name for name in types if DTYPES[name] == dtype)
                template.setdefault(parameter.type, next(fitting, types[0]))
        name = _instantiation(kernel, [template.get(key) for key in signature.template])
        if name not in self.instantiations:
            raise TypeError(f"{self.name}.cu is not compiled for {name}.")
        checked = tuple(_cast(kernel, p, arrays.get(p.name, value), template) for p, value in pairs)
        if 0 in _axes(grid):
            return
        function = _function(library.load("cupy"), xp.cuda.runtime.getDevice(), self, name)
        if shared > _SHARED_WITHOUT_ASKING - _STATIC_SHARED:
            function.max_dynamic_shared_size_bytes = shared_limit()
        function(_axes(grid), _axes(block), checked, shared_mem=int(shared))

    def map(self, kernel: str, n_threads: int, *arguments: Any, **template: Any) -> None:
        """Launch a kernel whose grid-stride loop has work for that many threads."""
        self.launch(kernel, blocks_for(n_threads), threads_for(n_threads), *arguments, **template)

    def _values(self, parameter: str, kind: str) -> Sequence[Any]:
        return self._template_values.get(parameter) or _TEMPLATE_VALUES[kind]


def blocks_for(items: int, per_block: int = BLOCK) -> int:
    """Enough blocks for the items, at most MAX_BLOCKS: the kernel must loop over its grid."""
    return min(-(-items // per_block), MAX_BLOCKS)


def threads_for(items: int, most: int = BLOCK) -> int:
    """A block of whole warps, no larger than the items need."""
    return min(max(-(-items // WARP), 1) * WARP, most)


def rows_by_slices(tile: Array) -> tuple[tuple[int, int], int]:
    """A grid and block with a thread for each row (x) of each slice of the columns (y).

    A tall tile is one slice. A short one is cut, by its shape alone, until it fills a card.
    """
    n_columns, n_rows = tile.shape
    slices = min(_THREADS_PER_CARD // max(n_rows, WARP), n_columns // _SHORTEST_SLICE)
    return (blocks_for(n_rows), max(slices, 1)), threads_for(n_rows)


def shared_limit() -> int:
    """The dynamic shared bytes that a block may ask for, beside 4 KiB of static ones."""
    runtime = xp.cuda.runtime
    attribute = runtime.cudaDevAttrMaxSharedMemoryPerBlockOptin
    return int(runtime.deviceGetAttribute(attribute, runtime.getDevice())) - _STATIC_SHARED


def _axes(shape: Shape) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if isinstance(shape, tuple) else (shape,)))


def _instantiation(kernel: str, values: Sequence[object]) -> str:
    words = [str(value).lower() for value in values]
    return f"{kernel}<{', '.join(words)}>" if words else kernel


def _device_array(kernel: str, parameter: Parameter, value: Any) -> Array:
    array = value.array if isinstance(value, Strided) else value
    if not library.on_device(array):
        raise TypeError(
            f"{kernel}: {parameter.name} must be a device array, not {type(array).__name__}."
        )
    if not isinstance(value, Strided) and not array.flags.c_contiguous:
        raise TypeError(f"{kernel}: {parameter.name} must be C-contiguous.")
    return array


def _cast(kernel: str, parameter: Parameter, value: Any, template: dict[str, object]) -> Any:
    dtype = DTYPES[str(template.get(parameter.type, parameter.type))]
    if parameter.is_array:
        if value.dtype != dtype:
            raise TypeError(f"{kernel}: {parameter.name} must be {dtype}, not {value.dtype}.")
        return value
    if library.on_device(value):
        raise TypeError(f"{kernel}: {parameter.name} must be a host scalar, not a device array.")
    # From a Python int, NumPy refuses what is out of range rather than wrap it.
    return dtype.type(operator.index(value) if dtype.kind in "iu" else value)


@cache
def _compiled(cupy: Any, device: int, module: Module) -> Any:
    return cupy.RawModule(code=module.code, options=OPTIONS, name_expressions=module.instantiations)


@cache
def _function(cupy: Any, device: int, module: Module, instantiation: str) -> Any:
    return _compiled(cupy, device, module).get_function(instantiation)
