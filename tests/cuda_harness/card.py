"""The emulated GPU: its properties, and a record of what it has been asked to do."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Card:
    reverse: bool = False
    """Run blocks, warps and lanes from last to first."""
    shared_bytes: int = 64 * 1024
    """A block's shared memory: that of the smallest card supported. 4096 leaves no dynamic part."""
    total_bytes: int = 8 * 10**9
    used_bytes: int = 0
    capability: tuple[int, int] = (7, 5)
    count: int = 1
    current: int = 0
    fault: Exception | None = None
    """Raised by each kernel launch, once ``launches_before_fault`` have run."""
    launches_before_fault: int = 0

    launches: Counter = field(default_factory=Counter)
    """By instantiation, as in "load_rows<float>"."""
    launches_awaited: int = 0
    """Those before the latest event that the host has waited for."""
    operations: int = 0
    """CuPy calls that gave a device array."""
    downloads: int = 0
    downloaded_bytes: int = 0
    uploaded_bytes: int = 0
    largest_array_bytes: int = 0
    exported: dict = field(default_factory=dict)
    """The arrays whose address was given out by the CUDA array interface."""
    observe: Callable = lambda operation, arguments=(), result=None: None
    """Is told of each call, with NumPy's form of its arguments and result. See counts.py."""


card = Card()
