"""The measures, each a small function of a table's summaries."""

from importlib import import_module

# Importing a module registers its measures, and this is their order in the catalogue.
for _module in (
    "core.simple",
    "core.statistical",
    "core.information",
    "core.classes",
    "core.complexity",
    "general",
    "statistical",
    "multivariate",
    "info_theory",
    "model_based",
    "landmarking",
    "descriptors",
    "geometry",
):
    import_module(f"{__name__}.{_module}")
