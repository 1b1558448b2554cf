"""Box counting, and the dimension that is fitted to it."""
