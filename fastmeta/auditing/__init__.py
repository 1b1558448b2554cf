"""The inside of ``fastmeta.audit``."""
