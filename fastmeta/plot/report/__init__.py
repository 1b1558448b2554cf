"""The page that ``fastmeta characterize --report`` writes."""
