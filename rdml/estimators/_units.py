"""Choose the unit in which each feature is measured."""

import numpy as np

from rdml._typing import Array
from rdml.estimators._sampling import MAX_QUERIES, first_copies
from rdml.estimators._tuning import squared_distances


def feature_ranges(X: Array) -> Array:
    """Return each column's range, or 0 where it varies by rounding error alone."""
    low, high = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
    ranges = high - low
    ranges[ranges <= 2 * np.finfo(X.dtype).eps * np.maximum(high, -low)] = 0
    if not ranges.any():
        raise ValueError("All rows of X are the same, so there is nothing to learn.")
    return ranges


def scales_carry_information(
    X: Array, y: Array, ranges: Array, rng: np.random.RandomState
) -> bool:
    """Tell whether dividing the (d, n) X by its ranges clearly harms plain 1-NN.

    It does for principal component scores, whose smallest features are noise.
    "Clearly" is five points and two standard errors, so that ordinary data always
    gets the one metric that does not depend on its units.
    """
    sample = np.sort(rng.permutation(len(y))[:MAX_QUERIES])
    sample = sample[np.unique(first_copies(X[:, sample], y[sample]))]
    X, y = X[:, sample], y[sample]
    as_given = _neighbour_is_right(X / ranges.max(), y)
    scaled = _neighbour_is_right(X / ranges[:, None], y)
    gain, disagreements = as_given.sum() - scaled.sum(), np.sum(as_given != scaled)
    return bool(gain > max(0.05 * len(y), 2 * np.sqrt(disagreements)))


def _neighbour_is_right(X: Array, y: Array) -> Array:
    X = X.astype(np.float32)
    D = squared_distances(X, X)
    np.fill_diagonal(D, np.inf)
    return y[D.argmin(axis=1)] == y
