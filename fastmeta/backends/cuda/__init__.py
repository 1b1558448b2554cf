"""The CUDA back end: the kernels of ``kernels/``, launched through CuPy."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fastmeta.backends.cuda.library import on_device, xp
from fastmeta.backends.protocol import Array, Family, Item, Result, implementation
from fastmeta.config import get_config


class CudaBackend:
    name = "cuda"
    xp: Any = xp
    threaded = False
    # A float32 tile of 512 MiB takes an H100 0.2 ms to read: longer than Python takes to queue it.
    block_rows = 2**21
    tile_values = 2**27

    def __init__(self, device: int = 0) -> None:
        self.device: int | None = device

    def kernels(self, family: type[Family]) -> Family:
        return cast(Family, implementation(__name__, family))

    def to_host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.get(order="A") if on_device(array) else array)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], item_bytes: int = 0
    ) -> Iterator[Result]:
        """The host keeps one item ahead of the GPU, and no more: progress and Ctrl-C stay true."""
        earlier = None
        for item in items:
            result, queued = function(item), xp.cuda.get_current_stream().record()
            if earlier is not None:
                earlier.synchronize()
            earlier = queued
            yield result

    def memory_budget(self) -> int:
        return self._budget

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make this GPU the current one. Its errors come late, so leaving waits for its work."""
        with xp.cuda.Device(self.device):
            yield
            xp.cuda.get_current_stream().synchronize()

    @cached_property
    def _budget(self) -> int:
        """The configured budget, or else half of the card, within most of what is free.

        The budget can shape blocks, and so the last bits of sums: it must not follow every
        allocation. So its limit moves in steps: 3/4 of the card, 1/2, 3/8, 1/4 and so on.
        """
        pool = xp.get_default_memory_pool()
        free, total = xp.cuda.runtime.memGetInfo()
        free += pool.free_bytes()
        if limit := pool.get_limit():
            free = min(free, limit - pool.used_bytes())
        steps = (total * quarters >> shift for shift in range(2, 64) for quarters in (3, 2))
        most = next((step for step in steps if step <= 0.8 * free), 0)
        return max(int(min(get_config()["memory"] or total // 2, most)), 1)
