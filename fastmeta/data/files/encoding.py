"""Asks chardet for the encoding of a file that is not plain UTF-8."""

import codecs
import re
from itertools import islice

_LINES_JUDGED = 2000
_CELL_END = re.compile(rb'[\0-\x1f,;"]')
# Another encoding must score this many times better than the commonest, Windows-1252. A table may
# have a single word to go by, and chardet alone takes a third of such Western files for others.
_CLEAR_LEAD = 3


def _scores(sample: bytes) -> dict[str, float]:
    """The best first; none for binary data."""
    import chardet

    guesses = chardet.detect_all(
        sample, True, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True
    )
    return {codecs.lookup(g["encoding"]).name: g["confidence"] for g in guesses if g["encoding"]}


def wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, which show at once: their line breaks and delimiters hold zero bytes."""
    best = next(iter(_scores(start)), "") if b"\0" in start else ""
    return best if best.startswith(("utf-16", "utf-32")) else None


def narrow_encoding(data: bytes) -> tuple[str, list[str]]:
    """The encoding of lines that are not valid UTF-8, and a warning if another fits as well."""
    # Numbers and ASCII, which are most of a table, would drown the evidence.
    lines = islice((line for line in data.split(b"\n") if not line.isascii()), _LINES_JUDGED)
    cells = [*dict.fromkeys(c for line in lines for c in _CELL_END.split(line) if not c.isascii())]
    if 2 * sum(cell.decode(errors="ignore").encode() == cell for cell in cells) >= len(cells):
        return "utf-8", []  # With damage, which decoding will report.
    scores = _scores(b" ".join(cells)) or {"utf-8": 0.0}
    close = [name for name in scores if _CLEAR_LEAD * scores[name] >= max(scores.values())]
    best = "cp1252" if "cp1252" in close else next(iter(scores))
    doubts = (
        f"The encoding is a guess: {ours[:40]!r} in {best} would be {theirs[:40]!r} in {other}. "
        "Pass encoding= to settle it."
        for other in close
        for cell in cells
        if (ours := cell.decode(best, "replace")) != (theirs := cell.decode(other, "replace"))
    )
    return best, list(islice(doubts, 1))
