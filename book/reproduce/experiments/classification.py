"""Accuracy on the tasks of the RDML paper's Tables I to III, and on small sets."""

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
        rows += accuracies(task, models, folder, trials)
    return rows


def _on_headline_tasks(
    models: dict[str, Any], folder: Path, trials: int | None
) -> Rows:
    rows: Rows = []
    for task in PAPER_TASKS:
        tried = {
            name: model
            for name, model in models.items()
            if task.damage != "none" or "median" not in name
        }
        rows += accuracies(task, tried, folder, trials)
    return rows


def baseline_table(folder: Path, trials: int | None) -> Rows:
    """Run every other baseline under the paper's protocol."""
    filtered = {"median filter, shrinkage LDA": median_filtered(shrinkage_lda())}
    return _on_headline_tasks(image_set_baselines() | filtered, folder, trials)


def metric_learn_table(folder: Path, trials: int | None) -> Rows:
    """Run metric-learn's baselines under the paper's protocol."""
    return _on_headline_tasks(metric_learn_baselines(), folder, trials)


def small_set_table(folder: Path, trials: int | None) -> Rows:
    """Compare default RDML with tuned baselines on five small sets."""
    models = {**small_set_baselines(), "RDML": DEFAULT_RDML}
    return [
        row for task in SMALL_TASKS for row in accuracies(task, models, folder, trials)
    ]
