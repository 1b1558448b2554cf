"""Which feature selector suits a table, learnt from tables on which all were tried."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastmeta.metalearning.evaluation import evaluate
    from fastmeta.metalearning.knowledge import KnowledgeBase
    from fastmeta.metalearning.learning import learn
    from fastmeta.metalearning.recommendation import Recommendation
    from fastmeta.metalearning.recommender import UnfamiliarTableWarning, recommend
    from fastmeta.metalearning.restricted import RestrictedSelector

# Loaded on first use: they import scikit-learn, which reading a manifest does not need.
_HOMES = {
    "KnowledgeBase": "knowledge",
    "Recommendation": "recommendation",
    "RestrictedSelector": "restricted",
    "UnfamiliarTableWarning": "recommender",
    "evaluate": "evaluation",
    "learn": "learning",
    "recommend": "recommender",
}

__all__ = [
    "KnowledgeBase",
    "Recommendation",
    "RestrictedSelector",
    "UnfamiliarTableWarning",
    "evaluate",
    "learn",
    "recommend",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
