"""The page's small parts. Whatever a user wrote goes through ``text``."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fastmeta.escaping import as_html

MAX_TEXT = 120


def text(value: object, most: int = MAX_TEXT) -> str:
    """Isolated, so that right-to-left text cannot reorder its neighbours."""
    words = str(value)
    return f"<bdi>{as_html(words if len(words) <= most else words[: most - 1] + '…')}</bdi>"


def cell(content: str, kind: str = "") -> str:
    return f'<td class="{kind}">{content}</td>' if kind else f"<td>{content}</td>"


def table(kind: str, header: Sequence[tuple[str, str]], lines: Iterable[str]) -> str:
    """``header`` has each column's title and class. The style sheet sets their widths."""
    head = "".join(f'<th class="{own}">{title}</th>' for title, own in header)
    body = "".join(f"<tr>{line}</tr>\n" for line in lines)
    head = f"<thead><tr>{head}</tr></thead>" if head else ""
    return f'<div class="scroll"><table class="{kind}">{head}\n{body}</table></div>\n'


def folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>{content}</details>\n"


def tag(kind: str, severity: str) -> str:
    return f'<span class="tag {severity}">{kind.replace("_", " ")}</span>'


def bar(share: float, kind: str = "") -> str:
    return f'<div class="bar {kind}" style="width:{100 * share:.1f}%"></div>'


def histogram(counts: Any, label: str, slots: int = 0, kind: str = "") -> str:
    """A bar for each count, in room for ``slots`` of them. One row is still visible."""
    heights = 100 * counts / max(counts.max(initial=0), 1)
    heights = np.where(counts > 0, np.maximum(heights, 1 if kind == "large" else 3), 0)
    path = "".join(f"M{10 * k} 100v-{h:.0f}h9v{h:.0f}z" for k, h in enumerate(heights) if h)
    return (
        f'<svg class="histogram {kind}" role="img" aria-label="{label}" preserveAspectRatio="none" '
        f'viewBox="0 0 {10 * max(len(counts), slots, 1)} 100"><path d="{path}"/></svg>'
    )
