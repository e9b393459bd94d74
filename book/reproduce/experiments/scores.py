"""Score methods over trials, and summarise the scores as the rows of a table."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning

import harness
from baselines.steps import with_neighbour
from data.splits import Split, split
from data.tasks import Task
from harness import Rows
from rdml import RDML

DEFAULT_RDML = with_neighbour(("metric", RDML()))


def accuracy(model: BaseEstimator, split: Split) -> float:
    """Fit a copy of a model on a split, and return its test accuracy in percent."""
    fitted = clone(model).fit(split.X_train, split.y_train)
    return 100 * fitted.score(split.X_test, split.y_test)


def trial_accuracy(model: BaseEstimator, task: Task, folder: Path, trial: int) -> float:
    """Return a model's accuracy on one trial of a task."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return accuracy(model, split(task, folder, trial))


def accuracies(
    task: Task, models: dict[str, BaseEstimator], folder: Path, trials: int | None
) -> Rows:
    """Score every model on the same splits."""
    nameless = replace(task, name="", paper=None)  # so that tables share their results
    calls = [
        (model, nameless, folder, trial)
        for trial in range(trials or task.trials)
        for model in models.values()
    ]
    scores = harness.gather(trial_accuracy, calls, task.name)
    return summarise(task.name, list(models), scores)


def summarise(task: str, methods: Sequence[str], scores: list) -> Rows:
    """Return a row for each method, from scores ordered by trial, then method."""
    return [
        {
            "task": task,
            "method": method,
            "accuracy": round(runs.mean(), 2),
            "standard error": round(runs.std(ddof=1) / np.sqrt(len(runs)), 2)
            if len(runs) > 1
            else None,
            "trials": len(runs),
        }
        for method, runs in zip(
            methods, np.reshape(scores, (-1, len(methods))).T, strict=True
        )
    ]
