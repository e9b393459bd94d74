"""Find the outlying entries of a table, by a standard that each feature sets itself.

Samples are columns. An outlier is far from what the rest of its sample predicts, even
for a feature with such tails, and is not a value that the feature often takes.
"""

from typing import NamedTuple

import numpy as np

from rdml._typing import Array
from rdml.imputation import Gaussian, condition, fit_gaussian, residuals
from rdml.units import REACH, quantiles

OFTEN = 3  # a value that a feature takes this many times is one of its levels
TAIL = 0.9  # the quantile that measures a tail; more outliers than it leaves are a tail
NORMAL_RATIO = 2.44  # that quantile of |x| over the median, for a Gaussian
SHORT = 4  # by a power law, tail/median is (tail/upper quartile)²; allow its square
RATES = 0.001, 0.01  # the least and the most of a tail that a fence may cut off
ROUNDS = 3  # each finds outliers that larger ones had masked
GROSS = 3  # widths from the median; such values would swamp the first covariance


class Fences(NamedTuple):
    """What each of d features may do, and still be an inlier."""

    widths: Array
    """The largest residuals, of shape (d, 1)."""
    levels: list[Array]
    """The values that each feature often takes."""

    def excess(self, X: Array, R: Array) -> Array:
        """Return (d, n) residuals R in widths, or 0 where X is at a level."""
        each = zip(X, self.levels, strict=True)  # np.isin would take far longer
        rare = [v.searchsorted(x) == v.searchsorted(x, "right") for x, v in each]
        return np.abs(R) / self.widths * np.reshape(rare, X.shape)


def fences(X: Array, R: Array, missing: Array, rate: float = 0) -> Fences:
    """Extend each feature's residuals by the power law that fits its values' tail.

    Parameters
    ----------
    X, R, missing : ndarray of shape (d, n)
        The values, their residuals, and which of them to ignore.
    rate : float, default=0
        The fraction of entries that are outliers. A fence stands where the power law
        leaves as many inliers beyond it, so fences close in on a damaged table.

    Returns
    -------
    Fences
        A constant feature has no scale to judge by, so its width is infinite.
    """
    X = np.where(missing, np.nan, X)
    spread = np.abs(X - quantiles(X, 0.5))
    step = np.fmin.reduce(np.where(spread > 0, spread, np.nan), axis=1, keepdims=True)
    # A value that fills most of a feature, as 0 may, says nothing of the rest.
    spread[(spread == 0) & (quantiles(spread, 0.5) == 0)] = np.nan
    middle, upper, tail = quantiles(spread + step / 2, [0.5, 0.75, TAIL]).astype(float)
    ratio = np.minimum(tail / middle, (tail / upper) ** SHORT).clip(NORMAL_RATIO)
    q = quantiles(np.where(np.isnan(spread), np.nan, np.abs(R)), TAIL)
    reach = np.log10((1 - TAIL) / np.clip(rate, *RATES))
    widths = np.maximum(q, step / 2) * ratio**reach
    return Fences(np.where(np.isnan(widths), np.inf, widths), _levels(X))


def weights(excess: Array) -> Array:
    """Return 1 inside a fence, and a weight that falls steeply outside it.

    Parameters
    ----------
    excess : ndarray
        Residuals, in fence widths.

    Returns
    -------
    ndarray of the same shape
    """
    return np.maximum(excess, 1) ** -8.0


def excess(model: Gaussian, bounds: Fences, X: Array, missing: Array) -> Array:
    """Return how many fence widths each entry lies from its prediction.

    One outlier spoils the predictions of the others. So suspects are hidden one at a
    time, worst first, and are then judged by the entries that are left.

    Parameters
    ----------
    model : rdml.imputation.Gaussian
    bounds : Fences
    X, missing : ndarray of shape (d, n)

    Returns
    -------
    ndarray of shape (d, n)
        Above 1 for outliers, and 0 for entries that were never suspected.
    """
    per_width, precision = bounds.excess(X, 1.0 * ~missing), np.diag(model.P)[:, None]
    # Of two entries that contradict each other, blame the one that is unusual itself.
    unusual = (X - model.mean) ** 2 / model.variance
    hidden, Z, i = missing.copy(), np.empty(X.shape), np.arange(X.shape[1])
    while len(i):
        Z[:, i] = condition(model, X[:, i], hidden[:, i])[0]
        R = residuals(model, Z[:, i])
        suspect = (np.abs(R) * per_width[:, i] > 1) & ~hidden[:, i]
        worst = np.argmax(suspect * (precision * R**2 + unusual[:, i]), axis=0)
        worst, i = worst[suspect.any(axis=0)], i[suspect.any(axis=0)]
        hidden[worst, i] = True
    return np.abs(X - Z) * per_width


def fit(X: Array, missing: Array) -> tuple[Gaussian, Fences, Array]:
    """Fit a Gaussian to the inliers, and find the inliers by the Gaussian, in turn.

    Parameters
    ----------
    X : ndarray of shape (d, n)
        With a typical value where an entry is missing.
    missing : ndarray of bool, of shape (d, n)

    Returns
    -------
    model : rdml.imputation.Gaussian
    bounds : Fences
    Z : ndarray of shape (d, n)
        The samples, with conditional means in place of outliers and missing entries.
    """
    R = X - quantiles(X, 0.5).astype(float)
    hidden = missing | (fences(X, R, missing).excess(X, R) > GROSS)
    Z = X - R * hidden
    for _ in range(ROUNDS):
        model = fit_gaussian(Z, hidden)
        Z = condition(model, X, hidden)[0]
        R = X - Z + residuals(model, Z)
        bounds = fences(X, R, missing, float(hidden[~missing].mean()))
        last, hidden = hidden, missing | (excess(model, bounds, X, missing) > 1)
        Z = np.where(hidden, condition(model, X, hidden)[0], X)
        if not (last | hidden).any():  # another round would be the same
            break
    return model, bounds, Z


def _levels(X: Array) -> list[Array]:
    ordered = np.sort(X)
    first, last = ordered[:, : 1 - OFTEN], ordered[:, OFTEN - 1 :]
    often = (first == last) & (np.abs(last) < REACH)
    return [np.unique(x[level]) for x, level in zip(last, often, strict=True)]
