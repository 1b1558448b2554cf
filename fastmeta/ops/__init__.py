"""The engine's primitives: arrays in, arrays out."""

from fastmeta.ops.boxes import BoxCount, box_count
from fastmeta.ops.correlations import associated_pairs, associations, correlated_pairs, correlation
from fastmeta.ops.gram_matrix import gram
from fastmeta.ops.overlap import overlap_volume
from fastmeta.ops.subsets.scorer import SubsetScorer

__all__ = [
    "BoxCount",
    "SubsetScorer",
    "associated_pairs",
    "associations",
    "box_count",
    "correlated_pairs",
    "correlation",
    "gram",
    "overlap_volume",
]
