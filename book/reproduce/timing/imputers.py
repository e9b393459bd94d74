"""Race LowRankDenoiser with imputers and robust PCA, which are tuned on the answer."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.impute import IterativeImputer, KNNImputer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale
from tqdm import tqdm

from baselines.imputers import robust_pca, soft_impute
from harness import Rows
from rdml import LowRankDenoiser, datasets
from rdml._typing import Array
from timing import clock

Method = Callable[[Array], Array]


def jobs() -> Iterator[tuple[str, Array, Array]]:
    """Yield each job's name, its clean rows, and its damaged rows."""
    images = {
        "ORL": datasets.load_orl(return_X_y=True)[0],
        "Fashion-MNIST": datasets.load_fashion_mnist(return_X_y=True)[0][::3],
    }
    tables = {"wine": load_wine().data, "breast cancer": load_breast_cancer().data}
    sets = {name: X / X.max() for name, X in images.items()}
    for name, X in (sets | {name: scale(X) for name, X in tables.items()}).items():
        rng = np.random.default_rng(0)
        yield f"{name}, 20% NaN", X, np.where(rng.random(X.shape) < 0.2, np.nan, X)
        if name in images:
            noisy = datasets.salt_and_pepper(X, 0.2, random_state=0)
            yield f"{name}, 20% salt and pepper", X, noisy
        else:
            errors = rng.uniform(-10, 10, X.shape) * (rng.random(X.shape) < 0.05)
            yield f"{name}, 5% gross errors", X, X + errors


def rivals(X: Array) -> dict[str, list[Method]]:
    """Return each method that suits this damage, at several settings."""
    if not np.isnan(X).any():
        grid = product((0.7, 1, 1.4, 2), (6, 9, 12, 16))
        return {
            "robust PCA": [partial(robust_pca, penalty=a, n_iter=n) for a, n in grid]
        }
    grid = product((0.003, 0.01, 0.03), (2, 4, 8, 16))
    # To regress each pixel on all the others would take minutes.
    nearest, rounds = (32, (2,)) if X.shape[1] > 64 else (None, (1, 3, 10))
    iterative = partial(IterativeImputer, n_nearest_features=nearest, random_state=0)
    return {
        "soft-impute": [partial(soft_impute, penalty=a, n_iter=n) for a, n in grid],
        "KNNImputer": [
            KNNImputer(n_neighbors=k, weights="distance").fit_transform for k in (4, 10)
        ],
        "IterativeImputer": [
            iterative(Ridge(alpha), max_iter=n).fit_transform
            for alpha, n in product((0.3,) if nearest else (1, 10), rounds)
        ],
    }


def imputer_table() -> Rows:
    """Give each rival's fastest setting that is as accurate as ours, or else its best.

    The error is the root mean square over all entries, as a fraction of the clean
    data's standard deviation.
    """
    rows: Rows = []
    for job, clean, X in tqdm(jobs(), "imputers", delay=2):
        ours = _run(LowRankDenoiser().fit_transform, X, clean)
        results = {"LowRankDenoiser": ours}
        for name, settings in rivals(X).items():
            runs = (_run(method, X, clean) for method in settings)
            results[name] = min(runs, key=lambda run: (max(run[0], ours[0]), run[1]))
        rows += [
            {"job": job, "method": name, "error": round(error, 4), "seconds": seconds}
            for name, (error, seconds) in results.items()
        ]
    return rows


def _run(method: Method, X: Array, clean: Array) -> tuple[float, float]:
    seconds, repaired = clock.timed(partial(method, X), patience=0.3)
    return float(np.sqrt(np.mean((repaired - clean) ** 2)) / clean.std()), seconds
