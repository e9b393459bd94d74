"""Scatter matrices, held as thin factors so that wide data needs no d×d array.

Samples are columns. The within-class scatter is S = RRᵀ, and the total covariance
is T = RRᵀ + HHᵀ.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from rdml._typing import Array
from rdml.proximal import psd_root

# A direction with less than this fraction of the total variance is rounding error.
NEGLIGIBLE = 1e-12


class Scatter(NamedTuple):
    """All that a metric needs to know of its labels, pairs or stream."""

    R: Array
    """The within-class factor, of shape (d, any)."""
    H: Array
    """The between-class factor, of shape (d, b). It has full column rank."""


def class_means(X: Array, y: Array, weights: Array | None = None) -> Array:
    """Average the samples of each class, in one sparse product.

    Parameters
    ----------
    X : ndarray of shape (d, n)
    y : ndarray of shape (n,)
        Labels from 0 to c − 1.
    weights : ndarray of shape (n,), optional

    Returns
    -------
    ndarray of shape (c, d)
    """
    fractions = (1 if weights is None else weights) / np.bincount(y, weights)[y]
    return csr_array((fractions, (y, np.arange(len(y))))) @ X.T


def scatter_factors(X: Array, y: Array, weights: Array | None = None) -> Scatter:
    """Factor the within-class scatter as RRᵀ and the between-class scatter as HHᵀ.

    Parameters
    ----------
    X : ndarray of shape (d, n)
    y : ndarray of shape (n,)
        Labels of c classes.
    weights : ndarray of shape (n,), optional
        Positive. A weight of 2 counts a sample twice.

    Returns
    -------
    R : ndarray of shape (d, n)
        Each sample less its class mean, over √n.
    H : ndarray of shape (d, b)
        Has full column rank, so b < c.
    """
    y = np.unique(y, return_inverse=True)[1]
    sizes, means = np.bincount(y, weights), class_means(X, y, weights)
    R = means[y].T
    np.subtract(X, R, out=R)
    R *= np.sqrt((1 if weights is None else weights) / sizes.sum())
    return Scatter(R, between_factor(means, sizes / sizes.sum(), R))


def merge(
    counts: Array, means: Array, X: Array, y: Array, weights: Array | None = None
) -> tuple[Array, Array, Array]:
    """Add samples to classes, of which only the sizes and the means were kept.

    Parameters
    ----------
    counts : ndarray of shape (c,)
    means : ndarray of shape (c, d)
    X : ndarray of shape (d, n)
    y : ndarray of shape (n,)
        Every label from 0 to c − 1.
    weights : ndarray of shape (n,), optional

    Returns
    -------
    counts, means : ndarrays
        With the new samples.
    added : ndarray of shape (d, d)
        What the sum of the outer products of samples less their class means gains:
        the new samples' own, and that of each class's two means.
    """
    sizes, centres = np.bincount(y, weights), class_means(X, y, weights)
    shifts, shares = centres - means, sizes / (counts + sizes)
    # One product serves both parts.
    F = centres[np.r_[y, : len(sizes)]]
    F[: len(y)] -= X.T
    if weights is not None:
        F[: len(y)] *= np.sqrt(weights)[:, None]
    F[len(y) :] = shifts * np.sqrt(counts * shares)[:, None]
    return counts + sizes, means + shares[:, None] * shifts, F.T @ F


def between_factor(means: Array, shares: Array, R: Array) -> Array:
    """Return an H of full column rank, for which HHᵀ is the class means' covariance.

    Parameters
    ----------
    means : ndarray of shape (c, d)
    shares : ndarray of shape (c,)
        Each class's fraction of the samples.
    R : ndarray of shape (d, any)
        The within-class factor, which sets the scale of what is negligible.

    Returns
    -------
    ndarray of shape (d, b)
    """
    H = (means - shares @ means).T
    H *= np.sqrt(shares)
    return _full_rank(H, R)


def pair_factors(X: Array, pairs: Array) -> Scatter:
    """Factor the scatters as if each similar pair were a class of two.

    Neither factor is larger than X, however many pairs there are.

    Parameters
    ----------
    X : ndarray of shape (d, n)
    pairs : ndarray of shape (m, 2)
        Column numbers.

    Returns
    -------
    R : ndarray of shape (d, any)
        RRᵀ is the mean outer product of the pairs' half differences.
    H : ndarray of shape (d, b)
        HHᵀ is the covariance of their midpoints. Has full column rank.
    """
    m, n = len(pairs), X.shape[1]
    halves = np.full(m, 0.5 / np.sqrt(m))
    a, b = (csr_array((halves, (ends, np.arange(m))), (n, m)) for ends in pairs.T)
    X = X - X @ np.bincount(pairs.ravel(), minlength=n)[:, None] / (2 * m)
    R = _thin_product(X, a - b)
    return Scatter(R, _full_rank(_thin_product(X, a + b), R))


def variance(F: Array) -> float:
    """Return tr(FFᵀ), the total variance of the scatter matrix with factor F.

    Parameters
    ----------
    F : ndarray of shape (d, m)

    Returns
    -------
    float
    """
    return float(np.linalg.norm(F) ** 2)


def principal_axes(F: Array, floor: float) -> tuple[Array, Array]:
    """Diagonalise FFᵀ, by way of FᵀF if that is smaller.

    Parameters
    ----------
    F : ndarray of shape (d, m)
    floor : float
        Only the r eigenvalues above this are kept.

    Returns
    -------
    s : ndarray of shape (r,)
        Eigenvalues, largest first.
    Q : ndarray of shape (d, r)
        Orthonormal eigenvectors.
    """
    wide = F.shape[0] > F.shape[1]
    s, Q = _leading(F.T @ F if wide else F @ F.T, floor)
    return s, F @ (Q / np.sqrt(s)) if wide else Q


def span_coordinates(gram: Array) -> tuple[Array, Array]:
    """Write samples X in an orthonormal basis of their span, given only XᵀX.

    Parameters
    ----------
    gram : ndarray of shape (n, n)

    Returns
    -------
    Z : ndarray of shape (r, n)
        The coordinates, for which ZᵀZ = XᵀX.
    B : ndarray of shape (n, r)
        The basis is XB.
    """
    s, V = _leading(gram, NEGLIGIBLE * float(np.trace(gram)))
    return (V * np.sqrt(s)).T, V / np.sqrt(s)


def span_basis(R: Array, H: Array) -> tuple[Array, Array]:
    """Find a basis of the centred data's span in which S = RRᵀ is diagonal.

    Parameters
    ----------
    R : ndarray of shape (d, n)
    H : ndarray of shape (d, b)

    Returns
    -------
    s : ndarray of shape (r,)
        The diagonal of QᵀSQ, largest first. It ends in a zero for each direction
        in which only the class means vary.
    Q : ndarray of shape (d, r)
        Orthonormal columns; r is the rank of the centred data.
    """
    floor = NEGLIGIBLE * (variance(R) + variance(H))
    s, Q = principal_axes(R, floor)
    if len(s) == len(Q):
        return s, Q
    _, outside = principal_axes(H - Q @ (Q.T @ H), floor)
    return np.pad(s, (0, outside.shape[1])), np.hstack([Q, outside])


def noise_variance(shrinkage: float, within: float, total: float, d: int) -> float:
    """Return ε = shrinkage · tr(S)/d, but at least 10⁻⁸ tr(T)/d.

    The floor keeps S + εI invertible when the shrinkage or S is zero.

    Parameters
    ----------
    shrinkage : float
    within, total : float
        tr(S) and tr(T).
    d : int
        The number of features.

    Returns
    -------
    float
    """
    return max(shrinkage * within, 1e-8 * total) / d


def solve_shrunk(R: Array, H: Array, eps: float) -> Array:
    """Return (RRᵀ + εI)⁻¹H, by Woodbury's identity if d > n.

    Parameters
    ----------
    R : ndarray of shape (d, n)
    H : ndarray of shape (d, b)
    eps : float

    Returns
    -------
    ndarray of shape (d, b)
    """
    d, n = R.shape
    if d > n:
        return (H - R @ np.linalg.solve(R.T @ R + eps * np.eye(n), R.T @ H)) / eps
    return np.linalg.solve(R @ R.T + eps * np.eye(d), H)


def _leading(K: Array, floor: float) -> tuple[Array, Array]:
    """Return the eigenvalues above a floor, largest first, and their vectors."""
    s, Q = np.linalg.eigh(K)
    kept = np.flatnonzero(s > floor)[::-1]
    return s[kept], Q[:, kept]


def _full_rank(H: Array, R: Array) -> Array:
    variances, Q = principal_axes(H, NEGLIGIBLE * (variance(R) + variance(H)))
    return Q * np.sqrt(variances)


def _thin_product(X: Array, B: csr_array) -> Array:
    """Return an F with FFᵀ = XBBᵀXᵀ, no larger than the (d, n) X; B is (n, m)."""
    (d, n), m = X.shape, B.shape[1]
    if m <= n:
        return X @ B
    K = B @ B.T
    return psd_root(X @ K @ X.T) if d <= n else X @ psd_root(K.toarray())
