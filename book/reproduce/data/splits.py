"""Draw a trial's training and test samples; the trial's number is the seed."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from data.damage import DAMAGE
from data.sets import load, locate
from data.tasks import Task
from rdml import datasets
from rdml._typing import Array


class Split(NamedTuple):
    """Training and test samples, as rows, with their labels."""

    X_train: Array
    y_train: Array
    X_test: Array
    y_test: Array


def split(task: Task, folder: Path, trial: int) -> Split:
    """Return a task's training and test samples, drawn from the trial's own seed."""
    (clean, y), rng = load(task.data, folder), np.random.RandomState(trial)
    if task.n_classes:  # the first ones, in the order of the files
        kept = np.isin(y, list(dict.fromkeys(y))[: task.n_classes])
        clean, y = clean[kept], y[kept]
    train, test = datasets.split_per_class(y, task.n_train, random_state=rng)
    X = DAMAGE[task.damage](clean, random_state=rng)
    labels = datasets.wrong_labels(y[train], task.wrong_labels, random_state=rng)
    X_train = (clean if task.clean_training else X)[train]
    return Split(X_train, labels, X[test], y[test])


def self_taught_split(
    task: Task, folder: Path, trial: int
) -> tuple[Split, Array | None]:
    """Return a split, and the unlabelled rows, which only PIE has."""
    X, y = load(task.data, folder)
    if task.data == "scene":
        with np.load(locate("scene", folder)) as stored:
            given = stored["is_train"] == 1
        return Split(X[given], y[given], X[~given], y[~given]), None
    rng, unlabelled = np.random.RandomState(trial), None
    if task.data == "PIE":
        known = np.isin(y, rng.permutation(np.unique(y))[:20])
        unlabelled, X, y = rng.permutation(X[~known]), X[known], y[known]
    train, test = datasets.split_per_class(y, task.n_train, random_state=rng)
    labels = datasets.wrong_labels(y[train], task.wrong_labels, random_state=rng)
    return Split(X[train], labels, X[test], y[test]), unlabelled


def halves(n: int, trial: int) -> list[Array]:
    """Return a trial's training and test people."""
    return np.array_split(np.random.RandomState(trial).permutation(n), 2)
