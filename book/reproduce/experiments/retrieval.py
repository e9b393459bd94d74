"""Search and cluster classes that were not seen in training."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer, Normalizer
from tqdm import tqdm

from baselines import algorithm_1
from baselines.classification import shrinkage_lda
from baselines.steps import NCA, LinearMap, Rescale
from baselines.tuning import after_pca, best_for_new_classes
from data.sets import load
from experiments.unseen_scores import Scores, no_scores, summarise_tasks
from harness import Rows
from rdml import RDML, evaluation
from rdml._typing import Array

RETRIEVAL_SETS = ("CUB", "digits", "ORL", "Yale", "COIL-100", "PIE")
MOST_OF_A_CLASS, N_HALVINGS = 30, 5


def retrieve(name: str, X: Array, y: Array, trials: int | None) -> Scores:
    """Learn on half of the classes, and search and cluster the others."""
    scores, methods = no_scores(), fitters()
    for trial in tqdm(range(trials or N_HALVINGS), name, delay=2):
        rng = np.random.RandomState(trial)
        classes = rng.permutation(np.unique(y))
        members = [
            rng.permutation(np.flatnonzero(y == k))[:MOST_OF_A_CLASS] for k in classes
        ]
        half = len(classes) // 2
        train, test = np.concatenate(members[:half]), np.concatenate(members[half:])
        for method, fit in methods.items():
            Z = fit(X[train], y[train]).transform(X[test])
            scores[f"{name}, R@1"][method].append(evaluation.recall_at_k(Z, y[test]))
            scores[f"{name}, NMI"][method].append(evaluation.kmeans_nmi(Z, y[test]))
    return scores


def with_worst_gain(scores: Scores) -> Rows:
    """Summarise, and give RDML's rows its least gain over raw features in a trial."""
    rows = summarise_tasks(scores)
    for row in rows:
        if row["method"] == "RDML":
            methods = scores[str(row["task"])]
            gains = 100 * np.subtract(methods["RDML"], methods["raw"])
            row["worst gain"] = round(gains.min(), 2)
    return rows


def retrieval_table(folder: Path, trials: int | None) -> Rows:
    """Compare RDML with the raw features and the baselines, on six sets."""
    scores: Scores = {}
    for data in RETRIEVAL_SETS:
        scores |= retrieve(data, *load(data, folder), trials)
    return with_worst_gain(scores)


def fitters() -> dict[str, Callable[[Array, Array], Any]]:
    """Return the function that fits each method."""
    nca = [Rescale(30), NCA(max_iter=30)]
    algorithm = (
        [Normalizer(), LinearMap(partial(algorithm_1.label_map, params))]
        for params in algorithm_1.SHORT_LIST
    )
    maps = {
        "PCA": after_pca([10, 20, 50, 100]).maps,
        "shrinkage LDA": shrinkage_lda().maps,
        "NCA": after_pca([20, 50], nca).maps,
        "Algorithm 1": after_pca([20, 50], *algorithm, whiten=(False,)).maps,
    }
    return {
        "raw": FunctionTransformer().fit,
        **{name: partial(best_for_new_classes, m) for name, m in maps.items()},
        "RDML": RDML(cv="classes").fit,
    }
