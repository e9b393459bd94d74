"""Turn residuals into weights, at a scale that the residuals themselves set.

Samples are columns, in units in which a feature's inliers span at most 1.
"""

from typing import NamedTuple

import numpy as np

from rdml import irls, mixture
from rdml._blocks import by_columns
from rdml._typing import Array

LOSSES = ("mixture", "cautious", "huber", "l21")
CORNER = 1.5  # Huber's c, in mean absolute residuals: 1.2 standard deviations
PRIOR_ENTRIES = 30  # a scale counts the pooled one as this many entries of its own
INK = 0.25  # a value is ink if its rate in the margin is below this fraction of its own
START = 0.8  # the first weight of every plausible entry
LEAST_SCALE = 1e-6  # below this, single precision sees only rounding


class Samples(NamedTuple):
    """Samples, with what is known of their entries before any fit."""

    X: Array
    """Of shape (d, n), with any finite number where an entry is missing."""
    seen: Array
    """Which entries are not missing."""
    foreground: Array
    """Which are seen, and are not the background."""
    unsuspected: Array
    """Which are seen, and have no suspect value."""
    suspects: Array
    """Each sample's suspect values, of shape (k, n)."""
    holds: Array
    """Which entries have them, of shape (k, d, n)."""

    def only(self, some: Array | slice) -> Samples:
        """Return some of the samples."""
        return Samples(*(part[..., some] for part in self))


class Noise(NamedTuple):
    """The residuals of a whole training set."""

    scale: float
    """The mean absolute residual of an inlier."""
    widths: Array
    """Each feature's own scale over that, but at least 1; of shape (d, 1)."""
    wild: float
    """The fraction of entries that are outliers, and neither missing nor suspect."""


def examine(
    X: Array, missing: Array, loss: str, background: float, margin: Array | None = None
) -> Samples:
    """Note which entries are missing, background or suspect.

    Parameters
    ----------
    X : ndarray of shape (d, n)
    missing : ndarray of bool, of shape (d, n)
    loss : {"mixture", "cautious", "huber", "l21"}
        Only the mixture suspects any value.
    background : float
        A value that is never suspect, or NaN.
    margin : ndarray of int, optional
        Features that a suspect value must reach; see :func:`rdml.mixture.margin`.

    Returns
    -------
    Samples
    """
    foreground = ~missing & (background != X)
    candidates = np.where(foreground, X, np.nan)
    mixed = loss == "mixture"
    suspects = by_columns(mixture.suspect_values, candidates) if mixed else X[:0]
    suspects = suspects[~np.isnan(suspects).all(axis=1)]
    holds = np.equal(candidates.T, suspects[..., None]).transpose(0, 2, 1)
    if margin is not None and len(margin):
        ink = holds[:, margin].mean(axis=1) < INK * holds.mean(axis=1)
        holds &= ~ink[:, None]
    unsuspected = ~missing & ~holds.any(axis=0)
    return Samples(X, ~missing, foreground, unsuspected, suspects, holds)


def start_weights(samples: Samples, M: Array) -> Array:
    """Take for outliers a fifth of the entries, and all that are two ranges from M.

    Parameters
    ----------
    samples : Samples
    M : ndarray of shape (d, n)

    Returns
    -------
    ndarray of shape (d, n)
    """
    return M.dtype.type(START) * (samples.seen & (np.abs(samples.X - M) < 2))


def mean_size(size: Array, W: Array, prior: float) -> Array:
    """Return each column's weighted mean, drawn towards a prior value.

    Parameters
    ----------
    size, W : ndarray of shape (d, n)
    prior : float

    Returns
    -------
    ndarray of shape (n,)
    """
    total = np.einsum("ij,ij->j", W, size) + PRIOR_ENTRIES * prior
    return total / (W.sum(axis=0) + PRIOR_ENTRIES)


def pooled_noise(loss: str, samples: Samples, M: Array, W: Array) -> Noise:
    r"""Measure the inliers' residuals, leaving out the background, which any fit gets.

    Parameters
    ----------
    loss : {"mixture", "cautious", "huber", "l21"}
        "cautious" takes 0.7 Σr²/Σ\|r\| for the scale, which quiet entries hardly lower.
    samples : Samples
    M, W : ndarray of shape (d, n)

    Returns
    -------
    Noise
    """
    wild = float(mixture.count_wild(W, samples.unsuspected).mean()) / len(W)
    size = np.abs(samples.X - M)
    W = W * samples.foreground
    total = float(np.einsum("ij,ij->j", W, size).sum())
    if loss == "cautious":
        squares = float(np.einsum("ij,ij,ij->j", W, size, size).sum())
        scale = 0.7 * squares / (total + 1e-30)
    else:
        scale = total / (float(W.sum()) + 1e-30)
    scale = max(scale, LEAST_SCALE)
    widths = np.maximum(mean_size(size.T, W.T, scale) / scale, 1)
    return Noise(scale, widths[:, None], wild)


def weigh(loss: str, samples: Samples, M: Array, W: Array, noise: Noise) -> Array:
    """Return the next weights, from 0 to 1, with 0 for missing entries.

    Parameters
    ----------
    loss : {"mixture", "cautious", "huber", "l21"}
    samples : Samples
    M, W : ndarray of shape (d, n)
        The predictions, and the last weights.
    noise : Noise

    Returns
    -------
    ndarray of shape (d, n)
    """
    scale, widths, pooled = noise
    size = np.abs(samples.X - M) / widths
    if loss == "l21":
        c = CORNER * scale * np.sqrt(samples.seen.sum(axis=0, dtype=size.dtype).clip(1))
        return samples.seen * irls.huber_weights(
            irls.smooth_lengths(samples.seen * size), c
        )
    rate = mixture.wild_rate(mixture.count_wild(W, samples.unsuspected), len(W), pooled)
    if loss == "cautious":  # the cap keeps evenly spread data from passing for outliers
        wild = min(2 * scale, 0.2) * rate
        return samples.seen * mixture.posterior(size / scale, wild, 0)
    b = mean_size(size, W * samples.foreground, scale)
    if loss == "huber":
        return samples.seen * irls.huber_weights(size, CORNER * b)
    unsound = np.multiply(2 * b * rate, widths, order="F")
    for value, holds in zip(samples.suspects, samples.holds, strict=True):
        odds = mixture.stuck_odds(np.abs(M - value), holds, b)  # 0 for a NaN value
        unsound += holds * odds  # an outlier, or stuck
    return samples.seen * mixture.posterior(size / b, unsound, 0)
