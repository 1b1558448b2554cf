import pytest

from fastmeta.data import tables
from fastmeta.data.files import survey
from tests.large.tables import awkward_table


@pytest.fixture(scope="module")
def table():
    return awkward_table()


@pytest.fixture
def small_pieces(monkeypatch):
    """Every file then streams, in many chunks and parts."""
    monkeypatch.setattr(tables, "CHUNK_BYTES", 40_000)
    monkeypatch.setattr(tables, "PART_BYTES", 40_000)
    monkeypatch.setattr(tables, "memory_budget", lambda: 2)
    monkeypatch.setattr(tables, "_SMALLEST_CHUNK", 40_000)
    monkeypatch.setattr(survey, "SAMPLE_BYTES", 2000)
    monkeypatch.setattr(survey, "_FOOTER_BYTES", 500)
