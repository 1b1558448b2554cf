"""Pictures, on matplotlib (the ``plot`` extra). Each takes ``ax=`` and returns its Axes."""

from fastmeta.plot.bars import importance
from fastmeta.plot.boxes import box_count
from fastmeta.plot.components import projection, scree

__all__ = ["box_count", "importance", "projection", "scree"]
