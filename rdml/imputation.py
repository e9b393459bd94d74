"""Predict each entry of a table from the rest of its sample.

A Gaussian with full covariance gives a linear prediction, and the nearest training
samples correct it. Samples are columns. An entry is *hidden* if it is missing or an
outlier: any finite number may stand in its place, and no prediction depends on it.
"""

from typing import NamedTuple

import numpy as np

from rdml._blocks import BLOCK_ENTRIES, batches
from rdml._typing import Array

EM_STEPS = 4  # each also lowers the ridge, as less is left unexplained
LEAST_RIDGE = 1e-5  # of the variance; keeps C invertible if one feature copies another
N_NEIGHBOURS = 50


class Gaussian(NamedTuple):
    """A Gaussian in d dimensions."""

    mean: Array
    """Of shape (d, 1)."""
    P: Array
    """The precision, which is the inverse of the covariance; of shape (d, d)."""
    variance: Array
    """Each feature's own, of shape (d, 1)."""


def condition(model: Gaussian, X: Array, hidden: Array) -> tuple[Array, Array]:
    """Move each sample's hidden entries h by −(Pₕₕ)⁻¹[P(x − mean)]ₕ, to their mean.

    Parameters
    ----------
    model : Gaussian
    X, hidden : ndarray of shape (d, n)

    Returns
    -------
    Z : ndarray of shape (d, n)
        The samples, with the conditional means in place of the hidden entries.
    doubt : ndarray of shape (d,)
        Each feature's conditional variance, summed over its hidden entries.
    """
    E, counts = np.where(hidden, 0, X - model.mean), hidden.sum(axis=0)
    G, variances = model.P @ E, np.zeros_like(E)
    for m in np.unique(counts[counts > 0]):  # blocks of one size are inverted together
        alike = np.flatnonzero(counts == m)
        for block in batches(len(alike), 1 + BLOCK_ENTRIES // m**2):
            i = alike[block, None]
            h = hidden.T[alike[block]].nonzero()[1].reshape(-1, m)
            C = np.linalg.inv(model.P[h[:, :, None], h[:, None]])
            E[h, i] = -np.einsum("nij,nj->ni", C, G[h, i])
            variances[h, i] = np.einsum("nii->ni", C)
    return model.mean + E, variances.sum(axis=1)


def fit_gaussian(Z: Array, hidden: Array) -> Gaussian:
    """Fit by EM, with a ridge that is in proportion to what cannot be predicted.

    Parameters
    ----------
    Z : ndarray of shape (d, n)
        With a first guess at each hidden entry.
    hidden : ndarray of bool, of shape (d, n)

    Returns
    -------
    Gaussian
    """
    d, n = Z.shape
    variance = Z.var(axis=1) + 1e-12
    unexplained, doubt = variance, np.zeros(d)
    for _ in range(EM_STEPS):
        mean = Z.mean(axis=1, keepdims=True)
        ridge = d / (d + n) * unexplained + LEAST_RIDGE * variance
        C = (Z - mean) @ (Z - mean).T / n + np.diag(doubt / n + ridge)
        model = Gaussian(mean, np.linalg.inv(C), np.diag(C)[:, None].copy())
        (Z, doubt), unexplained = condition(model, Z, hidden), 1 / np.diag(model.P)
    return model


def residuals(model: Gaussian, Z: Array) -> Array:
    """Return [P(z − mean)]ⱼ/Pⱼⱼ: each entry, less its mean given all the others.

    Parameters
    ----------
    model : Gaussian
    Z : ndarray of shape (d, n)
        From :func:`condition`. The hidden entries then have no residual.

    Returns
    -------
    ndarray of shape (d, n)
    """
    return model.P @ (Z - model.mean) / np.diag(model.P)[:, None]


def impute(model: Gaussian, known: Array, X: Array, hidden: Array) -> Array:
    """Add to each conditional mean the weighted mean residual of the neighbours.

    Parameters
    ----------
    model : Gaussian
    known : ndarray of shape (d, m)
        Training samples from :func:`condition`, in which to look for neighbours.
    X, hidden : ndarray of shape (d, n)

    Returns
    -------
    ndarray of shape (d, n)
        The samples, with predictions in place of the hidden entries.
    """
    Z, R = condition(model, X, hidden)[0], residuals(model, known)
    A, B = ((each - model.mean) / np.sqrt(model.variance) for each in (Z, known))
    k = min(N_NEIGHBOURS, known.shape[1] - 1)
    holed = np.flatnonzero(hidden.any(axis=0))
    for block in batches(len(holed), 1 + BLOCK_ENTRIES // known.shape[1]):
        i = holed[block]
        a, seen = A[:, i].T * ~hidden[:, i].T, 1.0 * ~hidden[:, i].T
        D = np.sum(a**2, axis=1, keepdims=True) - 2 * a @ B + seen @ B**2
        K = np.maximum(1 - D / (np.partition(D, k)[:, [k]] + 1e-6), 0) ** 2
        Z[:, i] += hidden[:, i] * (R @ K.T) / (K.sum(axis=1) + 1)
    return Z
