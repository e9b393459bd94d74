"""The RDML paper's Tables I to III and Figures 7 to 10, and an ablation of ours."""

import timeit
import warnings
from dataclasses import replace
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import benchmarks
import harness
import printed
import rivals
from benchmarks import ALL_PAPER_TASKS, PAPER_TASKS, Rows, accuracies, with_neighbour
from peers import median_filtered
from rdml import RDML, RDMLClassifier, alm, plotting, proximal, spectral
from rdml._typing import Array

DEFAULT = with_neighbour(("metric", RDML()))
PERCENTS = (0, 5, 10, 20, 30, 50)
SLOW = ("linear SVM", "NCA", "Algorithm 1", "ITML", "LMNN")
MOST_TRIALS = {"RDMLClassifier": 5, **dict.fromkeys(SLOW, 1)}


def paper_table(folder: Path, trials: int | None) -> Rows:
    """Run the paper's protocol, and set its published figures beside ours."""
    models = {
        "Euclidean": with_neighbour(),
        "shrinkage LDA": rivals.shrinkage_lda(),
        "RDML": DEFAULT,
        "RDMLClassifier": RDMLClassifier(),
    }
    rows: Rows = []
    for task in ALL_PAPER_TASKS:
        rows.append({"task": task.name, "method": "published", "accuracy": task.paper})
        rows += accuracies(
            task, models, folder, trials, MOST_TRIALS | {"shrinkage LDA": 2}
        )
    return rows


def _on_every_task(models: dict[str, Any], folder: Path, trials: int | None) -> Rows:
    """Run two trials of the headline tasks, and one of the others."""
    rows: Rows = []
    for task in ALL_PAPER_TASKS:
        tried = {
            name: model
            for name, model in models.items()
            if task.damage != "none" or "median" not in name
        }
        few = replace(task, trials=2 if task in PAPER_TASKS else 1)
        rows += accuracies(few, tried, folder, trials, MOST_TRIALS)
    return rows


def rival_table(folder: Path, trials: int | None) -> Rows:
    """Run every other peer under the paper's protocol."""
    filtered = {"median filter, shrinkage LDA": median_filtered(rivals.shrinkage_lda())}
    return _on_every_task(rivals.rivals() | filtered, folder, trials)


def metric_learn_table(folder: Path, trials: int | None) -> Rows:
    """Run metric-learn's peers under the paper's protocol."""
    return _on_every_task(rivals.metric_learn_peers(), folder, trials)


def one_term(share: float, X: Array, y: Array) -> Array:
    """Return tuned RDML's map, with this share of its strength in the nuclear norm."""
    tuned = RDML().fit(X, y)
    frame = RDML(shrinkage=tuned.shrinkage_, strength=0).fit(X, y)
    tau, kappa = tuned.strength_ * np.array([share, 1 - share])
    m = spectral.axis_weights(frame.eigenvalues_, tau, kappa)
    return (np.sqrt(m)[:, None] * frame.components_)[m > 1e-9]


def without_frame(rank: int, X: Array, y: Array) -> Array:
    """Return the anchored map in pixel coordinates, at α = 0 and the τ of this rank."""
    pca = PCA(rank + 1, random_state=0).fit(X)
    w = pca.explained_variance_
    return (
        np.sqrt(spectral.axis_weights(w, np.sqrt(w[-1]), 0))[:, None] * pca.components_
    )


def ablation_table(folder: Path, trials: int | None) -> Rows:
    """Add the parts of the classifier one at a time."""
    off: dict[str, Any] = {
        "distance": "euclidean",
        "power": 1,
        "edges": None,
        "n_neighbors": 1,
    }
    models = {
        "Euclidean": with_neighbour(),
        "the anchor, with no frame": rivals.BestMap(
            [rivals.Linear(partial(without_frame, r)) for r in (20, 50, 100, 400)],
            ("euclidean",),
        ),
        "the frame, with no terms": with_neighbour(("metric", RDML(strength=0))),
        "frame and nuclear norm": with_neighbour(
            ("metric", rivals.Linear(partial(one_term, 1)))
        ),
        "frame and discriminative term": with_neighbour(
            ("metric", rivals.Linear(partial(one_term, 0)))
        ),
        "both, which is RDML": DEFAULT,
    }
    for part, setting in zip(
        ("repair", "cosine", "square root", "edges"), list(off), strict=True
    ):
        models[f"and {part}"] = RDMLClassifier(**off)
        del off[setting]
    models["and the vote, which is RDMLClassifier"] = RDMLClassifier()
    tasks = (replace(task, trials=3) for task in PAPER_TASKS[:3])
    return [row for task in tasks for row in accuracies(task, models, folder, trials)]


