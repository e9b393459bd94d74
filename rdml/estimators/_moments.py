"""Sum up rows a block at a time, for data that is tall or that comes in batches."""

from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from rdml import scatter
from rdml._typing import Array
from rdml._validation import check_square, float_type
from rdml.estimators._columns import Standardised, unit_gains
from rdml.estimators._units import feature_ranges

BLOCK_ROWS = 4096


class Moments(NamedTuple):
    """All that a metric needs to know of the rows so far."""

    classes: Array
    counts: Array
    means: Array
    within: Array
    """The (d, d) sum of the outer products of rows less their class means."""
    limits: Array
    """The (2, d) least and greatest values."""


def add_rows(old: Moments | None, rows: Array, y: Array) -> Moments:
    """Return the moments of earlier rows and of these (n, d) ones together."""
    d = rows.shape[1]
    check_square("The scatter matrix", d)
    if old is None:
        limits: Array = rows[[0, 0]].astype(float_type(rows))
        old = Moments(y[:0], np.zeros(0), np.zeros((0, d)), np.zeros((d, d)), limits)
    if len({isinstance(label, str) for label in (*old.classes[:1], y[0])}) > 1:
        raise ValueError("y mixes strings with the other labels of earlier batches.")
    classes, codes = np.unique(np.r_[old.classes, y], return_inverse=True)
    known, codes = np.split(codes, [len(old.classes)])
    counts, means = np.zeros(len(classes)), np.zeros((len(classes), d))
    counts[known], means[known] = old.counts, old.means
    within, (low, high) = old.within.copy(), old.limits

    for batch in gen_batches(len(rows), BLOCK_ROWS):
        block = np.ascontiguousarray(rows[batch], float)
        low, high = (
            np.minimum(low, block.min(axis=0)),
            np.maximum(high, block.max(axis=0)),
        )
        present, inverse = np.unique(codes[batch], return_inverse=True)
        counts[present], means[present], added = scatter.merge(
            counts[present], means[present], block.T, inverse
        )
        within += added
    kind = np.result_type(old.limits, float_type(rows))
    return Moments(classes, counts, means, within, np.array([low, high], kind))


def factors(moments: Moments, scale: bool) -> tuple[Standardised, Array, Array]:
    """Return the units, with stand-in columns of the right covariance; and R and H."""
    _, counts, means, within, limits = moments
    ranges, shares = feature_ranges(limits), counts / counts.sum()
    varies, gains = ranges > 0, unit_gains(ranges, scale)
    s, Q = np.linalg.eigh((within * gains * gains[:, None])[varies][:, varies])
    R = Q * np.sqrt(s.clip(0) / counts.sum())
    H = scatter.between_factor((means * gains)[:, varies], shares, R)
    columns = np.hstack([R, H]) * np.sqrt(len(R) + H.shape[1])
    return Standardised(columns, shares @ means, varies, gains, scale, limits[:0]), R, H
