"""Its measures are in ``geometry/neighbourhood.py``."""
