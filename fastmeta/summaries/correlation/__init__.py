"""Correlations between pairs of columns."""
