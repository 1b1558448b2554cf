"""Means and centred products of columns: all that PCA needs of a tall table."""

from typing import NamedTuple

import numpy as np

from fastmeta.engine.scheduler import tally_of
from fastmeta.summaries.correlation.products import Panel, ProductTally, centring
from fastmeta.summaries.moments import Floats, Moments
from fastmeta.summaries.pooling import WeightedMoments, pooled
from fastmeta.summaries.rows.reader import RowReader
from fastmeta.summaries.sparse import column_moments
from fastmeta.summaries.weighted.columns import weighted_moments, weighted_products
from fastmeta.summaries.weighted.weights import Weights

_SAFE_SPREAD = 1e70  # The solvers square variances.


class Scatter(NamedTuple):
    moments: Moments
    products: Floats
    """Of the values times ``moments.scale``. A missing value counts as the mean."""

    @classmethod
    def of(cls, reader: RowReader, moments: Moments, weights: Weights | None = None) -> "Scatter":
        if weights is not None:
            return cls(moments, weighted_products(reader, weights, WeightedMoments.of(moments)))
        affine = reader.backend.xp.asarray(centring(moments, standardize=False))
        panel = Panel(slice(0, reader.n_columns))
        tally = reader.data.run(tally_of(ProductTally, affine, panel, panel))
        return cls(moments, reader.backend.to_host(tally.products))

    def joined(self, later: "Scatter") -> "Scatter":
        both = pooled(self.moments, later.moments)
        products, row_weight = np.zeros_like(self.products), WeightedMoments.of(both).row_weight[0]
        for moments, own in self, later:
            factor = both.scale / moments.scale
            offset = (moments.mean * factor - both.mean) * np.sqrt(moments.count)
            share = WeightedMoments.of(moments).row_weight[0] / row_weight
            products += (own * factor * factor[:, None] + np.outer(offset, offset)) * share
        return Scatter(both, products)


def moments_of(reader: RowReader, weights: Weights | None) -> Moments:
    if weights is None:
        return reader.check(column_moments(reader.data))
    return weighted_moments(reader, weights)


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
