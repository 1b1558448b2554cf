"""Which features a tree model relies on: recorded gains, and exact SHAP values."""

from fastmeta.explain.explainer import TreeExplainer
from fastmeta.explain.gains import importance

__all__ = ["TreeExplainer", "importance"]
