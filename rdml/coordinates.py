"""Turn rows of features into the centred, scaled columns that a metric is fitted to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rdml import scatter
from rdml._blocks import batches
from rdml._typing import Array
from rdml.units import divisors, feature_ranges

BLOCK_ENTRIES = 2**20


class Coordinates(NamedTuple):
    """The features less their mean and over their units, without the constant ones.

    With more than twice as many features as samples, the coordinates are instead those
    of a basis of the samples' span. The wide data is then never copied.
    """

    mean: Array
    gains: Array
    """One over each feature's unit, of shape (d,)."""
    varies: Array
    """Which features are not constant."""
    rows: Array | None = None
    blends: Array | None = None
    """The wide samples, and the (n, r) weights that blend them into the basis."""

    @classmethod
    def of(cls, mean: Array, ranges: Array, scale: bool) -> Coordinates:
        """Take each feature's own range as its unit if `scale`, and else the widest."""
        units = divisors(ranges) if scale else ranges.max()
        return cls(mean, np.ones_like(ranges) / units, ranges > 0)

    def blocks(
        self, rows: Array, which: Array | slice
    ) -> Iterator[tuple[slice, Array]]:
        """Yield some rows, centred and scaled, a slice of the features at a time."""
        width = max(BLOCK_ENTRIES // len(rows[which, 0]), 1024)
        for part in batches(len(self.mean), width):
            block = rows[which, part] - self.mean[part]
            block *= self.gains[part] * self.varies[part]
            yield part, block

    def over_features(self, L: Array) -> Array:
        """Rewrite k directions in these coordinates as a (k, d) array."""
        result = np.zeros((len(L), len(self.varies)))
        if self.rows is None or self.blends is None:
            result[:, self.varies] = L
            return result
        weights = L @ self.blends.T
        for part, block in self.blocks(self.rows, slice(None)):
            np.matmul(weights, block, out=result[:, part])
        return result


def standardise(
    rows: Array, scale: bool, weights: Array | None = None
) -> tuple[Array, Coordinates]:
    """Centre and scale samples.

    Parameters
    ----------
    rows : ndarray of shape (n, d)
    scale : bool
        Whether each feature has a unit of its own.
    weights : ndarray of shape (n,), optional
        For the mean.

    Returns
    -------
    X : ndarray of shape (r, n)
        The samples, as columns.
    coordinates : Coordinates
    """
    w = np.ones(len(rows)) if weights is None else weights
    mean = np.einsum("i,ij->j", w, rows) / w.sum()  # unlike @, it copies no integers
    coordinates = Coordinates.of(mean, feature_ranges(rows), scale)
    if (varies := coordinates.varies).sum() <= 2 * len(rows):
        X = rows.compress(varies, axis=1).astype(float, copy=False)
        X -= mean[varies]
        X *= coordinates.gains[varies]
        return X.T, coordinates
    gram = sum(block @ block.T for _, block in coordinates.blocks(rows, slice(None)))
    X, blends = scatter.span_coordinates(np.asarray(gram))
    return X, coordinates._replace(rows=rows, blends=blends)
