"""Accuracy with damaged images, as in the paper's Figure 8, and with wrong labels."""

from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from baselines.classification import shrinkage_lda, tuned_neighbours
from baselines.steps import median_filtered, with_neighbour
from data.tasks import ALL_PAPER_TASKS, LABEL_TASKS, REPAIR_TASKS
from experiments.scores import DEFAULT_RDML, accuracies
from harness import Rows
from rdml import RDMLClassifier, plotting

PERCENTS = (0, 5, 10, 20, 30, 50)


def corruption_table(folder: Path, trials: int | None) -> Rows:
    """Zero from 0 to 50% of the pixels of 20 objects, as in Figure 8."""
    models = {
        "Euclidean": with_neighbour(),
        "median filter, shrinkage LDA": median_filtered(shrinkage_lda()),
        "RDML": DEFAULT_RDML,
        "RDMLClassifier": RDMLClassifier(),
    }
    rows: Rows = []
    for percent in PERCENTS:
        task = replace(
            ALL_PAPER_TASKS[0], name=f"{percent}", damage=f"{percent}% zeroed"
        )
        rows += accuracies(task, models, folder, trials)
    return rows


def draw_corruption(rows: Rows, path: Path) -> None:
    """Save the corruption table as the picture that the book and the README share."""
    table = pd.DataFrame(rows).groupby("method", sort=False)
    curves = {name: group.accuracy / 100 for name, group in table}
    with plt.style.context("tableau-colorblind10"):
        figure, ax = plt.subplots(figsize=(6.5, 3.3), layout="constrained")
        plotting.plot_robustness(np.divide(PERCENTS, 100), curves, ax=ax)
        ax.set(xlabel="pixels zeroed, on 20 objects of COIL-100")
        figure.savefig(path)


def repair_table(folder: Path, trials: int | None) -> Rows:
    """Damage three image sets in many ways, and classify with and without repair."""
    models = {
        "no repair": RDMLClassifier(repair=None),
        "median filter": median_filtered(RDMLClassifier(repair=None)),
        "RDMLClassifier": RDMLClassifier(),
    }
    return [
        {"data": task.data, **row}
        for task in REPAIR_TASKS
        for row in accuracies(task, models, folder, trials)
    ]


def label_table(folder: Path, trials: int | None) -> Rows:
    """Compare the classifier with tuned k-NN and RDML, on right and wrong labels."""
    models = {
        "k-NN": tuned_neighbours(),
        "RDML": DEFAULT_RDML,
        "RDMLClassifier": RDMLClassifier(),
    }
    return [
        {"wrong labels": task.wrong_labels, **row}
        for task in LABEL_TASKS
        for row in accuracies(task, models, folder, trials)
    ]