def corruption_table(folder: Path, trials: int | None) -> Rows:
    """Zero from 0 to 50% of the pixels of 20 objects, as in Figure 8."""
    models = {
        "Euclidean": with_neighbour(),
        "median filter, shrinkage LDA": median_filtered(rivals.shrinkage_lda()),
        "RDML": DEFAULT,
        "RDMLClassifier": RDMLClassifier(),
    }
    rows: Rows = []
    for percent in PERCENTS:
        task = benchmarks.Task(
            f"{percent}", "COIL-100", 10, 3, f"{percent}% zeroed", n_classes=20
        )
        rows += accuracies(task, models, folder, trials)
    return rows


def draw_corruption(rows: Rows, path: Path) -> None:
    """Save the corruption table as the picture that the book and the README share."""
    table = pd.DataFrame(rows).groupby("method", sort=False)
    curves = {name: group.accuracy / 100 for name, group in table}
    with plt.style.context("tableau-colorblind10"):
        figure, ax = plt.subplots(figsize=(6.5, 3.3), layout="constrained")
        plotting.plot_robustness(np.divide(PERCENTS, 100), curves, ax=ax)
        ax.set(xlabel="pixels zeroed, on 20 objects of COIL-100")
        figure.savefig(path)


def _scorer(folder: Path) -> tuple[Array, Array, Any]:
    """Return PIE with 40 a person, of length 1, and the accuracy of a (k, d) map."""
    X, y, X_test, y_test = benchmarks.split(PAPER_TASKS[3], folder, 0)
    X, X_test = normalize(X), normalize(X_test[::3])

    def accuracy(L: Array) -> float:
        split = X @ L.T, y, X_test @ L.T, y_test[::3]
        return round(benchmarks.accuracy(with_neighbour(), split), 2)

    return X, y, accuracy


def convergence(folder: Path) -> Rows:
    """Follow Algorithm 1, on all the pixels, and the anchored one, as in Figure 7."""
    X, y, accuracy = _scorer(folder)
    stops, rows = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000), []

    def row(method: str, t: int, L: Array, residual: float) -> dict[str, object]:
        scores = {"accuracy": accuracy(L), "residual": float(f"{residual:.3g}")}
        return {"figure": 7, "method": method, "x": t, **scores}

    problem, tuned = printed.from_labels(X, y), rivals.tuned_setting(X, y)
    papers = tuned._replace(lam=0.01, alpha=100)
    for method, steps in {
        "Algorithm 1, from U = V = 0": printed.iterates(problem, papers, True),
        "Algorithm 1, the paper's λ and α": printed.iterates(problem, papers),
        "Algorithm 1, tuned": printed.iterates(problem, tuned),
    }.items():
        rows += [
            row(method, t, proximal.psd_root(M), residual)
            for t, (M, residual) in enumerate(islice(steps, stops[-1] + 1))
            if t in stops
        ]
    ours = RDML().fit(X, y)
    ours.set_params(shrinkage=ours.shrinkage_, strength=ours.strength_, solver="alm")
    for t in stops:
        with warnings.catch_warnings(action="ignore"):  # of stopping early
            ours.set_params(max_iter=t).fit(X, y)
        residual = (ours.history_ or {})["residual"][-1]
        rows.append(row("anchored", ours.n_iter_, ours.components_, residual))
        if ours.n_iter_ < t:
            break
    return rows


def surface(folder: Path) -> Rows:
    """Score the anchored solution at β = 1 over λ and α, as in Figure 9."""
    X, y, accuracy = _scorer(folder)
    frame = RDML(shrinkage=RDML().fit(X, y).shrinkage_, strength=0).fit(X, y)
    rows: Rows = []
    for lam, alpha in product((0.01, 0.1, 1, 10, 100), (0.001, 0.01, 0.1, 1, 10, 100)):
        m = spectral.axis_weights(frame.eigenvalues_, 0.5, alpha * (1 + 1 / lam) / 2)
        L = (np.sqrt(m)[:, None] * frame.components_)[: max(np.count_nonzero(m), 1)]
        rows.append({"figure": 9, "x": alpha, "lambda": lam, "accuracy": accuracy(L)})
    return rows


def iteration_seconds(n_train: int, folder: Path) -> Rows:
    """Time an iteration with factors, and one with an SVD instead, as in Figure 10."""
    X = normalize(
        benchmarks.split(replace(PAPER_TASKS[3], n_train=n_train), folder, 0)[0]
    ).T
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
    return rows + [
        row for n in (10, 20, 40, 60) for row in iteration_seconds(n, folder)
    ]
