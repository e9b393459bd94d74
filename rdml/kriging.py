"""Weights that interpolate between a query's neighbours, rather than count them."""

import numpy as np

from rdml._typing import Array

NUGGET = 0.01


def weights(offsets: Array, nugget: Array | float = NUGGET) -> Array:
    """Solve (K + nugget·I)w = k for each query, with a Gaussian kernel.

    Kᵢⱼ = exp(−‖zᵢ − zⱼ‖²/h) and kᵢ = exp(−‖zᵢ − z‖²/h), where z is the query, and h is
    the squared distance to its farthest neighbour.

    Parameters
    ----------
    offsets : ndarray of shape (n_queries, n_neighbours, d)
        Each neighbour less its query.
    nugget : float or ndarray of shape (n_queries, n_neighbours), default=0.01
        The variance of the noise on a label.

    Returns
    -------
    ndarray of shape (n_queries, n_neighbours)
        Some may be negative.
    """
    gram = offsets @ offsets.swapaxes(1, 2)
    gram /= gram.max(axis=(1, 2), keepdims=True).clip(1e-300)  # the largest is h
    squares = np.einsum("nii->ni", gram)[..., None]
    K = np.exp(2 * gram - squares - squares.swapaxes(1, 2))
    np.einsum("nii->ni", K)[:] += nugget
    return np.linalg.solve(K, np.exp(-squares))[..., 0]
