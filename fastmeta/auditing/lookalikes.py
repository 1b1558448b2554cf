"""The search, in the sample, for pairs of columns that may be copies. It compares all pairs."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastmeta.auditing.survey import ROWS_PER_LEVEL, Sample, Survey
from fastmeta.backends import host
from fastmeta.backends.cpu import CpuBackend
from fastmeta.data.values import Indices
from fastmeta.engine.block import spans
from fastmeta.engine.memory import allowance

LEAST_ORDER, LEAST_GROUPING = 0.88, 0.7
PROJECTIONS = 4
PARTNERS = 2
RARE = 30  # With fewer rows off its commonest value, the sample says too little about a column.
BAND_ENTRIES = 2**21

Scores = NDArray[np.float32]


def _grouping_scores(sample: Sample, attributes: Indices) -> Scores:
    """Numbers that depend on which rows share a value, and not on what that value is.

    Each row draws a random number, and scores the sum of the others' in its level.
    """
    n_rows, lines = sample.values.shape[1], np.arange(len(attributes))[:, None]
    codes = sample.ranks[attributes] >> 1
    places = codes + (n_rows + 1) * lines
    weights = (codes > 0) / np.sqrt(np.maximum(sample.counts[attributes].ravel()[places] - 1, 1))
    scores = np.empty((len(attributes), PROJECTIONS, n_rows), np.float32)
    n_present = np.maximum(sample.n_present[attributes, None], 1)
    for k, draws in enumerate(np.random.default_rng(0).standard_normal((PROJECTIONS, n_rows))):
        sums = np.bincount(places.ravel(), np.broadcast_to(draws, codes.shape).ravel())
        own = (sums[places] - draws) * weights
        scores[:, k] = (own - own.sum(axis=1, keepdims=True) / n_present) * (codes > 0)
    return scores.reshape(len(attributes), PROJECTIONS * n_rows)


def _partners(
    sample: Sample, attributes: Indices, scores: Scores, least: float
) -> Iterator[tuple[int, int]]:
    """For each attribute, the earlier ones whose scores correlate most with its own."""
    scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-30)
    n_present = sample.n_present[attributes].astype(np.float32)
    has_gaps = bool((n_present < sample.values.shape[1]).any())
    present = (sample.ranks[attributes] > 0).astype(np.float32) if has_gaps else None
    entries = allowance(host, 16 * BAND_ENTRIES, 1 / 32) // 16

    def in_band(band: slice) -> list[tuple[int, int]]:
        r = scores[band] @ scores[: band.stop].T
        np.abs(r, out=r)
        if present is not None:  # A gap scores 0, which shrinks a correlation by a known factor.
            shared, sizes = present[band] @ present[: band.stop].T, n_present[: band.stop]
            r *= 2 * shared >= np.maximum(n_present[band, None], sizes)
            r *= np.sqrt(n_present[band, None] * sizes) / np.maximum(shared, 1)
        r[:, band] *= np.tri(len(r), k=-1, dtype=np.float32)
        lines = np.arange(len(r))
        pairs: list[tuple[int, int]] = []
        for _ in range(PARTNERS):
            best = r.argmax(axis=1)
            near = r[lines, best] >= least
            pairs += zip(
                attributes[best[near]].tolist(), attributes[band][near].tolist(), strict=True
            )
            r[lines, best] = 0
        return pairs

    bands = spans(len(attributes), max(entries // max(len(attributes), 1), 1))
    for pairs in CpuBackend().map(in_band, bands, 16 * entries):
        yield from pairs


def similar_pairs(table: Survey) -> list[tuple[int, int]]:
    """Attributes that order the sample's rows alike, or that group them alike."""
    sample = table.sample
    numeric = table.numeric[sample.n_distinct[table.numeric] > 1]
    ranks = sample.ranks[numeric]
    centred = ((ranks - (sample.n_present[numeric, None] + 1)) * (ranks > 0)).astype(np.float32)
    pairs = set(_partners(sample, numeric, centred, LEAST_ORDER))
    most = sample.n_present // ROWS_PER_LEVEL if sample.is_whole else sample.n_present - 3
    tied = np.flatnonzero(
        table.may_be_codes & (sample.n_distinct > 1) & (sample.n_distinct <= most)
    )
    pairs.update(_partners(sample, tied, _grouping_scores(sample, tied), LEAST_GROUPING))
    return sorted(pairs)


def rare_pairs(table: Survey) -> Iterator[tuple[int, int]]:
    """Of the attributes that the sample hardly sees vary, those whose counts in all rows agree."""
    sample = table.sample
    is_rare = table.varies & (sample.n_present - sample.counts[:, 1:].max(axis=1) < RARE)
    earlier: dict[bytes, list[int]] = {}
    for k in [] if sample.is_whole else np.flatnonzero(is_rare).tolist():
        counts = table.table(k)[:-1]
        unusual = counts.sum(axis=0) - counts[[counts.sum(axis=1).argmax()]].sum(axis=0)
        alike = earlier.setdefault(unusual.tobytes(), [])
        yield from ((other, k) for other in alike[-PARTNERS:])
        alike.append(k)
