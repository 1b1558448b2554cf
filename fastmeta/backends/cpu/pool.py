"""The thread pool.

Numba's own threading layers abort under concurrent callers or die after a fork, so kernels are
serial, release the GIL, and run here.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from itertools import chain, islice
from typing import Any

from threadpoolctl import ThreadpoolController

from fastmeta.backends.host import memory_budget, thread_count
from fastmeta.backends.protocol import Item, Result

_in_worker = ContextVar("fastmeta_in_worker", default=False)


class _Shared:
    """What all callers of one process share."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pools: dict[int, ThreadPoolExecutor] = {}
        self.blas: Any = None
        self.local_blas: Any = None
        self.blas_limit: Any = None
        self.blas_users = 0
        self.modules_seen = 0


_shared = _Shared()


def _reset_after_fork() -> None:
    global _shared
    if _shared.blas_users:
        _shared.blas_limit.restore_original_limits()
        _yield_control(_shared.blas)
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


def _find_blas() -> tuple[Any, Any]:
    """The libraries whose limit holds for the process, and those whose limit is a thread's own."""
    found = ThreadpoolController().select(user_api="blas")
    paths: tuple[list[str], list[str]] = [], []
    for library in found.info():
        is_local = library["internal_api"] == "mkl" or library.get("threading_layer") == "openmp"
        paths[is_local].append(library["filepath"])
    return found.select(filepath=paths[0]), found.select(filepath=paths[1])


def _yield_control(blas: Any) -> None:
    """threadpoolctl lets one thread alone set OpenBLAS's limit, until that one leaves a block."""
    with blas.limit():
        pass


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its own would fight ours, and its sums depend on their number."""
    shared = _shared
    with shared.lock:
        if not shared.blas_users:
            # Finding the libraries is slow, and only an import can bring a new one.
            if shared.modules_seen != len(sys.modules):
                (shared.blas, shared.local_blas), shared.modules_seen = (
                    _find_blas(),
                    len(sys.modules),
                )
            shared.blas_limit = shared.blas.limit(limits=1)
            _yield_control(shared.blas)
        shared.blas_users += 1
    try:
        with shared.local_blas.limit(limits=1) if len(shared.local_blas) else nullcontext():
            yield
    finally:
        with shared.lock:
            shared.blas_users -= 1
            if not shared.blas_users:
                shared.blas_limit.restore_original_limits()
                _yield_control(shared.blas)


def _pool(threads: int) -> ThreadPoolExecutor:
    with _shared.lock:
        if threads not in _shared.pools:
            _shared.pools[threads] = ThreadPoolExecutor(threads, thread_name_prefix="fastmeta")
        return _shared.pools[threads]


def _as_worker(function: Callable[[Item], Result], item: Item) -> Result:
    _in_worker.set(True)
    with serial_blas():
        return function(item)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], item_bytes: int = 0
) -> Iterator[Result]:
    """``map`` on the pool, a few items ahead of the consumer; fewer if ``item_bytes`` is large.

    A lone item, or a call from a worker, runs on the calling thread. BLAS is serial whenever there
    are several items, whatever the number of threads.
    """
    rest = iter(items)
    head = list(islice(rest, 2))
    if len(head) < 2 or _in_worker.get():
        yield from map(function, chain(head, rest))
        return
    rest = chain(iter(head), rest)
    del head
    with serial_blas():
        if (threads := thread_count()) == 1:
            yield from map(function, rest)
            return
        pool, ahead = _pool(threads), threads + threads // 2
        if item_bytes:
            ahead = min(ahead, max(memory_budget() // (4 * item_bytes), 2))
        pending: deque[Future[Result]] = deque()
        try:
            for item in rest:
                pending.append(pool.submit(copy_context().run, _as_worker, function, item))
                if len(pending) > ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def run_all(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """``ordered_map`` for functions that write their results in place."""
    deque(ordered_map(function, items), maxlen=0)
