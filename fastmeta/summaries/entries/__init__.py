"""Sparse matrices by their stored values, on the host: no work or memory goes to the zeros."""
