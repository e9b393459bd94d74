"""The paper's Algorithm 1, with its misprints corrected and a start that works.

The objective, the updates and the growth of μ are the paper's. U and V start as the
balanced factors of MX, since zero is a fixed point, and μ starts at 10, since at the
paper's 10⁻⁶ the first update takes them back to zero. The step on M is the longest safe
one. Samples should have length 1.
"""

from collections.abc import Callable, Iterator
from itertools import count, islice, product
from typing import NamedTuple

import numpy as np

from rdml import alm, proximal, scatter, spectral
from rdml._typing import Array

N_ITER, TOLERANCE = 1000, 1e-6  # the length of the paper's Figure 7, and its own test
WEIGHTS = ((0.01, 100), (1, 1), (1, 10), (100, 100))  # λ and α; the paper's are first
SHRINKAGES = (0.01, 0.1, 1, 10)


class Problem(NamedTuple):
    """The (d, n) samples, their scatter factors, and the dissimilar pairs' scatter."""

    X: Array
    R: Array
    H: Array
    dissimilar: Array


class Setting(NamedTuple):
    """The start, the weights, and whether the paper's test may end the run."""

    shrinkage: float = 0.1
    unit_axes: bool = False
    lam: float = 0.01
    alpha: float = 100
    stop_early: bool = False


# For tasks whose many folds leave no time for `tune`.
SHORT_LIST = (
    Setting(0.1, stop_early=True),
    Setting(0.1, lam=1, alpha=10),
    Setting(1, lam=100, alpha=100, stop_early=True),
    Setting(10, lam=1, alpha=1, stop_early=True),
)


def from_labels(X: Array, y: Array) -> Problem:
    """Make a pair of every two of the (n, d) rows."""
    (R, H), c = scatter.scatter_factors(X.T, y), len(np.unique(y))
    return Problem(X.T, R, H, (c - 1) * R @ R.T + c * H @ H.T)


def from_pairs(X: Array, pairs: Array, y: Array) -> Problem:
    """Take index pairs of (n, d) rows, with labels of ±1."""
    far = X[pairs[y < 0, 0]] - X[pairs[y < 0, 1]]
    dissimilar = far.T @ far / (4 * np.sum(y > 0))  # on the scale of RRᵀ
    factors = scatter.pair_factors(X.T, pairs[y > 0])
    return Problem(X[np.unique(pairs)].T, *factors, dissimilar)


def start(problem: Problem, setting: Setting) -> Array:
    """Return the M of the paper's Eq. 2, which leaves the axes' lengths open."""
    _, R, H, _ = problem
    eps = setting.shrinkage * scatter.variance(R) / len(R)
    _, P = spectral.frame(R, H, eps, H.shape[1])
    P /= np.linalg.norm(P, axis=0) if setting.unit_axes else np.linalg.norm(P, 2)
    return P @ P.T


def iterates(
    problem: Problem, setting: Setting, as_printed: bool = False
) -> Iterator[tuple[Array, float]]:
    """Yield M and the largest entry of |D − UV|, from the start on.

    `as_printed` restores the paper's U = V = 0, its first μ and its step.
    """
    (X, R, H, dissimilar), lam = problem, setting.lam
    X = np.transpose(np.linalg.qr(X.T, mode="r"))  # the same XXᵀ, in at most d columns
    A = R @ R.T @ np.linalg.pinv(dissimilar, 1e-10, hermitian=True)
    M, Y = start(problem, setting), np.zeros_like(X)
    U, V = proximal.balanced_factors(Y if as_printed else M @ X, H.shape[1] + 1)
    first_mu, eta = (1e-6, 0.01) if as_printed else (10, alm.safe_step(X, lam))
    yield M, np.inf
    for t in count():
        mu = min(first_mu * 1.1 ** min(t, 300), 1e6)
        D = alm.update_D(M, U, V, Y, X, lam=lam, mu=mu)
        U = alm.update_U(D, V, Y, mu=mu)
        V = alm.update_V(D, U, Y, mu=mu)
        M = alm.update_M(M, D, X, A, lam=lam, alpha=setting.alpha, eta=eta)
        Y = alm.update_multiplier(Y, D, U, V, mu=mu)
        yield M, np.abs(D - U @ V).max()


def learn(problem: Problem, setting: Setting) -> Array:
    """Return the (d, d) map at the end of a run."""
    for M, residual in islice(iterates(problem, setting), N_ITER + 1):  # noqa: B007
        if setting.stop_early and residual < TOLERANCE:
            break
    return proximal.psd_root(M)


def tune(problem: Problem, score: Callable[[Array], float]) -> Setting:
    """Choose the start, and then the weights and the stop, by a score of the map."""
    starts = (Setting(*each) for each in product(SHRINKAGES, (False, True)))
    first = max(starts, key=lambda s: score(proximal.psd_root(start(problem, s))))
    runs = (
        first._replace(lam=lam, alpha=alpha, stop_early=early)
        for (lam, alpha), early in product(WEIGHTS, (True, False))
    )
    return max(runs, key=lambda setting: score(learn(problem, setting)))


def label_map(setting: Setting, X: Array, y: Array) -> Array:
    """Return the (d, d) map that is learned from labelled (n, d) rows."""
    return learn(from_labels(X, y), setting)


def pair_map(setting: Setting, X: Array, pairs: Array, y: Array) -> Array:
    """Return the (d, d) map that is learned from index pairs of (n, d) rows."""
    return learn(from_pairs(X, pairs, y), setting)
