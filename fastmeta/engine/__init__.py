"""Runs summaries over any source, on any back end. It knows no statistic."""
