"""Which feature selector suits a table, learnt from tables on which all were tried."""

from fastmeta.metalearning.evaluation import evaluate
from fastmeta.metalearning.knowledge import KnowledgeBase
from fastmeta.metalearning.learning import learn
from fastmeta.metalearning.recommendation import Recommendation
from fastmeta.metalearning.recommender import UnfamiliarTableWarning, recommend
from fastmeta.metalearning.restricted import RestrictedSelector

__all__ = [
    "KnowledgeBase",
    "Recommendation",
    "RestrictedSelector",
    "UnfamiliarTableWarning",
    "evaluate",
    "learn",
    "recommend",
]
