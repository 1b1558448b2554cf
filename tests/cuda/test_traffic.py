"""How often a call crosses the bus, and how often it waits for the GPU."""

import fastmeta as fm
from fastmeta.summaries import fold
from tests.cuda.test_end_to_end import SIFTED, table
from tests.cuda_harness import to_device


def test_host_input_that_fits_is_uploaded_once_and_only_if_it_is_read(card):
    X, y = table(SIFTED)
    fm.characterize(X, y, measures="n_examples", backend="cuda")
    assert card.uploaded_bytes == 0
    fm.characterize(X, y, backend="cuda")
    assert X.nbytes < card.uploaded_bytes < 1.2 * X.nbytes


def test_a_block_is_waited_for_once_however_many_passes_read_it(card, monkeypatch):
    X, y = map(to_device, table(SIFTED))
    waits = {}
    for n_blocks, block_rows in ((3, 5000), (13, 1000)):
        monkeypatch.setattr(fold, "MAX_BLOCK_ROWS", block_rows)
        card.downloads = 0
        fm.characterize(X, y)
        waits[n_blocks] = card.downloads
    assert waits[13] - waits[3] <= 10
