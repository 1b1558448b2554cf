"""Summaries of rows that have weights."""
