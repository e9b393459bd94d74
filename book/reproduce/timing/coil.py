"""Time fits and predictions on COIL-100, beside LDA, NCA and LMNN."""

import os
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from tqdm import tqdm

from baselines.fast_lda import FIXED_LDA
from baselines.metric_learn_bridge import PYTHON_VARIABLE, fit_metric_learn
from baselines.steps import NCA, LinearMap, with_neighbour
from data.splits import split
from data.tasks import COIL
from harness import Rows
from rdml import RDML, RDMLClassifier
from timing import clock
from timing.models import fitting


def coil_table(folder: Path) -> Rows:
    """Time fits and predictions on COIL-100's splits, methods taking turns."""
    grid = {"lda__shrinkage": [0.01, 0.1, 0.5, 0.9, 0.97]}
    nca = partial(NCA, random_state=0)
    models = {
        "RDML()": with_neighbour(("map", RDML())),
        "RDMLClassifier()": RDMLClassifier(),
        "LDA, 5 shrinkages × 3 folds": GridSearchCV(
            with_neighbour(("lda", FIXED_LDA)), grid, cv=3
        ),
        "LDA, one fit": with_neighbour(("lda", FIXED_LDA)),
        "NCA()": with_neighbour(("map", nca())),
        'NCA(99, init="pca")': with_neighbour(("map", nca(99, init="pca"))),
    }
    if PYTHON_VARIABLE in os.environ:
        fit_metric_learn("LMNN", {}, *load_iris(return_X_y=True))  # to start it
        lmnn = LinearMap(partial(fit_metric_learn, "LMNN", {"random_state": 0}))
        reduced = make_pipeline(PCA(100, random_state=0), lmnn)
        models["PCA(100), LMNN()"] = with_neighbour(("map", reduced))
    runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in models}
    for trial in tqdm(range(COIL.trials), "COIL-100", delay=2):
        data = split(COIL, folder, trial)
        for name, model in models.items():
            seconds, fitted = clock.timed(fitting(model, data.X_train, data.y_train))
            scoring, score = clock.timed(
                partial(fitted.score, data.X_test, data.y_test), patience=0.2
            )
            runs[name].append((seconds, len(data.X_test) / scoring, 100 * score))
    return [
        {
            "method": name,
            "seconds": np.median(seconds),
            "queries a second": round(np.median(rates), -2),
            "accuracy": round(np.mean(scores), 2),
        }
        for name, each in runs.items()
        for seconds, rates, scores in [np.transpose(each)]
    ]
