"""Many small jobs on all cores. Such jobs are mostly Python, so threads would take turns."""

import copy
import multiprocessing
import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np

from fastmeta.backends.devices import device_of
from fastmeta.backends.host import memory_budget, thread_count
from fastmeta.backends.protocol import Item, Result
from fastmeta.config import config_context, get_config
from fastmeta.data.lazy import is_dask, is_stream

SECONDS_TO_START = 2.0  # A worker's imports. Less work than this is left to one process.
SECONDS_PER_BATCH = 0.05
MAX_VALUES = 200_000  # A larger table keeps the threads busy by itself.
WORKER_BYTES = 3 * 10**8


def is_small(table: Any) -> bool:
    """Whether it is cheap to send to another process, and on the host."""
    if isinstance(table, str | os.PathLike):
        return os.path.isfile(table) and os.path.getsize(table) <= 8 * MAX_VALUES
    if is_dask(table) or is_stream(table) or device_of(table) is not None:
        return False
    shape = (len(table), np.size(table[:1])) if isinstance(table, list) else None
    return bool(np.prod(getattr(table, "shape", shape or np.inf)) <= MAX_VALUES)


def on_all_cores(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    total: int,
    may_send: Callable[[Item], bool],
) -> Generator[Result, None, None]:
    """``map``, joined by other processes once the work left repays them. ``total`` may be 0.

    This process never waits for them: it does whatever they have not done in time. It also redoes
    what failed or warned there, so that errors and warnings arise in the caller.
    """
    rest, start, first = iter(items), time.monotonic(), 0.0
    for done, item in enumerate(rest):
        yield function(item)
        if not done:  # It loaded the kernels.
            first = time.monotonic() - start
            continue
        elapsed = time.monotonic() - start - first
        left = (total - done - 1) * elapsed / done if total else elapsed
        if elapsed >= SECONDS_PER_BATCH and left > SECONDS_TO_START and may_send(item):
            break
    else:
        return
    n_workers = min(thread_count() - 1, memory_budget() // WORKER_BYTES)
    wants_gpu = get_config()["backend"].startswith("cuda")
    if n_workers < 1 or wants_gpu or multiprocessing.current_process().daemon:
        yield from map(function, rest)
    else:
        size = max(int(SECONDS_PER_BATCH * done / elapsed), 1)
        yield from _shared(function, rest, may_send, n_workers, size)


def _shared(
    function: Callable[[Item], Result],
    items: Iterator[Item],
    may_send: Callable[[Item], bool],
    n_workers: int,
    batch_size: int,
) -> Iterator[Result]:
    from joblib.externals.loky import ProcessPoolExecutor

    pool, config = ProcessPoolExecutor(n_workers), {**get_config(), "threads": 1, "backend": "cpu"}
    pending: deque[tuple[list[Any], Future[dict[int, Result]]]] = deque()
    busy: list[Future[Any]] = []
    batch: list[Item] = []

    def settle(n_left: int) -> Iterator[Result]:
        while pending and (pending[0][1].done() or len(pending) > n_left):
            own, future = pending.popleft()
            known = future.result() if future.done() and not future.exception() else {}
            yield from (known[k] if k in known else function(one) for k, one in enumerate(own))

    try:
        ready = pool.submit(_attempt, function, [], config)
        for item in items:
            busy = [future for future in busy if not future.done()]
            if (batch or (ready.done() and len(busy) < 2 * n_workers)) and may_send(item):
                batch.append(copy.deepcopy(item))  # A generator may fill its arrays again.
                if len(batch) == batch_size:
                    busy.append(pool.submit(_attempt, function, batch, config))
                    pending.append((batch, busy[-1]))
                    batch = []
                continue
            if batch:
                pending.append((batch, Future()))
                batch = []
            try:
                result = function(item)
            except Exception:
                yield from settle(0)  # An earlier item may fail too, and comes first.
                raise
            pending.append(([None], Future()))
            pending[-1][1].set_result({0: result})
            yield from settle(16 * n_workers * batch_size)
        yield from settle(0)
        yield from map(function, batch)
    finally:
        pool.shutdown(kill_workers=True)


def _attempt(
    function: Callable[[Item], Result], batch: list[Item], config: dict[str, Any]
) -> dict[int, Result]:
    """In a worker: by their places, the results that came without a warning."""
    results = {}
    with config_context(**config):
        for place, item in enumerate(batch):
            with warnings.catch_warnings(record=True, action="always") as caught:
                result = function(item)
            if not caught:
                results[place] = result
    return results
