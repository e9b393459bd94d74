"""Linear and RBF support vector machines, with their scaling and C tuned."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, StandardScaler
from sklearn.svm import SVC, LinearSVC

from baselines.steps import Rescale
from baselines.tuning import HOLD_OUT
from rdml._typing import Array


def reduced_svm() -> GridSearchCV:
    """Return an RBF SVM on 300 leading directions, with its hyperparameters tuned."""
    steps = [
        ("scale", None),
        ("span", TruncatedSVD(300, random_state=0)),
        ("size", Rescale()),
        ("svm", SVC()),
    ]
    grid = {"svm__C": [100, 1e4], "svm__gamma": [0.03, 0.3, 1]}
    scalers = ["passthrough", Normalizer(), StandardScaler()]
    return GridSearchCV(Pipeline(steps), {"scale": scalers, **grid}, cv=HOLD_OUT)


def scalings(X: Array, X_test: Array) -> list[tuple[Array, Array]]:
    """Return four scalings of the features, each with a total variance of 1."""
    scalers = "passthrough", Normalizer(), StandardScaler(), MinMaxScaler()
    fitted = (make_pipeline(scaler, Rescale()).fit(X) for scaler in scalers)
    return [(each.transform(X), each.transform(X_test)) for each in fitted]


def in_span(X: Array, X_test: Array) -> tuple[Array, Array]:
    """Rotate into the span of X, which changes only the time of a linear fit."""
    axes = np.linalg.svd(X, full_matrices=False).Vh.T
    return X @ axes, X_test @ axes


def best_svm(
    model: BaseEstimator, inputs: Iterable[tuple[Array, Array]], y: Array, cv: Any
) -> Array:
    """Choose the hyperparameters and an input by `cv`, and predict its test part."""
    grid: dict[str, list] = {"C": [1, 10, 100, 1000]}
    if isinstance(model, LinearSVC):
        grid["fit_intercept"] = [False, True]
    search = GridSearchCV(model, grid, cv=cv)
    if y.ndim > 1:
        search = GridSearchCV(
            OneVsRestClassifier(model.set_params(class_weight="balanced")),
            {"estimator__C": [0.1, 0.3, *grid["C"]]},
            cv=KFold(5, shuffle=True, random_state=0),
            scoring="f1_macro",
        )
    fitted = ((clone(search).fit(X, y), X_test) for X, X_test in inputs)
    winner, X_test = max(fitted, key=lambda pair: pair[0].best_score_)
    return winner.predict(X_test)


def kernel_svm(X: Array, y: Array, X_test: Array, cv: Any) -> Array:
    """Predict by scikit-learn's SVC, one class against one, with RBF kernels."""
    kernels = (
        (rbf_kernel(A, gamma=gamma), rbf_kernel(B, A, gamma=gamma))
        for A, B in scalings(X, X_test)
        for gamma in (0.01, 0.1, 0.3, 1, 3)
    )
    return best_svm(SVC(kernel="precomputed"), kernels, y, cv)


def linear_svm(X: Array, y: Array, X_test: Array, cv: Any) -> Array:
    """Predict by scikit-learn's LinearSVC, which is one class against the rest."""
    inputs = (in_span(*pair) for pair in scalings(X, X_test))
    return best_svm(LinearSVC(dual=False), inputs, y, cv)
