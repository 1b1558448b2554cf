"""Sizes for the kernels that count with ``kernels/tally.cuh``."""

from fastmeta.backends.cuda.launch import WIDEST_BLOCK, shared_limit, threads_for

WORD = 4

_BATCH = 8
_SHORTEST_PIECE = 2**15
_VALUES_PER_WORD = 8
_WORDS_PER_THREAD = 16
_MAX_CLASSES_BELIEVED = 1000


def room_for(words: int) -> int:
    """That many words of shared memory if a block can have them, and otherwise none."""
    return words if words * WORD <= shared_limit() else 0


def piece_length(shared_words: int) -> int:
    """Enough rows for a block to repay filling and emptying its shared memory."""
    return max(_SHORTEST_PIECE, _VALUES_PER_WORD * shared_words)


def typical_run(n_rows: int, n_classes: int) -> int:
    """The mean rows of a class; but among thousands of classes, one may still hold most rows."""
    return n_rows // max(min(n_classes, _MAX_CLASSES_BELIEVED), 1)


def threads_for_run(n_rows: int, shared_words: int) -> int:
    """The more shared memory a block takes, the fewer fit an SM, and the wider each must be."""
    is_wide = min(n_rows // _BATCH, shared_words // _WORDS_PER_THREAD) >= WIDEST_BLOCK // 2
    return WIDEST_BLOCK if is_wide else threads_for(n_rows // _BATCH)
