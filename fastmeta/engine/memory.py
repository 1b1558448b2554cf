"""Keeping work within the memory budget."""

from typing import Protocol

from fastmeta.errors import check_budget

MIN_CHECKED_BYTES = 2**18  # Asking how much memory is free takes longer than a small job.


class Memory(Protocol):
    """A back end, or the module ``backends.host``."""

    def memory_budget(self) -> int: ...


def fits(memory: Memory, n_bytes: int) -> bool:
    return n_bytes <= MIN_CHECKED_BYTES or n_bytes <= memory.memory_budget()


def check_memory(memory: Memory, what: str, n_bytes: int, way_out: str) -> None:
    """Refuse a job that cannot fit, before it starts."""
    if not fits(memory, n_bytes):
        check_budget(what, n_bytes, memory.memory_budget(), way_out)


def allowance(memory: Memory, wanted: int, share: float) -> int:
    """The bytes wanted, cut down to a share of the memory budget."""
    if wanted <= MIN_CHECKED_BYTES:
        return wanted
    return min(wanted, max(int(memory.memory_budget() * share), MIN_CHECKED_BYTES))
