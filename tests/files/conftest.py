import pytest

from fastmeta.data.files import read_quietly, survey, text


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, exactly as given."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def load(saved):
    return lambda content, name="table.csv", **options: read_quietly(saved(content, name), options)


@pytest.fixture
def small_blocks(monkeypatch):
    """A few kilobytes then reach past the sample, and across many blocks."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 300)
    monkeypatch.setattr(survey, "SAMPLE_BYTES", 400)
    monkeypatch.setattr(survey, "_FOOTER_BYTES", 100)
