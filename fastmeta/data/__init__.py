"""Turns any input into a re-iterable source of typed chunks."""
