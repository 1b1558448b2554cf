"""Boosted trees on a table that was binned once: a fitness and an importance, not a model."""
