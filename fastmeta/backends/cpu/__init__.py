"""The CPU back end: serial Numba kernels on a thread pool."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends import host
from fastmeta.backends.cpu.pool import ordered_map
from fastmeta.backends.protocol import Array, Family, Item, Result, implementation

_families: dict[type, Any] = {}


class CpuBackend:
    name = "cpu"
    device: int | None = None
    xp: Any = np
    threaded = True

    block_rows = 64_000
    tile_values = 1_024_000

    def kernels(self, family: type[Family]) -> Family:
        if family not in _families:
            _families[family] = implementation(__name__, family)
        return cast(Family, _families[family])

    def to_host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], item_bytes: int = 0
    ) -> Iterator[Result]:
        return ordered_map(function, items, item_bytes)

    def memory_budget(self) -> int:
        return self._budget

    @cached_property
    def _budget(self) -> int:
        return host.memory_budget()
