"""Means and centred products of columns: all that PCA needs of a tall table."""

from typing import NamedTuple

import numpy as np

from fastmeta.engine.scheduler import tally_of
from fastmeta.summaries.correlation.products import Panel, ProductTally, centring
from fastmeta.summaries.moments import Floats, Moments
from fastmeta.summaries.pooling import pooled
from fastmeta.summaries.rows.reader import RowReader

_SAFE_SPREAD = 1e70  # The solvers square variances.


class Scatter(NamedTuple):
    moments: Moments
    products: Floats
    """Of the values times ``moments.scale``. A missing value counts as the mean."""

    @classmethod
    def of(cls, reader: RowReader, moments: Moments) -> "Scatter":
        affine = reader.backend.xp.asarray(centring(moments, standardize=False))
        panel = Panel(slice(0, reader.n_columns))
        tally = reader.data.run(tally_of(ProductTally, affine, panel, panel))
        return cls(moments, reader.backend.to_host(tally.products))

    def joined(self, later: "Scatter") -> "Scatter":
        both = pooled(self.moments, later.moments)
        products = np.zeros_like(self.products)
        for moments, own in self, later:
            factor = both.scale / moments.scale
            offset = (moments.mean * factor - both.mean) * np.sqrt(moments.count)
            products += own * factor * factor[:, None] + np.outer(offset, offset)
        return Scatter(both, products)


def spreads_of(reader: RowReader, moments: Moments, correlation: bool) -> Floats:
    """What each column is divided by once it is times ``found.scale``, and centred."""
    if correlation:
        return np.where(moments.std > 0, moments.std, moments.scale)
    with np.errstate(over="ignore"):
        widest = (deviations := moments.std / moments.scale).max()
    if widest and not 1 / _SAFE_SPREAD < widest < _SAFE_SPREAD:
        name = reader.schema.list_quantitative(deviations == widest)
        raise ValueError(
            f"The standard deviation of column {name} is {widest:.3g}, too extreme to square. "
            "Standardize the table first."
        )
    return moments.scale
