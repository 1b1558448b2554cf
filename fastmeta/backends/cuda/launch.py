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
        signature, cupy = self.signatures[kernel], library.load("cupy")
        if len(arguments) != len(signature.parameters):
            names = ", ".join(parameter.name for parameter in signature.parameters)
            raise TypeError(f"{kernel} takes ({names}); got {len(arguments)} arguments.")
        values, dtypes = list(arguments), []
        for place, parameter in enumerate(signature.parameters):
            if parameter.is_array:
                values[place] = _device_array(cupy, kernel, parameter, values[place])
                dtypes.append(values[place].dtype)
            elif isinstance(values[place], cupy.ndarray):
                raise TypeError(
                    f"{kernel}: {parameter.name} must be a host scalar, not a device array."
                )
        name, scalars = _resolved(self, kernel, tuple(dtypes), tuple(template.items()))
        for place, cast, is_integer in scalars:
            # From a Python int, NumPy refuses what is out of range rather than wrap it.
            values[place] = cast(operator.index(values[place]) if is_integer else values[place])
        if 0 in (grid := _axes(grid)):
            return
        function = _function(cupy, cupy.cuda.runtime.getDevice(), self, name)
        if shared > _SHARED_WITHOUT_ASKING - _STATIC_SHARED:
            function.max_dynamic_shared_size_bytes = shared_limit()
        function(grid, _axes(block), tuple(values), shared_mem=int(shared))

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


def _device_array(cupy: Any, kernel: str, parameter: Parameter, value: Any) -> Array:
    array = value.array if isinstance(value, Strided) else value
    if not isinstance(array, cupy.ndarray):
        raise TypeError(
            f"{kernel}: {parameter.name} must be a device array, not {type(array).__name__}."
        )
    if array is value and not array.flags.c_contiguous:
        raise TypeError(f"{kernel}: {parameter.name} must be C-contiguous.")
    return array


@cache
def _resolved(
    module: Module, kernel: str, dtypes: tuple[Any, ...], given: tuple[tuple[str, object], ...]
) -> tuple[str, list[tuple[int, Any, bool]]]:
    """The instantiation for arrays of these dtypes; and each scalar's place, type and whether that
    is an integer. Working that out anew would be most of the host's time for a launch."""
    signature, template = module.signatures[kernel], dict(given)
    arrays = list(zip((p for p in signature.parameters if p.is_array), dtypes, strict=True))
    for parameter, dtype in arrays:
        if parameter.type in signature.template:
            types = module._values(parameter.type, "typename")
            fitting = (name for name in types if DTYPES[name] == dtype)
            template.setdefault(parameter.type, next(fitting, types[0]))
    name = _instantiation(kernel, [template.get(key) for key in signature.template])
    if name not in module.instantiations:
        raise TypeError(f"{module.name}.cu is not compiled for {name}.")
    wanted = {p: DTYPES[str(template.get(p.type, p.type))] for p in signature.parameters}
    for parameter, dtype in arrays:
        if dtype != wanted[parameter]:
            raise TypeError(f"{kernel}: {parameter.name} must be {wanted[parameter]}, not {dtype}.")
    scalars = [(at, wanted[p]) for at, p in enumerate(signature.parameters) if not p.is_array]
    return name, [(at, dtype.type, dtype.kind in "iu") for at, dtype in scalars]


@cache
def _compiled(cupy: Any, device: int, module: Module) -> Any:
    return cupy.RawModule(code=module.code, options=OPTIONS, name_expressions=module.instantiations)


@cache
def _function(cupy: Any, device: int, module: Module, instantiation: str) -> Any:
    return _compiled(cupy, device, module).get_function(instantiation)
