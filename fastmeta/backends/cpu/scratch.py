"""Work arrays that a thread uses again, for fresh memory costs a page fault every 4 KiB."""

import math
import threading
import weakref

import numpy as np

from fastmeta.backends.protocol import Array

CACHE_LINE = 64
SMALLEST_KEPT, LARGEST_KEPT = 2**15, 5 * 2**20  # In values. The allocator does well below.

_thread = threading.local()


def empty(shape: tuple[int, int]) -> Array:
    """Like ``np.empty``. A large array starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    if not SMALLEST_KEPT <= size <= LARGEST_KEPT:
        return np.empty(shape)
    space = getattr(_thread, "space", None)
    if space is None or len(space) < 8 * size + CACHE_LINE or _thread.user() is not None:
        space = _thread.space = np.empty(8 * size + CACHE_LINE, np.uint8)
    # Through a memoryview, so that all later views keep this array alive and not the space.
    lent = np.frombuffer(space.data, np.float64, size, -space.ctypes.data % CACHE_LINE)
    _thread.user = weakref.ref(lent)
    return lent.reshape(shape)


def aligned_zeros(*shape: int) -> Array:
    """Like ``np.zeros``, starting on a cache line. The caller may keep it."""
    size = math.prod(shape)
    space = np.zeros(size + CACHE_LINE // 8)
    skip = -space.ctypes.data % CACHE_LINE // 8
    return space[skip : skip + size].reshape(shape)
