"""The rows themselves, for work that is no fold."""
