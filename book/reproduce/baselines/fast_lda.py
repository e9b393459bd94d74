"""Shrinkage LDA at its cheapest, for timing: fixed, or tuned on one split."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline

from baselines.steps import with_neighbour
from data.splits import Split

FIXED_LDA = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5)


def fixed_lda(data: Split, shrinkage: float) -> Any:
    """Return shrinkage LDA; wide data is first rotated into its span."""
    span = PCA() if data.X_train.shape[1] > len(data.X_train) else "passthrough"
    model = LinearDiscriminantAnalysis(solver="eigen", shrinkage=shrinkage)
    return Pipeline([("span", span), ("lda", model)])


def tuned_lda(data: Split, n_held: int) -> GridSearchCV:
    """Return LDA and 1-NN, with one of three shrinkages chosen on `n_held` samples."""
    train, held = next(StratifiedKFold(3).split(data.X_train, data.y_train))
    return GridSearchCV(
        with_neighbour(("map", fixed_lda(data, 0.5))),
        {"map__lda__shrinkage": [0.03, 0.5, 0.85]},
        cv=[(train, np.random.RandomState(0).permutation(held)[:n_held])],
    )
