"""The RDML paper's Figures 7, 9 and 10: convergence, λ and α, and time."""

import timeit
import warnings
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import harness
from baselines import algorithm_1
from baselines.steps import with_neighbour
from data.splits import Split, split
from data.tasks import PAPER_TASKS
from experiments.scores import accuracy
from harness import Rows
from rdml import RDML, alm, proximal, spectral
from rdml._typing import Array


def _score(data: Split, L: Array) -> float:
    """Return the test accuracy after a (k, d) map."""
    mapped = data._replace(X_train=data.X_train @ L.T, X_test=data.X_test @ L.T)
    return round(accuracy(with_neighbour(), mapped), 2)


def convergence(folder: Path) -> Rows:
    """Follow Algorithm 1 and the corrected one, each with the input of its table."""
    X, y, X_test, y_test = data = split(PAPER_TASKS[3], folder, 0)
    axes = algorithm_1.leading_axes(normalize(X), algorithm_1.N_DIRECTIONS)
    reduced = Split(normalize(X) @ axes.T, y, normalize(X_test) @ axes.T, y_test)
    stops, rows = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000), []

    def row(method: str, t: int, score: float, residual: float) -> dict[str, object]:
        scores = {"accuracy": score, "residual": float(f"{residual:.3g}")}
        return {"figure": 7, "method": method, "x": t, **scores}

    problem = algorithm_1.from_labels(reduced.X_train, y)
    tuned = algorithm_1.tuned_hyperparameters(normalize(X), y)
    papers = tuned._replace(lam=0.01, alpha=100)
    for method, steps in {
        "Algorithm 1, printed start": algorithm_1.iterates(problem, papers, True),
        "Algorithm 1, the paper's λ and α": algorithm_1.iterates(problem, papers),
        "Algorithm 1, tuned": algorithm_1.iterates(problem, tuned),
    }.items():
        rows += [
            row(method, t, _score(reduced, proximal.psd_root(M)), residual)
            for t, (M, residual) in enumerate(islice(steps, stops[-1] + 1))
            if t in stops
        ]
    ours = RDML().fit(X, y)
    ours.set_params(shrinkage=ours.shrinkage_, strength=ours.strength_, solver="alm")
    for t in stops:
        with warnings.catch_warnings(action="ignore"):  # of stopping early
            ours.set_params(max_iter=t).fit(X, y)
        residual = (ours.history_ or {})["residual"][-1]
        rows.append(
            row(
                "the corrected problem",
                ours.n_iter_,
                _score(data, ours.components_),
                residual,
            )
        )
        if ours.n_iter_ < t:
            break
    return rows


def surface(folder: Path) -> Rows:
    """Score the exact solution at β = 1 over λ and α, as in Figure 9."""
    X, y, *_ = data = split(PAPER_TASKS[3], folder, 0)
    frame = RDML(shrinkage=RDML().fit(X, y).shrinkage_, strength=0).fit(X, y)
    rows: Rows = []
    for lam, alpha in product((0.01, 0.1, 1, 10, 100), (0.001, 0.01, 0.1, 1, 10, 100)):
        m = spectral.axis_weights(frame.eigenvalues_, 0.5, alpha * (1 + 1 / lam) / 2)
        L = (np.sqrt(m)[:, None] * frame.components_)[: max(np.count_nonzero(m), 1)]
        rows.append(
            {"figure": 9, "x": alpha, "lambda": lam, "accuracy": _score(data, L)}
        )
    return rows


def iteration_seconds(n_train: int, folder: Path) -> Rows:
    """Time an iteration with factors, and one with an SVD instead, as in Figure 10."""
    X = normalize(split(replace(PAPER_TASKS[3], n_train=n_train), folder, 0).X_train).T
    M, Y, (U, V) = np.eye(len(X)), np.zeros_like(X), proximal.balanced_factors(X, 68)

    def factorised() -> None:
        D = alm.update_D(M, U, V, Y, X, lam=1, mu=1)
        left = alm.update_U(D, V, Y, mu=1)
        alm.update_multiplier(Y, D, left, alm.update_V(D, left, Y, mu=1), mu=1)
        alm.update_M(M, D, X, M, lam=1, alpha=1, eta=1e-4)

    def by_svd() -> None:
        D = proximal.threshold_singular_values(M @ X, 0.5)
        alm.update_M(M, D, X, M, lam=1, alpha=1, eta=1e-4)

    return [
        {
            "figure": 10,
            "method": name,
            "x": X.shape[1],
            "seconds": round(min(timeit.repeat(work, number=1, repeat=3)), 3),
        }
        for name, work in (("factorised", factorised), ("an SVD", by_svd))
    ]


def figure_table(folder: Path, trials: int | None) -> Rows:
    """Return the points of Figures 7, 9 and 10, on one split of PIE."""
    rows = harness.remembered(convergence)(folder) + harness.remembered(surface)(folder)
    with threadpool_limits(1):
        for n in 10, 20, 40, 60:
            rows += iteration_seconds(n, folder)
    return rows
