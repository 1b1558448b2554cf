"""Mergeable states, the fold that fills them, and the Dataset that remembers them."""
