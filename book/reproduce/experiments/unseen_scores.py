"""Collect scores on unseen people or classes, and set the published ones by them."""

from collections import defaultdict

import numpy as np

from experiments.scores import summarise
from harness import Rows

# Ding et al. (2019), Tables IV to VI, VIII and IX.
PUBLISHED = {
    "KinFaceW-I, LBP": 74.7,
    "KinFaceW-I, gradients": 77.3,
    "KinFaceW-II, LBP": 74.6,
    "KinFaceW-II, gradients": 76.8,
    "LFWcrop, LBP": 86.56,
    "full resolution, rank 1": 42.25,
    "full resolution, rank 10": 87.32,
    "one camera at 1/8, rank 1": 27.12,
    "one camera at 1/8, rank 10": 74.26,
}

Scores = dict[str, dict[str, list[float]]]


def no_scores() -> Scores:
    """Return an empty table that makes its own rows and columns."""
    return defaultdict(lambda: defaultdict(list))


def summarise_tasks(scores: Scores) -> Rows:
    """Turn each task's and method's trials, from 0 to 1, into rows."""
    rows: Rows = []
    for task, methods in scores.items():
        if task in PUBLISHED:
            rows.append(
                {"task": task, "method": "published", "accuracy": PUBLISHED[task]}
            )
        trials = 100 * np.transpose(list(methods.values()))
        rows += summarise(task, list(methods), list(trials.ravel()))
    return rows
