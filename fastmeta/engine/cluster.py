"""The fold on Dask: a task for each partition, and a tree of merges."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import getitem
from typing import Any

from fastmeta.backends import Backend, dispatch
from fastmeta.backends.cpu import CpuBackend
from fastmeta.backends.cpu.pool import serial_blas
from fastmeta.backends.devices import device_of
from fastmeta.config import config_context, get_config, parse_backend
from fastmeta.data.graphs import Task, constant, listed, run, task, tree, worker_memory
from fastmeta.data.levels import Coder
from fastmeta.data.partitioned import PartitionedSource, chunks_in
from fastmeta.data.source import Source
from fastmeta.engine.fold import Geometry, Part, StartTally, Tally, add_part, fold
from fastmeta.engine.shipping import pack, start_on, unpack


class Coordinator(CpuBackend):
    """Plans and merges on the caller's CPU. Each worker applies ``choice`` to its own machine."""

    def __init__(self, choice: str | None, call: str, work: float) -> None:
        self.choice = get_config()["backend"] if choice is None else parse_backend(choice)
        self.call, self.work = call, work
        self._worker_memory = None if get_config()["memory"] else worker_memory()

    def memory_budget(self) -> int:
        """The last merge runs on one worker, which holds a state packed and unpacked."""
        own = super().memory_budget()
        return min(own, self._worker_memory // 4) if self._worker_memory else own

    def fold_elsewhere(
        self, source: Source, starts: Sequence[StartTally], advance: Callable[[int], None]
    ) -> list[Tally]:
        if isinstance(source, PartitionedSource):
            return _fold_partitions(source, self, starts, advance)
        return fold(source, CpuBackend(), starts, advance)  # A job has collected the rows.


@dataclass(frozen=True)
class _Job:
    """What every task of a pass shares."""

    coder: Coder
    starts: Sequence[Any]
    choice: str
    call: str
    work: float
    memory: int | None


def _summarise(job: _Job, partition: Any, y: Any, first_row: int, size: int) -> list[Any]:
    """The packed tallies of a partition, and then the name of the back end that filled them."""
    schema = job.coder.schema

    def fill(backend: Backend) -> list[Any]:
        tallies = [start_on(start, backend) for start in job.starts]
        geometry, start = Geometry.of(schema, backend), first_row
        for chunk in chunks_in(job.coder, partition, y):
            part = Part(chunk, slice(0, chunk.n_rows), start)
            add_part(tallies, part, schema, geometry, threading.Event())
            start += chunk.n_rows
        if start - first_row != size:
            raise ValueError(
                f"A partition had {size:,} rows, and now has {start - first_row:,}. The table is "
                "read several times and must not change: persist() it, or fix its random seed."
            )
        return [*(pack(tally, backend) for tally in tallies), {backend.name}]

    # Dask already runs a task on every core.
    memory = job.memory or get_config()["memory"]
    with config_context(threads=1, memory=memory), serial_blas():
        device = device_of(partition)
        return dispatch(fill, name=job.call, backend=job.choice, work=job.work, device=device)


def _merge(*packed: bytes) -> bytes:
    host = CpuBackend()
    total = unpack(packed[0], host)
    for later in packed[1:]:
        total.merge(unpack(later, host))
    return pack(total, host)


def _union(*names: set[str]) -> set[str]:
    return set().union(*names)


def _fold_partitions(
    source: PartitionedSource,
    backend: Coordinator,
    starts: Sequence[StartTally],
    advance: Callable[[int], None],
) -> list[Tally]:
    settings = (backend.choice, backend.call, backend.work, get_config()["memory"])
    job = constant(_Job(source.coder, starts, *settings))
    places = zip(source.partitions, source.targets, source.starts, source.sizes, strict=False)
    leaves = [task(_summarise, job, *place) for place in places if place[-1]]
    sizes = [size for size in source.sizes if size]

    def entries(index: int) -> list[Task]:
        return [task(getitem, leaf, index) for leaf in leaves]

    totals = [start(backend) for start in starts]
    special = [total.merge_task(entries(index), sizes) for index, total in enumerate(totals)]
    roots = [own or tree(_merge, entries(index)) for index, own in enumerate(special)]
    root = task(listed, *roots, tree(_union, entries(-1)))
    *results, names = run(root, leaves, lambda place: advance(sizes[place]))
    backend.name = max({backend.name, *names})  # "cuda" if any worker used its GPU.
    for index, (total, result) in enumerate(zip(totals, results, strict=True)):
        if special[index]:
            total.take_merged(result)
        else:
            totals[index] = unpack(result, backend)
    return totals
