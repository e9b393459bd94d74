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
from sklearn.neighbors import KNeighborsClassifier

from baselines.tuning import HOLD_OUT
from rdml import alm, proximal, scatter, spectral
from rdml._typing import Array

N_ITER, TOLERANCE = 1000, 1e-6  # the length of the paper's Figure 7, and its own test
WEIGHTS = ((0.01, 100), (1, 1), (1, 10), (100, 100))  # λ and α; the paper's are first
SHRINKAGES = (0.01, 0.1, 1, 10)
N_DIRECTIONS = 400  # of the images, which keeps the iterations affordable


class Problem(NamedTuple):
    """The (d, n) samples, their scatter factors, and the dissimilar pairs' scatter."""

    X: Array
    R: Array
    H: Array
    dissimilar: Array


class Hyperparameters(NamedTuple):
    """The start, the weights, and whether the paper's test may end the run."""

    shrinkage: float = 0.1
    unit_axes: bool = False
    lam: float = 0.01
    alpha: float = 100
    stop_early: bool = False


# For tasks whose many folds leave no time for `tune`.
SHORT_LIST = (
    Hyperparameters(0.1, stop_early=True),
    Hyperparameters(0.1, lam=1, alpha=10),
    Hyperparameters(1, lam=100, alpha=100, stop_early=True),
    Hyperparameters(10, lam=1, alpha=1, stop_early=True),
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


def start(problem: Problem, params: Hyperparameters) -> Array:
    """Return the M of the paper's Eq. 2, which leaves the axes' lengths open."""
    _, R, H, _ = problem
    eps = params.shrinkage * scatter.variance(R) / len(R)
    _, P = spectral.frame(R, H, eps, H.shape[1])
    P /= np.linalg.norm(P, axis=0) if params.unit_axes else np.linalg.norm(P, 2)
    return P @ P.T


def iterates(
    problem: Problem, params: Hyperparameters, as_printed: bool = False
) -> Iterator[tuple[Array, float]]:
    """Yield M and the largest entry of |D − UV|, from the start on.

    `as_printed` restores the paper's U = V = 0, its first μ and its step.
    """
    (X, R, H, dissimilar), lam = problem, params.lam
    X = np.transpose(np.linalg.qr(X.T, mode="r"))  # the same XXᵀ, in at most d columns
    A = R @ R.T @ np.linalg.pinv(dissimilar, 1e-10, hermitian=True)
    M, Y = start(problem, params), np.zeros_like(X)
    U, V = proximal.balanced_factors(Y if as_printed else M @ X, H.shape[1] + 1)
    first_mu, eta = (1e-6, 0.01) if as_printed else (10, alm.safe_step(X, lam))
    yield M, np.inf
    for t in count():
        mu = min(first_mu * 1.1 ** min(t, 300), 1e6)
        D = alm.update_D(M, U, V, Y, X, lam=lam, mu=mu)
        U = alm.update_U(D, V, Y, mu=mu)
        V = alm.update_V(D, U, Y, mu=mu)
        M = alm.update_M(M, D, X, A, lam=lam, alpha=params.alpha, eta=eta)
        Y = alm.update_multiplier(Y, D, U, V, mu=mu)
        yield M, np.abs(D - U @ V).max()


def learn(problem: Problem, params: Hyperparameters) -> Array:
    """Return the (d, d) map at the end of a run."""
    for M, residual in islice(iterates(problem, params), N_ITER + 1):  # noqa: B007
        if params.stop_early and residual < TOLERANCE:
            break
    return proximal.psd_root(M)


def tune(problem: Problem, score: Callable[[Array], float]) -> Hyperparameters:
    """Choose the start, and then the weights and the stop, by a score of the map."""
    starts = (Hyperparameters(*each) for each in product(SHRINKAGES, (False, True)))
    first = max(starts, key=lambda s: score(proximal.psd_root(start(problem, s))))
    runs = (
        first._replace(lam=lam, alpha=alpha, stop_early=early)
        for (lam, alpha), early in product(WEIGHTS, (True, False))
    )
    return max(runs, key=lambda params: score(learn(problem, params)))


def label_map(params: Hyperparameters, X: Array, y: Array) -> Array:
    """Return the (d, d) map that is learned from labelled (n, d) rows."""
    return learn(from_labels(X, y), params)


def pair_map(params: Hyperparameters, X: Array, pairs: Array, y: Array) -> Array:
    """Return the (d, d) map that is learned from index pairs of (n, d) rows."""
    return learn(from_pairs(X, pairs, y), params)


def tuned_hyperparameters(X: Array, y: Array) -> Hyperparameters:
    """Tune Algorithm 1 on (n, d) rows of length 1, in their 150 leading directions."""
    (train, held), Z = next(HOLD_OUT.split(X, y)), X @ leading_axes(X, 150).T

    def score(L: Array) -> float:
        neighbour = KNeighborsClassifier(1).fit(Z[train] @ L, y[train])
        return neighbour.score(Z[held] @ L, y[held])

    return tune(from_labels(Z[train], y[train]), score)


def tuned_map(X: Array, y: Array) -> Array:
    """Return tuned Algorithm 1's map, which it learns in the leading directions."""
    axes = leading_axes(X, N_DIRECTIONS)
    return label_map(tuned_hyperparameters(X, y), X @ axes.T, y) @ axes


def leading_axes(X: Array, k: int) -> Array:
    """Return at most k right singular vectors of (n, d) rows, as rows."""
    return np.linalg.svd(X, full_matrices=False).Vh[:k]
