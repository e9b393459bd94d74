"""The classifier beside a pretrained network: accuracy, and time on one core."""

import time
from pathlib import Path

import numpy as np
from skimage.transform import resize
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from data.stacks import TASKS, drawn, load_stack
from data.tasks import Task
from experiments.scores import accuracy, summarise
from harness import Rows
from rdml import RDMLClassifier
from rdml._typing import Array
from with_network import embed

N_CLASSES, N_TESTS = 30, 20
LOGISTIC = GridSearchCV(
    LogisticRegression(max_iter=1000), {"alpha": [0.1, 1e-3, 1e-5]}, cv=3
)


def thirty_classes(task: Task, folder: Path, size: int) -> tuple[Array, Array]:
    """Draw the classes and their images, which are the same at every size."""
    (images, y), rng = load_stack(task.data, folder, size), np.random.RandomState(0)
    kept = np.isin(y, rng.permutation(np.unique(y))[:N_CLASSES])
    X, y, X_test, y_test = drawn(images[kept], y[kept], task.n_train, N_TESTS, rng)
    return np.vstack([X, X_test]), np.r_[y, y_test]


def network_table(folder: Path, trials: int | None) -> Rows:
    """Time the whole job, from images in memory to their predicted classes."""
    import torch

    torch.set_num_threads(1)
    embed(np.zeros((1, 28, 28, 3), np.float32))  # so that the download is not timed
    rows: Rows = []
    for task in TASKS[0], TASKS[-1]:
        images, y = thirty_classes(task, folder, 128)  # all that our Caltech-101 has
        large = np.array([resize(np.atleast_3d(i), (224, 224, 3), 1) for i in images])
        start = time.process_time()
        with threadpool_limits(1):
            F = embed(large.astype(np.float32))
        spent = time.process_time() - start
        jobs = {
            "stack": (RDMLClassifier(), thirty_classes(task, folder, 64)[0], 0),
            "DINOv2, logistic": (LOGISTIC, F, spent),
            "DINOv2, RDMLClassifier": (RDMLClassifier(), F, spent),
        }
        for method, (model, X, before) in jobs.items():
            splits = (
                drawn(X, y, task.n_train, N_TESTS, np.random.RandomState(trial))
                for trial in range(trials or task.trials)
            )
            start = time.process_time()
            with threadpool_limits(1):
                scores = [accuracy(model, each) for each in splits]
            seconds = before + (time.process_time() - start) / len(scores)
            (row,) = summarise(task.name, [method], scores)
            rows.append(row | {"seconds": round(seconds, 2)})
    return rows
