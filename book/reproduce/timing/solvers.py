"""Time RD-STL's solvers, beside scikit-learn's dictionary learning."""

import timeit
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import DictionaryLearning
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from data.sets import load
from harness import Rows
from rdml import irls, pursuit
from rdml._typing import Array


def per_sample_iteration(
    X: Array, D: Array, u: Array, v: Array, lam: float
) -> tuple[Array, Array]:
    """Take one iteration with a solve for each sample, as the supplement writes it."""
    gram, target, V = D.T @ D, D.T @ X, np.diag(v)
    A = np.column_stack(
        [
            np.linalg.solve(u_i * gram + lam * V, u_i * b)
            for u_i, b in zip(u, target.T, strict=True)
        ]
    )
    return irls.dictionary_step(X, A, u, D), A


def solver_table(folder: Path, trials: int | None) -> Rows:
    """Time the solvers on 2,000 PIE images in 300 dimensions, with 512 atoms."""
    images = np.random.RandomState(0).permutation(load("PIE", folder)[0])
    axes = np.linalg.svd(images[:2000], full_matrices=False).Vh[:300]
    X = normalize(images[:2000] @ axes.T).T
    D, u, v, lam = X[:, :512], np.full(2000, 0.5), np.full(512, 0.5), 0.1 * 2000**0.5

    def seconds(work: Callable[..., Any], *args: Any) -> float:
        with threadpool_limits(1):  # threads can slow the many small solves
            runs = timeit.repeat(lambda: work(*args), number=1, repeat=trials or 3)
        return float(np.median(runs))

    def irls_objective(n_iter: int) -> float:
        *_, (atoms, (A,), _) = islice(irls.iterate([X], [lam], D, [v], 1e-10), n_iter)
        return irls.block_objective(X, atoms, A, lam)

    def lasso_iteration(algorithm: str) -> None:
        start = {"dict_init": D.T.copy(), "code_init": np.zeros((2000, 512))}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            DictionaryLearning(
                512, alpha=0.1, max_iter=1, fit_algorithm=algorithm, **start
            ).fit(X.T)

    # Both kinds of iteration give the same iterates, so the fast one finds the 50th.
    slow, fifty = seconds(per_sample_iteration, X, D, u, v, lam), irls_objective(50)
    convex = pursuit.outlier_pursuit(X, lam, 1e-8).objective
    needed = min(1 + int(np.sum(np.minimum.accumulate(convex) >= fifty)), len(convex))
    timed = {
        "IRLS iteration": (seconds(irls_objective, 5) / 5, None),
        "IRLS iteration, a solve for each sample": (slow, None),
        "DictionaryLearning iteration, lars": (seconds(lasso_iteration, "lars"), None),
        "DictionaryLearning iteration, cd": (seconds(lasso_iteration, "cd"), None),
        "50 per-sample iterations": (50 * slow, fifty),
        "convex, until it is lower": (
            seconds(pursuit.outlier_pursuit, X, lam, 0, needed),
            convex[needed - 1],
        ),
        "convex, to a gap of 0.1%": (
            seconds(pursuit.outlier_pursuit, X, lam),
            pursuit.outlier_pursuit(X, lam).objective[-1],
        ),
    }
    return [
        {"method": name, "seconds": round(time, 3), "objective": J and round(J, 3)}
        for name, (time, J) in timed.items()
    ]
