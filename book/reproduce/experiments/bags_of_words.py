"""The RD-STL paper's experiments, on bags of visual words or on patch features."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split

import harness
from baselines.stl import by_energy, ra_stl
from baselines.tuning import tuning_folds
from data.bags_of_words import BagSet, bag_sets
from data.tasks import FEW
from experiments import self_taught
from experiments.scores import summarise
from harness import Rows
from rdml import datasets
from rdml._typing import Array

SETS = ("Caltech-7", "Caltech-20", "Caltech-101", "MSRC-v1")
OURS = ("RDSTL", "no unlabelled", "random unlabelled")
METHODS = (
    "RBF SVM",
    "linear SVM",
    "STL",
    "J-STL",
    "R-STL",
    "RA-STL",
    "D-STL",
    "RD-STL",
    "paper's route",
    *OURS,
)
SHORT_LIST = ("RBF SVM", *OURS[:2])  # for patches, and for many classes


def predict(method: str, X: Array, y: Array, unlabelled: Array, X_test: Array) -> Array:
    """Return a method's predictions."""
    if method in ("D-STL", "RD-STL"):
        return by_energy(method == "D-STL", X, y, X_test)
    pooled = np.random.RandomState(0).permutation(np.vstack([X, unlabelled]))
    if method == "RA-STL":
        return ra_stl(X, y, pooled, X_test, tuning_folds(y))
    if method in ("J-STL", "R-STL"):
        method, unlabelled = method.removeprefix("J-"), pooled
    return self_taught.predict(method, X, y, unlabelled, X_test, tuning_folds(y))


def score(method: str, data: BagSet, wrong: float, trial: int) -> list[float]:
    """Train on a random half; return the accuracy, or the macro and micro F1."""
    X, y, unlabelled = data
    strata = y if y.ndim == 1 else None
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.5, stratify=strata, random_state=trial
    )
    y = datasets.wrong_labels(y, wrong, random_state=trial) if wrong else y
    predicted = predict(method, X, y, unlabelled, X_test)
    if y.ndim == 1:
        return [100 * np.mean(predicted == y_test)]
    return [
        100 * f1_score(y_test, predicted, average=kind, zero_division=0)
        for kind in ("macro", "micro")
    ]


def bag_table(folder: Path, trials: int | None, patches: bool = False) -> Rows:
    """Run the single-label sets and, on visual words, many and wrong labels too."""
    sets, rows = harness.remembered(bag_sets)(folder, patches), []

    def run(
        name: str, tasks: list[str], methods: Sequence[str], wrong: float = 0
    ) -> Rows:
        calls = [
            (m, sets[name], wrong, t) for t in range(trials or FEW) for m in methods
        ]
        scores = np.transpose(harness.gather(score, calls, tasks[0]))
        return [
            row
            for task, each in zip(tasks, scores, strict=True)
            for row in summarise(task, methods, list(each))
        ]

    for name in SETS:
        short = patches or name in ("Caltech-20", "Caltech-101")
        rows += run(name, [name], SHORT_LIST if short else METHODS)
    if patches:
        return rows
    rows += run("MSRC-v2", ["MSRC-v2, macro F1", "MSRC-v2, micro F1"], SHORT_LIST)
    for percent in (20, 40, 60):
        methods = "RBF SVM", "STL", "RDSTL"
        rows += run("Caltech-7", [f"{percent}% wrong"], methods, percent / 100)
    return rows
