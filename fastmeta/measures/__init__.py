"""The measures, each a small function of a table's summaries."""

# Importing a group registers its measures.
from fastmeta.measures import classes, complexity, information, simple, statistical

__all__ = ["classes", "complexity", "information", "simple", "statistical"]
