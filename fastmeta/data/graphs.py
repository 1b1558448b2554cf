"""The few shapes of Dask graph that fastmeta builds. They run on the caller's scheduler.

The tasks of a run form one layer. With ``dask.delayed`` each task would copy the list of all that
come before it, which takes minutes and gigabytes for a few thousand partitions.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import dask
from dask import task_spec
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

FAN_IN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    key: Any
    call: Any = None
    inputs: Sequence["Task"] = ()
    origin: Any = None
    """For a partition, which has no call of ours: a value whose graph computes it."""


class _Opaque:
    """Keeps Dask from searching a value for tasks, or hashing it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def constant(value: Any) -> Task:
    """One copy in the graph, however many tasks use it."""
    return task(_Opaque(value))


def task(function: Callable[..., Any], *arguments: Any) -> Task:
    """An argument that is a task stands for its result. Tasks inside containers do not."""
    key = f"{getattr(function, '__name__', 'constant').strip('_')}-{uuid4().hex}"
    passed = (task_spec.TaskRef(a.key) if isinstance(a, Task) else a for a in arguments)
    inputs = [argument for argument in arguments if isinstance(argument, Task)]
    return Task(key, task_spec.Task(key, function, *passed), inputs)


def partitions_of(collection: Any) -> list[Task]:
    pieces = collection.to_delayed()
    pieces = list(getattr(pieces, "flat", pieces))
    return [Task(piece.key, origin=pieces[0]) for piece in pieces]  # They share one graph.


def listed(*results: Any) -> list[Any]:
    """For ``task(listed, *tasks)``."""
    return list(results)


def tree(combine: Callable[..., Any], leaves: Sequence[Task]) -> Task:
    """Combine neighbours until one is left. The shape is fixed, and with it the order of sums."""
    while len(leaves) > 1:
        groups = (leaves[first : first + FAN_IN] for first in range(0, len(leaves), FAN_IN))
        leaves = [task(combine, *group) if len(group) > 1 else group[0] for group in groups]
    return leaves[0]


def _graph(name: str, wanted: Iterable[Task]) -> Any:
    layer, origins, waiting = {}, {}, list(wanted)
    while waiting:
        if (found := waiting.pop()).origin is not None:
            origins[id(found.origin)] = found.origin
        elif found.key not in layer:
            layer[found.key] = found.call
            waiting += found.inputs
    return HighLevelGraph.from_collections(name, layer, list(origins.values()))


def _client() -> Any:
    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "scheduler_info") else None


def worker_memory() -> int | None:
    """The least memory limit among the workers that the scheduler lists, if any has one."""
    client = _client()
    workers = {} if client is None else client.scheduler_info()["workers"]
    return min(filter(None, (worker["memory_limit"] for worker in workers.values())), default=None)


def _nothing(result: object) -> None:
    """Marks that a task is done, without keeping its result alive."""


def run(root: Task, steps: Sequence[Task] = (), done: Callable[[int], object] = _nothing) -> Any:
    """The value of ``root``. ``done`` hears the place of each of ``steps`` as it finishes."""
    if (client := _client()) is not None:
        return _run_on_cluster(client, root, steps, done)
    places = {step.key: place for place, step in enumerate(steps)}

    def finished(key: Any, *details: Any) -> None:
        if key in places:
            done(places.pop(key))

    callbacks = [*Callback.active, (None, None, None, finished, None)]
    value = Delayed(root.key, _graph(root.key, [root]))
    (result,) = dask.compute(value, optimize_graph=False, callbacks=callbacks)
    return result


def _run_on_cluster(
    client: Any, root: Task, steps: Sequence[Task], done: Callable[[int], object]
) -> Any:
    from distributed import as_completed

    wanted = [root, *(task(_nothing, step) for step in steps)]
    keys = [each.key for each in wanted]
    result, *futures = client.get(_graph(root.key, wanted), keys, sync=False)
    places = {future.key: place for place, future in enumerate(futures)}
    waiting = as_completed(futures, loop=client.loop)
    del futures  # A mark that is still held would be computed again if its worker died.
    try:
        for future in waiting:
            if future.status != "finished":
                break
            done(places[future.key])
        return result.result()
    finally:
        waiting.clear()
        result.release()
