"""The few shapes of Dask graph that fastmeta builds. They run on the caller's scheduler."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import dask
from dask.base import get_scheduler
from dask.callbacks import Callback

Task: TypeAlias = Any
"""A ``dask.delayed`` value."""

FAN_IN = 8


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
    return dask.delayed(function, pure=False)(*arguments)


def tree(combine: Callable[..., Any], leaves: Sequence[Task]) -> Task:
    """Combine neighbours until one is left. The shape is fixed, and with it the order of sums."""
    while len(leaves) > 1:
        groups = (leaves[first : first + FAN_IN] for first in range(0, len(leaves), FAN_IN))
        leaves = [task(combine, *group) if len(group) > 1 else group[0] for group in groups]
    return leaves[0]


def _nothing(result: object) -> None:
    """Marks that a task is done, without keeping its result alive."""


def run(root: Task, steps: Sequence[Task] = (), done: Callable[[int], object] = _nothing) -> Any:
    """The value of ``root``. ``done`` hears the place of each of ``steps`` as it finishes."""
    client = getattr(get_scheduler(), "__self__", None)
    if hasattr(client, "scheduler_info"):
        return _run_on_cluster(client, root, steps, done)
    places = {step.key: place for place, step in enumerate(steps)}

    def finished(key: Any, *details: Any) -> None:
        if key in places:
            done(places.pop(key))

    callbacks = [*Callback.active, (None, None, None, finished, None)]
    (result,) = dask.compute(root, optimize_graph=False, callbacks=callbacks)
    return result


def _run_on_cluster(
    client: Any, root: Task, steps: Sequence[Task], done: Callable[[int], object]
) -> Any:
    from distributed import as_completed

    marks = [task(_nothing, step) for step in steps]
    result, *futures = client.compute([root, *marks], optimize_graph=False)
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
