"""Measures of how the rows lie: complexity, clustering, concept and intrinsic dimension."""
