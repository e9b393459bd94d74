"""Proximal operators and projections, which all act on a matrix's spectrum."""

import numpy as np

from rdml._typing import Array


def symmetric_part(K: Array) -> Array:
    """Return sym(K) = (K + Kᵀ)/2.

    Parameters
    ----------
    K : ndarray of shape (d, d)

    Returns
    -------
    ndarray of shape (d, d)
    """
    return (K + K.T) / 2


def project_psd(K: Array) -> Array:
    """Return the positive semidefinite matrix nearest to K in Frobenius norm.

    Parameters
    ----------
    K : ndarray of shape (d, d)
        Need not be symmetric.

    Returns
    -------
    ndarray of shape (d, d)
    """
    gamma, Q = np.linalg.eigh(symmetric_part(K))
    return (Q * np.maximum(gamma, 0)) @ Q.T


def psd_root(M: Array) -> Array:
    """Return the symmetric L with LᵀL = M.

    Parameters
    ----------
    M : ndarray of shape (d, d)
        Positive semidefinite; eigenvalues that rounding made negative count as 0.

    Returns
    -------
    ndarray of shape (d, d)
    """
    gamma, Q = np.linalg.eigh(M)
    return (Q * np.sqrt(np.maximum(gamma, 0))) @ Q.T


def threshold_singular_values(Z: Array, tau: float) -> Array:
    """Return the D that minimises τ‖D‖_* + ½‖D − Z‖².

    Parameters
    ----------
    Z : ndarray of shape (d, n)
    tau : float
        The amount taken off every singular value.

    Returns
    -------
    ndarray of shape (d, n)
    """
    left, sigma, right = np.linalg.svd(Z, full_matrices=False)
    return (left * np.maximum(sigma - tau, 0)) @ right


def balanced_factors(D: Array, rank: int | None = None) -> tuple[Array, Array]:
    """Factor D = UV so that ½(‖U‖² + ‖V‖²) is least, and so equals ‖D‖_*.

    Parameters
    ----------
    D : ndarray of shape (d, n)
    rank : int, optional
        Factor the best approximation of this rank r. By default r = min(d, n).

    Returns
    -------
    U : ndarray of shape (d, r)
    V : ndarray of shape (r, n)
    """
    left, sigma, right = np.linalg.svd(D, full_matrices=False)
    root = np.sqrt(sigma[:rank])
    return left[:, :rank] * root, root[:, None] * right[:rank]
