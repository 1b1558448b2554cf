"""Exact order statistics, and the bins that follow from them."""
