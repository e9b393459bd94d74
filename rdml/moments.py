"""Sum up rows a block at a time, for data that is tall or that comes in batches."""

from typing import NamedTuple

import numpy as np

from rdml import scatter
from rdml._blocks import batches
from rdml._typing import Array
from rdml._validation import check_square, float_type, joined_labels
from rdml.coordinates import Coordinates
from rdml.units import feature_ranges

BLOCK_ROWS = 4096  # bounds the memory, as each block is copied in double precision


class Moments(NamedTuple):
    """The sums from which the scatters of all the rows so far can be formed."""

    classes: Array
    counts: Array
    means: Array
    within: Array
    """The (d, d) sum of the outer products of rows less their class means."""
    limits: Array
    """The (2, d) least and greatest values."""

    def scatter(self, scale: bool) -> tuple[scatter.Scatter, Coordinates]:
        """Return the factors, and the coordinates that they are in."""
        n, ranges = self.counts.sum(), feature_ranges(self.limits)
        coordinates = Coordinates.of(self.counts @ self.means / n, ranges, scale)
        gains, varies = coordinates.gains, coordinates.varies
        s, Q = np.linalg.eigh((self.within * gains * gains[:, None])[varies][:, varies])
        R = Q * np.sqrt(s.clip(0) / n)
        means = ((self.means - coordinates.mean) * gains)[:, varies]
        H = scatter.between_factor(means, self.counts / n, R)
        return scatter.Scatter(R, H), coordinates


def add_rows(
    old: Moments | None, rows: Array, y: Array, weights: Array | None = None
) -> Moments:
    """Return the moments of earlier rows, if any, and of these (n, d) ones together."""
    d = rows.shape[1]
    check_square("The scatter matrix", d)
    if old is None:
        limits: Array = rows[[0, 0]].astype(float_type(rows))
        old = Moments(y[:0], np.zeros(0), np.zeros((0, d)), np.zeros((d, d)), limits)
    classes, codes = np.unique(joined_labels(old.classes, y), return_inverse=True)
    known, codes = np.split(codes, [len(old.classes)])
    counts, means = np.zeros(len(classes)), np.zeros((len(classes), d))
    counts[known], means[known] = old.counts, old.means
    within, (low, high) = old.within.copy(), old.limits

    for batch in batches(len(rows), BLOCK_ROWS):
        block = np.ascontiguousarray(rows[batch], float)
        low = np.minimum(low, block.min(axis=0))
        high = np.maximum(high, block.max(axis=0))
        present, inverse = np.unique(codes[batch], return_inverse=True)
        w = None if weights is None else weights[batch]
        counts[present], means[present], added = scatter.merge(
            counts[present], means[present], block.T, inverse, w
        )
        within += added
    kind = np.result_type(old.limits, float_type(rows))
    return Moments(classes, counts, means, within, np.array([low, high], kind))
