"""What every back end offers.

Kernels come in families. A family is a Protocol in a file of this package, and is implemented by
the module of the same name in ``cpu/`` and in ``cuda/``. Unless a kernel says otherwise, its arrays
are C-contiguous and live on the back end, and kernels named ``add_*`` accumulate in place.
"""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Any, Protocol, TypeAlias, TypeVar

from numpy.typing import NDArray

Array: TypeAlias = Any
"""A NumPy or CuPy array, whichever the back end in use works on."""

Family = TypeVar("Family")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Backend(Protocol):
    name: str
    """"cpu" or "cuda"."""
    device: int | None
    """The GPU's number; None on the host."""
    xp: Any
    """The array namespace. ``xp.asarray`` brings a host array to the back end."""
    threaded: bool
    """Whether ``map`` runs items at the same time, so that each needs a state of its own."""
    block_rows: int
    """The most rows that one kernel call should see."""
    tile_values: int
    """The most values that one kernel call should see."""

    def kernels(self, family: type[Family]) -> Family:
        """This back end's implementation of a kernel family."""

    def to_host(self, array: Array) -> NDArray[Any]:
        """The array in host memory. On a GPU this waits for the work queued so far."""

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], item_bytes: int = 0
    ) -> Iterator[Result]:
        """Results in order, computed in parallel where that helps. Items are drawn lazily.

        If each holds ``item_bytes`` of its own, those in flight stay within the memory budget.
        """

    def memory_budget(self) -> int:
        """The bytes of this back end's memory that a call may work in."""


def implementation(package: str, family: type) -> Any:
    """The module of ``package`` that is named as the family's file is."""
    return import_module(f"{package}.{family.__module__.rpartition('.')[2]}")
