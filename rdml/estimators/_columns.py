"""Turn rows of features into the centred, scaled columns that a metric is fitted to."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state, gen_batches

from rdml import scatter
from rdml._typing import Array, Seed
from rdml.estimators._sampling import MAX_QUERIES, first_copies
from rdml.estimators._units import feature_ranges

BLOCK_ENTRIES = 2**22


class Standardised(NamedTuple):
    """Samples as columns, centred and over their units, without constant features.

    Wide samples are given in a basis of their own span, and so are never copied.
    """

    columns: Array
    mean: Array
    varies: Array
    gains: Array
    """One over each feature's unit."""
    scaled: bool
    rows: Array
    """The samples as they came."""
    blends: Array | None = None
    """For wide samples, the (n, r) weights that blend them into the basis."""

    @property
    def d(self) -> int:
        """The number of features that vary."""
        return int(self.varies.sum())

    def over_features(self, L: Array) -> Array:
        """Rewrite (k, len(columns)) directions with an entry for every feature."""
        result = np.zeros((len(L), len(self.varies)))
        if self.blends is None:
            result[:, self.varies] = L
            return result
        weights = L @ self.blends.T
        for part, block in _blocks(self.rows, self.mean, self.gains * self.varies):
            np.matmul(weights, block, out=result[:, part])
        return result


def unit_gains(ranges: Array, scale: bool) -> Array:
    """Return one over each feature's own range, or else over the widest."""
    units = np.where(ranges, ranges, np.inf)
    return 1 / np.where(scale, units, ranges.max())


def standardise(rows: Array, y: Array, scale: bool | str, seed: Seed) -> Standardised:
    """Prepare (n, d) samples for a metric, as RDML's `scale_features` asks."""
    ranges, mean = feature_ranges(rows), rows.mean(axis=0, dtype=float)
    if scale == "auto":
        rng = check_random_state(seed)
        scale = not scales_carry_information(rows, y, mean, ranges, rng)
    varies, gains = ranges > 0, unit_gains(ranges, bool(scale))
    if varies.sum() <= 2 * len(rows):
        X = rows.compress(varies, axis=1).astype(float, copy=False)
        X -= mean[varies]
        X *= gains[varies]
        return Standardised(X.T, mean, varies, gains, bool(scale), rows)
    gram = sum(block @ block.T for _, block in _blocks(rows, mean, gains * varies))
    columns, blends = scatter.span_coordinates(np.asarray(gram))
    return Standardised(columns, mean, varies, gains, bool(scale), rows, blends)


def scalings(rows: Array, scale: bool | str) -> dict[bool, Standardised]:
    """Prepare (n, d) samples in each way that `scale_features` allows."""
    choices = (False, True) if scale == "auto" else (bool(scale),)
    return {each: standardise(rows, rows[:, 0], each, None) for each in choices}


def scales_carry_information(
    rows: Array, y: Array, mean: Array, ranges: Array, rng: np.random.RandomState
) -> bool:
    """Tell whether dividing (n, d) rows by their ranges clearly harms plain 1-NN.

    It does for principal component scores, whose smallest features are noise.
    "Clearly" is five points and two standard errors, so that ordinary data always
    gets the one metric that does not depend on its units.
    """
    sample = np.sort(rng.permutation(len(y))[:MAX_QUERIES])
    sample = sample[np.unique(first_copies((rows[i] for i in sample), y[sample]))]

    def neighbour_is_right(scale: bool) -> Array:
        blocks = _blocks(rows, mean, unit_gains(ranges, scale) * (ranges > 0), sample)
        singles = (block.astype(np.float32) for _, block in blocks)
        gram = np.asarray(sum(X @ X.T for X in singles))
        nearness = gram - gram.diagonal() / 2
        np.fill_diagonal(nearness, -np.inf)
        return y[sample][nearness.argmax(axis=1)] == y[sample]

    as_given, scaled = neighbour_is_right(False), neighbour_is_right(True)
    gain, disagreements = as_given.sum() - scaled.sum(), np.sum(as_given != scaled)
    return bool(gain > max(0.05 * len(sample), 2 * np.sqrt(disagreements)))


def _blocks(
    rows: Array, mean: Array, gains: Array, which: Array | slice = slice(None)
) -> Iterator[tuple[slice, Array]]:
    """Yield (rows − mean)·gains, some of the features at a time."""
    width = max(BLOCK_ENTRIES // len(rows[which, 0]), 1024)
    for part in gen_batches(len(mean), width):
        block = rows[which, part] - mean[part]
        block *= gains[part]
        yield part, block
