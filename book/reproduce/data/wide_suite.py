"""Many small sets, each clean, damaged and with wrong labels, to judge a default on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split

from data.sets import load, table_names
from rdml import datasets
from rdml._typing import Array

# The training samples a class, and the most classes to use.
IMAGES = {
    "COIL-100": (10, 50),
    "PIE": (10, 50),
    "ORL": (5, 40),
    "Yale": (6, 15),
    "digits": (20, 10),
    "Fashion-MNIST": (30, 10),
    "Omniglot": (10, 40),
}
EMBEDDINGS = {"CUB": (20, 10), "MSRC-v1": (15, 7)}
WRONG = {"wrong labels": 0.2, "many wrong labels": 0.4}
CONDITIONS = ("clean", "damaged", "wrong labels")
TABLE_ROWS, TEST_ROWS = 600, 1000
FIRST_SEED = 100  # the published results use the seeds from 0


class Case(NamedTuple):
    """One draw of a set: what a method is given, the truth, and a split of the rows."""

    X: Array
    clean: Array
    y: Array
    given_y: Array
    train: Array
    test: Array


def set_names(folder: Path) -> list[str]:
    """Return the names of the tables, the image sets and the embeddings."""
    return [*table_names(folder), *IMAGES, *EMBEDDINGS]


def draw(name: str, condition: str, trial: int, folder: Path) -> Case:
    """Draw a split. Damage zeroes a fifth of an image, or spikes 2% of a table."""
    (X, y), rng = load(name, folder), np.random.RandomState(FIRST_SEED + trial)
    if name in IMAGES | EMBEDDINGS:
        n_train, n_classes = (IMAGES | EMBEDDINGS)[name]
        kept = np.isin(y, rng.permutation(np.unique(y))[:n_classes])
        X, y = X[kept], y[kept]
        train, test = datasets.split_per_class(y, n_train, random_state=rng)
    else:
        size = min(len(y) // 2, TABLE_ROWS)
        train, test = train_test_split(
            np.arange(len(y)), train_size=size, stratify=y, random_state=rng
        )
    test, given, labels = rng.permutation(test)[:TEST_ROWS], X, y
    if condition == "damaged" and name in IMAGES:
        given = datasets.zero_pixels(X, 0.2, random_state=rng)
    elif condition == "damaged":
        spikes = 3 * np.ptp(X, axis=0) * rng.standard_normal(X.shape)
        given = X + spikes * (rng.random_sample(X.shape) < 0.02)
    elif condition in WRONG:
        labels = datasets.wrong_labels(y, WRONG[condition], random_state=rng)
    return Case(given, X, y, labels, train, test)
