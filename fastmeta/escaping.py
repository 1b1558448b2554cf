"""What users wrote stays text, in a terminal, a picture and a page."""

import html
import re

_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line, with escape sequences and other controls spelled out."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def as_html(text: str) -> str:
    return html.escape(printable(text))
