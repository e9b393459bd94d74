"""Edge features, from a filter that is learned without knowing the images' shape."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from rdml._typing import Array
from rdml.neighbours import unit_rows
from rdml.scatter import variance

N_AXES = 100  # the filter hardly touches later axes


def sharpen(X: Array, c: Array, Q: Array, eps: float) -> Array:
    """Return (I + C/ε)^−½ X, where C = Q diag(c) Qᵀ.

    This turns down the broad patterns that vary most, and leaves each row in its place.

    Parameters
    ----------
    X : ndarray of shape (d, n)
        Centred samples.
    c : ndarray of shape (r,)
    Q : ndarray of shape (d, r)
        The leading eigenvalues and eigenvectors of their covariance.
    eps : float
        Axes with a variance well below this pass unchanged.

    Returns
    -------
    ndarray of shape (d, n)
    """
    cuts = 1 - 1 / np.sqrt(1 + c / eps)
    return X - np.matmul(Q, cuts[:, None] * (Q.T @ X), order="F")


def leading_axes(rows: Array, r: int) -> tuple[Array, Array]:
    """Estimate the leading eigenpairs of a second moment, by a randomised SVD.

    Parameters
    ----------
    rows : ndarray of shape (n, d)
    r : int

    Returns
    -------
    c : ndarray of shape (r,)
    Q : ndarray of shape (d, r)
        Fewer, if n or d is below r.
    """
    _, s, Qt = randomized_svd(rows, r, n_iter=2, random_state=0)
    return s**2 / len(rows), Qt.T


def rectify(U: Array) -> Array:
    """Stack the roots of U's positive and negative parts.

    Parameters
    ----------
    U : ndarray of shape (d, n)

    Returns
    -------
    ndarray of shape (2d, n)
    """
    roots = np.sqrt(np.abs(U))
    return np.vstack([roots * (U > 0), roots * (U < 0)])


class EdgeFilter(NamedTuple):
    """The arguments of :func:`sharpen`, learned from samples that are rows.

    With `level`, a sample is first scaled to length 1, and its features then lose their
    mean, which noise would raise. That suits data whose overall strength is a nuisance.
    """

    level: bool
    unit: float
    mean: Array
    c: Array
    Q: Array
    eps: float

    @classmethod
    def fit(cls, rows: Array, ridge: float, level: bool) -> EdgeFilter:
        """Learn from (n, d) rows; `ridge` is ε over the mean variance."""
        unit = float(np.abs(rows).max()) or 1  # so that no square overflows
        X = np.divide(rows, unit, dtype=float)
        del rows  # which may be a copy, as large as the data
        X = unit_rows(X) if level else X
        X -= (mean := X.mean(axis=0))
        eps = ridge * variance(X) / X.size or 1
        return cls(level, unit, mean, *leading_axes(X, N_AXES), eps)

    def features(self, rows: Array) -> Array:
        """Return the (n, 2d) features of (n, d) rows."""
        X = np.divide(rows, self.unit, dtype=float)
        X = unit_rows(X) if self.level else X
        X -= self.mean
        features = rectify(sharpen(X.T, self.c, self.Q, self.eps))
        if self.level:
            features -= features.mean(axis=0)
        return features.T
