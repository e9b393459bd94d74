"""Class probabilities in a learned space, from a few scores that all classes share.

Each class gets the same few scores for a query. A softmax of their weighted sum is the
probability of the true class, and the recorded label differs from that at some rate.
Samples are rows.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from rdml import kriging
from rdml._blocks import by_blocks
from rdml._typing import Array
from rdml.neighbours import class_totals, squared_distances, squared_lengths
from rdml.scatter import class_means

SCORES = ("nearest", "nearest five", "kriging", "Gaussian", "heavy tail", "prior")
N_NEIGHBOURS = 20
NUGGET = 0.03  # the variance of the noise on a label, for kriging
PRIOR_SAMPLES = 5  # a class's variance counts the pooled one as this many of its own
FLOOR = 1e-3  # under a squared distance, over the pooled variance; so its log is finite
RIDGE = 0.1
FOREIGN = 1.0  # the weight of a distance beyond the spread of the known samples


class Gallery(NamedTuple):
    """Labelled samples, and what the scores need to know of their classes."""

    Z: Array
    """Of shape (m, k)."""
    y: Array
    """Every label from 0 to c − 1."""
    weights: Array
    sizes: Array
    """Each class's total weight."""
    means: Array
    variances: Array
    """Each class's mean squared distance from its mean."""
    pooled: float

    @classmethod
    def of(cls, Z: Array, y: Array, weights: Array) -> Gallery:
        """Summarise (m, k) samples."""
        sizes, means = np.bincount(y, weights), class_means(Z.T, y, weights)
        sums = np.bincount(y, weights * squared_lengths(Z - means[y]))
        pooled = max(sums.sum() / sizes.sum(), 1e-6 * means.var(axis=0).sum()) or 1
        variances = (sums + PRIOR_SAMPLES * pooled) / (sizes + PRIOR_SAMPLES)
        return cls(Z, y, weights, sizes, means, variances, float(pooled))


def class_scores(queries: Array, gallery: Gallery, found: Array) -> Array:
    """Score every class for each query, in six ways.

    In order, they are: nearest, nearest five, kriging, Gaussian, heavy tail and prior.

    Parameters
    ----------
    queries : ndarray of shape (n, k)
    gallery : Gallery
    found : ndarray of shape (n, n_neighbours)
        The gallery's rows that are nearest each query, nearest first.

    Returns
    -------
    ndarray of shape (n, n_classes, n_scores)
    """
    k, c = found.shape[1], len(gallery.sizes)
    width = k * max(queries.shape[1], k) + len(SCORES) * c
    return by_blocks(partial(_class_scores, gallery), queries, found, width=4 * width)


def _class_scores(gallery: Gallery, queries: Array, found: Array) -> Array:
    Z, y, weights, sizes, means, variances, pooled = gallery
    offsets, y, weights = Z.take(found, axis=0), y[found], weights[found]
    offsets -= queries[:, None]
    squares = np.einsum("nik,nik->ni", offsets, offsets)
    to_means = squared_distances(queries, means).clip(0)
    near = (nearest_members(squares, y, weights, sizes.clip(max=k)) for k in (1, 5))
    scores = (
        *(-np.log(each / pooled + FLOOR) for each in near),
        class_totals(kriging.weights(offsets, NUGGET / weights), y, len(sizes)),
        -to_means / variances - np.log(variances / pooled),
        -np.log1p(to_means / pooled),
        np.log(sizes / sizes.sum()),
    )
    return np.stack(np.broadcast_arrays(*scores), axis=-1)


def nearest_members(squares: Array, y: Array, weights: Array, counts: Array) -> Array:
    """Return the mean squared distance to the nearest few members of each class.

    Members that are not among the neighbours count as being as far as the last one.

    Parameters
    ----------
    squares, y, weights : ndarray of shape (n, n_neighbours)
        The neighbours' squared distances, rising along a row; their classes; and how
        many members each stands for.
    counts : ndarray of shape (n_classes,)
        How many members to average over.

    Returns
    -------
    ndarray of shape (n, n_classes)
    """
    earlier = (y[:, :, None] == y[:, None]) & np.tri(y.shape[1], k=-1, dtype=bool)
    taken = np.clip(counts[y] - np.einsum("nij,nj->ni", earlier, weights), 0, weights)
    last = squares[:, -1:]
    return (
        last - class_totals(taken * (last - squares), y, len(counts)) / counts
    ).clip(0)


