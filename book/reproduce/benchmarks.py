"""The benchmark sets, and the protocol that scores a metric on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_digits, load_wine
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from rdml import datasets
from rdml._typing import Array

BUNDLED = {"digits": load_digits, "wine": load_wine}
FILES = {
    "COIL-100": ("coil-100", "coil-100.zip"),
    "PIE": ("PIE", "PIE.zip"),
    "ORL": ("ORL.mat",),
    "Yale": ("Yale.mat",),
    "CUB": ("cub10-googlenet.npz",),
}


@dataclass(frozen=True)
class Task:
    """A data set, the training samples a class, and the share of pixels zeroed."""

    name: str
    data: str
    n_train: int
    trials: int
    zeroed: float = 0.0
    paper: float | None = None


# Ding et al. (2019), Tables I to III, with their numbers of trials.
PAPER_TASKS = (
    Task("COIL-100, 10 a class", "COIL-100", 10, 20, paper=87.48),
    Task("COIL-100, 10% of pixels zeroed", "COIL-100", 10, 20, 0.1, paper=83.26),
    Task("PIE, 10 a person", "PIE", 10, 50, paper=75.72),
    Task("PIE, 40 a person", "PIE", 40, 50, paper=95.43),
)
PEER_TASKS = (
    Task("digits, 20 a class", "digits", 20, 20),
    Task("wine, 20 a class", "wine", 20, 20),
    Task("ORL, 5 a person", "ORL", 5, 20),
    Task("Yale, 6 a person", "Yale", 6, 20),
    Task("CUB features, 20 a class", "CUB", 20, 20),
)


def locate(data: str, folder: Path) -> Path:
    """Return the file or folder that holds a data set."""
    for name in FILES[data]:
        if (folder / name).exists():
            return folder / name
    raise FileNotFoundError(f"{data} needs {' or '.join(FILES[data])} in {folder}.")


@cache
def load(data: str, folder: Path) -> tuple[Array, Array]:
    """Return a data set's (n, d) float64 samples and (n,) labels."""
    if data in BUNDLED:
        return BUNDLED[data](return_X_y=True)
    path = locate(data, folder)
    if path.suffix == ".npz":
        with np.load(path) as stored:
            X, y = stored["X"], stored["y"]
    elif path.suffix == ".mat":
        X, y = datasets.load_mat(path, return_X_y=True)
    else:
        pattern = r"obj(\d+)__" if data == "COIL-100" else None
        X, y = datasets.load_images(path, size=32, pattern=pattern, return_X_y=True)
    return X.astype(float), y


def splits(task: Task, folder: Path, trials: int | None) -> Iterator[tuple[Array, ...]]:
    """Yield X_train, y_train, X_test and y_test; trial t is drawn from seed t."""
    clean, y = load(task.data, folder)
    for trial in range(trials or task.trials):
        rng = np.random.RandomState(trial)
        train, test = datasets.split_per_class(y, task.n_train, random_state=rng)
        X = datasets.zero_pixels(clean, task.zeroed, random_state=rng)
        yield X[train], y[train], X[test], y[test]


def with_neighbour(*steps: tuple[str, BaseEstimator | str]) -> Pipeline:
    """Follow some pipeline steps with plain Euclidean 1-NN."""
    return Pipeline([*steps, ("nn", KNeighborsClassifier(1, algorithm="brute"))])


def accuracy(model: BaseEstimator, split: tuple[Array, ...]) -> float:
    """Fit a copy of a model on a split, and return its test accuracy in percent."""
    return 100 * clone(model).fit(*split[:2]).score(*split[2:])
