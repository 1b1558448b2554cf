"""Pictures, on matplotlib (the ``plot`` extra). Each takes ``ax=`` and returns its Axes."""

from fastmeta.plot.bars import importance
from fastmeta.plot.boxes import box_count
from fastmeta.plot.components import projection, scree
from fastmeta.plot.pairs import interactions
from fastmeta.plot.selection import best_features, fitness, selection_curve

__all__ = [
    "best_features",
    "box_count",
    "fitness",
    "importance",
    "interactions",
    "projection",
    "scree",
    "selection_curve",
]
