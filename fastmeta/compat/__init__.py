"""Other libraries' interfaces, on fastmeta's measures."""

from fastmeta.compat.mfe import MFE

__all__ = ["MFE"]
