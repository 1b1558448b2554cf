"""Where the public data sets are."""

import os
from pathlib import Path

import pytest


def folder_or_skip():
    if not (folder := os.environ.get("FASTMETA_DATA")):
        pytest.skip("FASTMETA_DATA does not name the folder of public data sets")
    return Path(folder)
