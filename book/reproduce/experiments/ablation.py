"""What each part of RDML and of RDMLClassifier adds to the accuracy."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from baselines.steps import LinearMap, with_neighbour
from baselines.tuning import BestMap
from data.tasks import PAPER_TASKS
from experiments.scores import DEFAULT_RDML, accuracies
from harness import Rows
from rdml import RDML, RDMLClassifier, spectral
from rdml._typing import Array


def one_term(share: float, X: Array, y: Array) -> Array:
    """Return tuned RDML's map, with this share of its strength in the nuclear norm."""
    tuned = RDML().fit(X, y)
    frame = RDML(shrinkage=tuned.shrinkage_, strength=0).fit(X, y)
    tau, kappa = tuned.strength_ * np.array([share, 1 - share])
    m = spectral.axis_weights(frame.eigenvalues_, tau, kappa)
    return (np.sqrt(m)[:, None] * frame.components_)[m > 1e-9]


def without_frame(rank: int, X: Array, y: Array) -> Array:
    """Solve the corrected problem on the pixels, at α = 0 and the τ of this rank."""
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
        "no eigenbasis": BestMap(
            [LinearMap(partial(without_frame, r)) for r in (20, 50, 100, 400)],
            ("euclidean",),
        ),
        "the eigenbasis, with no terms": with_neighbour(("metric", RDML(strength=0))),
        "eigenbasis and nuclear norm": with_neighbour(
            ("metric", LinearMap(partial(one_term, 1)))
        ),
        "eigenbasis and discriminative term": with_neighbour(
            ("metric", LinearMap(partial(one_term, 0)))
        ),
        "both, which is RDML": DEFAULT_RDML,
    }
    for part, setting in zip(
        ("repair", "cosine", "square root", "rectified ZCA"), list(off), strict=True
    ):
        models[f"and {part}"] = RDMLClassifier(**off)
        del off[setting]
    models["and calibration, which is RDMLClassifier"] = RDMLClassifier()
    tasks = PAPER_TASKS[:3]
    return [row for task in tasks for row in accuracies(task, models, folder, trials)]
