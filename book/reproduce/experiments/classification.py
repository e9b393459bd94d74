"""Accuracy on the tasks of the RDML paper's Tables I to III, and on small sets."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from baselines.classification import (
    image_set_baselines,
    metric_learn_baselines,
    shrinkage_lda,
    small_set_baselines,
)
from baselines.steps import median_filtered, with_neighbour
from data.tasks import ALL_PAPER_TASKS, PAPER_TASKS, SMALL_TASKS
from experiments.scores import DEFAULT_RDML, accuracies
from harness import Rows
from rdml import RDMLClassifier

SLOW = ("linear SVM", "NCA", "Algorithm 1", "ITML", "LMNN")
MOST_TRIALS = {"RDMLClassifier": 5, **dict.fromkeys(SLOW, 1)}


def paper_table(folder: Path, trials: int | None) -> Rows:
    """Run the paper's protocol, and set its published figures beside ours."""
    models = {
        "Euclidean": with_neighbour(),
        "shrinkage LDA": shrinkage_lda(),
        "RDML": DEFAULT_RDML,
        "RDMLClassifier": RDMLClassifier(),
    }
    rows: Rows = []
    for task in ALL_PAPER_TASKS:
        rows.append({"task": task.name, "method": "published", "accuracy": task.paper})
        rows += accuracies(
            task, models, folder, trials, MOST_TRIALS | {"shrinkage LDA": 2}
        )
    return rows


def _on_every_task(models: dict[str, Any], folder: Path, trials: int | None) -> Rows:
    """Run two trials of the headline tasks, and one of the others."""
    rows: Rows = []
    for task in ALL_PAPER_TASKS:
        tried = {
            name: model
            for name, model in models.items()
            if task.damage != "none" or "median" not in name
        }
        few = replace(task, trials=2 if task in PAPER_TASKS else 1)
        rows += accuracies(few, tried, folder, trials, MOST_TRIALS)
    return rows


def baseline_table(folder: Path, trials: int | None) -> Rows:
    """Run every other baseline under the paper's protocol."""
    filtered = {"median filter, shrinkage LDA": median_filtered(shrinkage_lda())}
    return _on_every_task(image_set_baselines() | filtered, folder, trials)


def metric_learn_table(folder: Path, trials: int | None) -> Rows:
    """Run metric-learn's baselines under the paper's protocol."""
    return _on_every_task(metric_learn_baselines(), folder, trials)


def small_set_table(folder: Path, trials: int | None) -> Rows:
    """Compare default RDML with tuned baselines on five small sets."""
    models = {**small_set_baselines(), "RDML": DEFAULT_RDML}
    return [
        row for task in SMALL_TASKS for row in accuracies(task, models, folder, trials)
    ]
