"""The back ends and the dispatcher: the only package that imports Numba or CuPy."""

from fastmeta.backends.dispatch import dispatch
from fastmeta.backends.protocol import Array, Backend

__all__ = ["Array", "Backend", "dispatch"]
