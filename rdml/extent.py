"""Notice new samples that are in other units than the training samples were."""

from typing import NamedTuple

import numpy as np

from rdml._blocks import evenly
from rdml._typing import Array

FAR = 10  # training ranges; a long tail seldom reaches so far, but a new unit does
FAINT = 30  # times weaker than training rows; a dark image is not, but 1/255 is


class Extent(NamedTuple):
    """The values that are not far from training, for each feature; and a row's peak."""

    low: Array
    high: Array
    margin: Array
    peak: float
    """Nine in ten training rows have a value this large, whatever its sign."""

    @classmethod
    def of(cls, rows: Array) -> Extent:
        """Measure an even sample of (n, d) rows, which may hold NaN."""
        some = evenly(rows)
        low, high = (f.reduce(some).astype(float) for f in (np.fmin, np.fmax))
        ranges = np.nan_to_num(high - low)
        # A feature that hardly varied gives no unit to go by, and among a few rows some
        # do so by chance.
        units = ranges if len(some) >= 10 else ranges.max()
        margin = np.where(ranges > 1e-4 * np.median(ranges), FAR * units, np.inf)
        return cls(low, high, margin, np.sort(_peaks(some))[len(some) // 10])

    def mismatch(self, rows: Array) -> str | None:
        """Say how (n, d) rows lie far outside the extent, if they do."""
        some = evenly(rows, 32)
        far = (some < self.low - self.margin) | (some > self.high + self.margin)
        counts = far.sum(axis=0)
        j = counts.argmax()
        # A few far values are damage. Most of a batch, or of one feature, is a unit.
        if 2 * counts.sum() > np.count_nonzero(some) or 2 * counts[j] > max(
            len(some), 10
        ):
            return (
                f"Feature {j} ran from {self.low[j]:.3g} to {self.high[j]:.3g}, and is "
                f"now {some[far[:, j], j][0]:.3g}."
            )
        peak = _peaks(some).max()
        # A few features can all be small by chance.
        if rows.shape[1] >= 16 and 0 < FAINT * peak < self.peak:
            return f"Most rows reached {self.peak:.3g}, and these only {peak:.3g}."
        return None


def _peaks(rows: Array) -> Array:
    return np.fmax(np.fmax.reduce(rows, axis=1), -1.0 * np.fmin.reduce(rows, axis=1))
