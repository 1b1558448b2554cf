"""The statistics that one or a few passes over a table give."""
