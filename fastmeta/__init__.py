"""fastmeta: what a table is like, and which of its columns matter."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastmeta.config import config_context, get_config, set_config
from fastmeta.errors import BackendError, BackendFallbackWarning, FileWarning, MemoryBudgetError
from fastmeta.version import __version__

if TYPE_CHECKING:
    from fastmeta import (
        compat,
        decomposition,
        explain,
        metalearning,
        ops,
        plot,
        preprocessing,
        selection,
    )
    from fastmeta.auditing.audit import audit
    from fastmeta.compilation import warmup
    from fastmeta.data.read import read
    from fastmeta.data.roles import if_present
    from fastmeta.engine.dataset import Dataset, prepare
    from fastmeta.measures.characterize import characterize
    from fastmeta.measures.choice import list_measures
    from fastmeta.measures.custom import measure
    from fastmeta.measures.geometry.hardness import hardness
    from fastmeta.measures.many import characterize_many
    from fastmeta.measures.profile import Profile
    from fastmeta.metalearning import recommend
    from fastmeta.selection.auto import select

# Loaded on first use, so that importing fastmeta costs nothing.
_SUBPACKAGES = (
    "compat",
    "decomposition",
    "explain",
    "metalearning",
    "ops",
    "plot",
    "preprocessing",
    "selection",
)
_HOMES = {
    "Dataset": "engine.dataset",
    "Profile": "measures.profile",
    "audit": "auditing.audit",
    "characterize": "measures.characterize",
    "characterize_many": "measures.many",
    "hardness": "measures.geometry.hardness",
    "if_present": "data.roles",
    "list_measures": "measures.choice",
    "measure": "measures.custom",
    "prepare": "engine.dataset",
    "read": "data.read",
    "recommend": "metalearning",
    "select": "selection.auto",
    "warmup": "compilation",
}

__all__ = [
    "BackendError",
    "BackendFallbackWarning",
    "Dataset",
    "FileWarning",
    "MemoryBudgetError",
    "Profile",
    "__version__",
    "audit",
    "characterize",
    "characterize_many",
    "compat",
    "config_context",
    "decomposition",
    "explain",
    "get_config",
    "hardness",
    "if_present",
    "list_measures",
    "measure",
    "metalearning",
    "ops",
    "plot",
    "prepare",
    "preprocessing",
    "read",
    "recommend",
    "select",
    "selection",
    "set_config",
    "warmup",
]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"fastmeta.{name}")
    if name in _HOMES:
        globals()[name] = getattr(import_module(f"fastmeta.{_HOMES[name]}"), name)
        return globals()[name]
    raise AttributeError(f"module 'fastmeta' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
