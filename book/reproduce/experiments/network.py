"""The classifier beside a pretrained network: accuracy, and time on one core."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from skimage.transform import resize
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from data.splits import Split
from data.stacks import TASKS, drawn, load_stack
from harness import Rows
from rdml import RDMLClassifier
from rdml._typing import Array
from with_network import embed

N_CLASSES, N_TESTS = 30, 20
LOGISTIC = GridSearchCV(LogisticRegression(max_iter=1000), {"C": [10, 1e3, 1e5]}, cv=3)


def thirty_classes(data: str, n_train: int, folder: Path, size: int) -> Split:
    """Draw the classes and the images, which are the same at every size."""
    (images, y), rng = load_stack(data, folder, size), np.random.RandomState(0)
    kept = np.isin(y, rng.permutation(np.unique(y))[:N_CLASSES])
    return drawn(images[kept], y[kept], n_train, N_TESTS, rng)


def for_network(images: Array, size: int) -> Array:
    """Return (n, size, size, 3) images."""
    return np.array([resize(np.atleast_3d(i), (size, size, 3), 1) for i in images])


def network_table(folder: Path, trials: int | None) -> Rows:
    """Time the whole job, from images in memory to their predicted classes."""
    import torch

    torch.set_num_threads(1)
    embed(np.zeros((1, 28, 28, 3), np.float32))  # so that the download is not timed
    rows: Rows = []
    for task in TASKS[0], TASKS[-1]:
        draw = partial(thirty_classes, task.data, task.n_train, folder)
        rows.append(_row(task.name, "stack", RDMLClassifier(), draw(64), 0))
        X, y, X_test, y_test = draw(128)  # as much as our copy of Caltech-101 has
        for size in 112, 224:
            both, start = for_network(np.vstack([X, X_test]), size), time.process_time()
            with threadpool_limits(1):
                F = embed(both)
            spent, split = (
                time.process_time() - start,
                Split(F[: len(y)], y, F[len(y) :], y_test),
            )
            for name, model in (
                ("logistic", LOGISTIC),
                ("RDMLClassifier", RDMLClassifier()),
            ):
                rows.append(
                    _row(task.name, f"DINOv2 at {size}, {name}", model, split, spent)
                )
    return rows


def _row(task: str, method: str, model: Any, split: Split, spent: float) -> dict:
    with threadpool_limits(1):
        start = time.process_time()
        accuracy = model.fit(*split[:2]).score(*split[2:])
        seconds = spent + time.process_time() - start
    scores = {"accuracy": round(100 * accuracy, 1), "seconds": round(seconds, 2)}
    return {"task": task, "method": method, **scores}
