"""CuPy, imported at its first use: without a GPU, every module here still imports."""

from importlib import import_module
from typing import Any

from fastmeta.backends.protocol import Array


def load(package: str) -> Any:
    """The one door to ``cupy`` and ``cupyx``."""
    return import_module(package)


class _Lazy:
    def __init__(self, package: str) -> None:
        self._package = package

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Introspection must not import CuPy.
            raise AttributeError(name)
        return getattr(load(self._package), name)


xp: Any = _Lazy("cupy")
xpx: Any = _Lazy("cupyx")


def on_device(array: Array) -> bool:
    return isinstance(array, xp.ndarray)
