"""Measures of how the rows lie: complexity, clustering, concept and intrinsic dimension."""

from importlib import import_module

for _module in (
    "overlap",
    "linearity",
    "neighbourhood",
    "network",
    "shape",
    "clustering",
    "concept",
    "regression",
    "dimension",
):
    import_module(f"{__name__}.{_module}")
