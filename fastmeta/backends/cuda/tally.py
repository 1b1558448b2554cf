"""Sizes for the kernels that count with ``kernels/tally.cuh``."""

from fastmeta.backends.cuda.launch import shared_limit, threads_for

WORD = 4
BATCH = 8

_SHORTEST_PIECE = 2**15
_VALUES_PER_WORD = 8
_WIDE_BLOCK = 512


def room_for(words: int) -> int:
    """That many words of shared memory if a block can have them, and otherwise none."""
    return words if words * WORD <= shared_limit() else 0


def piece_length(shared_words: int) -> int:
    """Enough rows for a block to repay filling and emptying its shared memory."""
    return max(_SHORTEST_PIECE, _VALUES_PER_WORD * shared_words)


def threads_for_run(n_rows: int) -> int:
    return _WIDE_BLOCK if n_rows >= _SHORTEST_PIECE // 2 else threads_for(n_rows // BATCH)
