"""RDSTL beside SVMs and self-taught learning, with few or wrong labels."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score

import harness
from baselines.stl import r_stl, stl
from baselines.svm import kernel_svm, linear_svm
from data.splits import self_taught_split
from data.tasks import FEW, MANY, Task
from experiments.scores import summarise
from harness import Rows
from rdml import RDSTL
from rdml._typing import Array

EVERY_METHOD = (
    "RBF SVM",
    "linear SVM",
    "STL",
    "RDSTL",
    "no unlabelled",
    "random unlabelled",
    "paper's route",
)
DEFAULT_METHODS = ("RBF SVM", "linear SVM", "RDSTL")
TASKS = {
    Task("PIE, 5 labels", "PIE", 5, 5): EVERY_METHOD,
    Task("PIE, 20 labels, 40% wrong", "PIE", 20, FEW, wrong_labels=0.4): EVERY_METHOD,
    Task("MSRC-v1, 15 a class", "MSRC-v1", 15, MANY): DEFAULT_METHODS,
    Task("digits, 20 a class", "digits", 20, MANY): DEFAULT_METHODS,
    Task("scene, macro F1", "scene", 0, 1): DEFAULT_METHODS,
}


def predict(
    method: str, X: Array, y: Array, unlabelled: Any, X_test: Array, cv: Any = 5
) -> Array:
    """Return a method's predictions; `cv` tunes the baselines."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if method == "RBF SVM":
            return kernel_svm(X, y, X_test, cv)
        if method == "linear SVM":
            return linear_svm(X, y, X_test, cv)
        if method == "STL":
            return stl(X, y, unlabelled, X_test, cv)
        if method == "R-STL":
            return r_stl(X, y, unlabelled, X_test, cv)
        noise = np.random.RandomState(0).uniform(0, X.max(), (2000, X.shape[1]))
        swaps = {"no unlabelled": None, "random unlabelled": noise}
        model = RDSTL(solver="irls" if method == "paper's route" else "convex")
        return model.fit(X, y, swaps.get(method, unlabelled)).predict(X_test)


def score(method: str, task: Task, folder: Path, trial: int) -> float:
    """Return a method's test accuracy, or macro F1, in percent."""
    (X, y, X_test, y_test), unlabelled = self_taught_split(task, folder, trial)
    predicted = predict(method, X, y, unlabelled, X_test)
    if y_test.ndim > 1:
        return 100 * f1_score(y_test, predicted, average="macro")
    return 100 * np.mean(predicted == y_test)


def self_taught_table(folder: Path, trials: int | None) -> Rows:
    """Score RDSTL and its baselines on the same draws of every task."""
    rows: Rows = []
    for task, methods in TASKS.items():
        n = min(trials or task.trials, task.trials)
        calls = [(method, task, folder, t) for t in range(n) for method in methods]
        scores = harness.gather(score, calls, task.name)
        rows += summarise(task.name, methods, scores)
    return rows