def probabilities(scores: Array, coef: Array, noise: float) -> Array:
    """Return (1 − noise)·softmax(scores·coef) + noise/c.

    Parameters
    ----------
    scores : ndarray of shape (n, n_classes, n_scores)
    coef : ndarray of shape (n_scores,)
    noise : float
        The rate at which a label is drawn afresh, evenly from all c classes.

    Returns
    -------
    ndarray of shape (n, n_classes)
    """
    return (1 - noise) * softmax(scores @ coef, axis=1) + noise / scores.shape[1]


def chance_of_wrong_label(scores: Array, y: Array, coef: Array, noise: float) -> Array:
    """Return the probability that each sample's true class is not its label.

    Parameters
    ----------
    scores : ndarray of shape (n, n_classes, n_scores)
    y : ndarray of shape (n,)
    coef : ndarray of shape (n_scores,)
    noise : float

    Returns
    -------
    ndarray of shape (n,)
    """
    p = probabilities(scores, coef, 0)[np.arange(len(y)), y]
    drawn = noise / scores.shape[1]
    return drawn * (1 - p) / ((1 - noise) * p + drawn)


def likeliest(scores: Array, y: Array, weights: Array) -> tuple[Array, float]:
    """Find the coefficients and the noise rate with the least log loss.

    The scores must be held out, as training samples lie too near their own class. Only
    the prior's coefficient may be negative, as a large class also has nearer members. A
    small ridge keeps them finite on separable data.

    Parameters
    ----------
    scores : ndarray of shape (n, n_classes, n_scores)
    y, weights : ndarray of shape (n,)

    Returns
    -------
    coef : ndarray of shape (n_scores,)
    noise : float
        At least 1/(n + 2), since n samples cannot show that it is less.
    """
    (n, c, f), total = scores.shape, weights.sum()
    F = scores - scores[np.arange(n), y, None]  # the lead over the labelled class
    units = np.sqrt(weights @ F.var(axis=1) / total) + 1e-3
    F /= units

    def loss(theta: Array) -> tuple[float, Array]:
        coef, noise = theta[:-1], theta[-1]
        p = softmax(F @ coef, axis=1)
        own = p[np.arange(n), y]
        likelihood = (1 - noise) * own + noise / c
        clean = weights * (1 - noise) * own / likelihood  # times the chance of no flip
        gradient = np.tensordot(p * clean[:, None], F, 2) + RIDGE * coef
        value = RIDGE * coef @ coef / 2 - weights @ np.log(likelihood)
        return value, np.r_[gradient, weights @ ((own - 1 / c) / likelihood)]

    least = 1 / (total + 2)
    bounds = [*[(0, None)] * (f - 1), (None, None), (least, 0.9)]
    start = np.r_[np.full(f - 1, 0.5), 0, 0.3]
    theta = minimize(loss, start, jac=True, bounds=bounds, tol=1e-12).x
    return theta[:-1] / units, float(theta[-1])


def familiarity(learned: Array, plain: Array, n_classes: int) -> Array:
    """Blend two distances to the nearest known sample; the result is low for strangers.

    The learned space of c classes may have only c − 1 axes, and strangers can differ
    along all the others. So with few classes, plain Euclidean distance counts for more.

    A sample that is farther from them all than they are from their mean is not of their
    kind, however familiar its repair may look.

    Parameters
    ----------
    learned, plain : ndarray of shape (n,)
        Positive. `plain` is over the known samples' RMS distance from their mean.
    n_classes : int

    Returns
    -------
    ndarray of shape (n,)
        −(1 − t) log(learned) − t log(plain) − [log(plain)]₊, where t = 2/c.
    """
    t, a, b = 2 / n_classes, np.log(learned), np.log(plain)
    return -(1 - t) * a - t * b - FOREIGN * np.maximum(b, 0)
