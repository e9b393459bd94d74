"""Edge features, from a filter that is learned without knowing the images' shape."""

import numpy as np

from rdml._typing import Array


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
    return X - np.matmul(Q * cuts, Q.T @ X, order="F")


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
