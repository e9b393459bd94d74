"""Algorithm 1 with only its misprints corrected, from labels or from pairs."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from rdml import alm, proximal, scatter, spectral
from rdml._typing import Array

N_ITER = 200  # where the paper's accuracy peaks


def iterates(X: Array, R: Array, H: Array, S_D: Array) -> Iterator[tuple[Array, float]]:
    """Yield M and the residual, given the scatter factors and dissimilar scatter.

    X is (d, n), with columns of length 1, or the paper's step size would diverge. M
    starts from the discriminant axes, and all else is as the paper sets it.
    """
    S, r, lam = R @ R.T, H.shape[1] + 1, 0.01
    A = S @ np.linalg.pinv(S_D, 1e-10, hermitian=True)
    _, P = spectral.frame(R, H, 0.1 * np.trace(S) / len(S), r - 1)
    P /= np.linalg.norm(P, axis=0)
    U, V = np.zeros((len(X), r)), np.zeros((r, X.shape[1]))
    M, Y = P @ P.T, np.zeros_like(X)
    for t in count():
        mu = min(1e-6 * 1.1**t, 1e6)
        D = alm.update_D(M, U, V, Y, X, lam=lam, mu=mu)
        yield M, np.abs(D - U @ V).max()
        U = alm.update_U(D, V, Y, mu=mu)
        V = alm.update_V(D, U, Y, mu=mu)
        M = alm.update_M(M, D, X, A, lam=lam, alpha=100, eta=0.01)
        Y = alm.update_multiplier(Y, D, U, V, mu=mu)


def from_labels(X: Array, y: Array) -> Iterator[tuple[Array, float]]:
    """Iterate on (n, d) rows, of which every two make a pair."""
    R, H = scatter.scatter_factors(X.T, y)
    c = len(np.unique(y))
    return iterates(X.T, R, H, (c - 1) * R @ R.T + c * H @ H.T)


def label_map(X: Array, y: Array) -> Array:
    """Return the (d, d) map that is learned from labelled (n, d) rows."""
    return _last(from_labels(X, y))


def pair_map(X: Array, pairs: Array, y: Array) -> Array:
    """Return the (d, d) map that is learned from index pairs of (n, d) rows."""
    far = X[pairs[y < 0, 0]] - X[pairs[y < 0, 1]]
    factors = scatter.pair_factors(X.T, pairs[y > 0])
    S_D = far.T @ far / (4 * np.sum(y > 0))  # on the scale of RRᵀ
    return _last(iterates(X[np.unique(pairs)].T, *factors, S_D))


def _last(steps: Iterator[tuple[Array, float]]) -> Array:
    return proximal.psd_root(next(islice(steps, N_ITER, None))[0])
