"""Find a person from one of VIPeR's cameras among the images of the other."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

import harness
from baselines.pairs import tuned_xqda
from data import descriptors, readers
from data.sets import locate
from data.splits import halves
from experiments.unseen_scores import Scores, no_scores, summarise_tasks
from harness import Rows
from rdml import RDMLPairs, evaluation
from rdml._typing import Array


def reidentify(A: Array, B: Array, trial: int) -> dict[str, Array]:
    """Learn on half of the people, and return each method's CMC on the others."""
    train, test = halves(len(A), trial)
    a, b = np.indices((len(train), len(train))).reshape(2, -1)
    model = RDMLPairs(preprocessor=np.vstack([A[train], B[train]]))
    maps = {
        "no learning": lambda X: X,
        "XQDA": tuned_xqda(A[train], B[train], cosine=False),
        "XQDA, cosine": tuned_xqda(A[train], B[train], cosine=True),
        "RDMLPairs": model.fit(np.c_[a, b + len(train)], a == b).transform,
    }
    return {
        name: evaluation.cmc(f(A[test]), test, f(B[test]), test)
        for name, f in maps.items()
    }


def rank(
    task: str,
    A: Array,
    B: Array,
    trials: int | None,
    scores: Scores,
    methods: Callable[..., dict] = reidentify,
) -> None:
    """Add every split's rates at ranks 1 and 10, for each method."""
    calls = [(A, B, trial) for trial in range(trials or 10)]
    for curves in harness.gather(methods, calls, task):
        for method, curve in curves.items():
            for k in (1, 10):
                scores[f"{task}, rank {k}"][method].append(curve[k - 1])


def viper_table(
    folder: Path, trials: int | None, methods: Callable[..., dict] = reidentify
) -> Rows:
    """Search camera B for each image from camera A, over ten splits."""
    first, second = readers.viper(locate("VIPeR", folder))
    blurred = np.array([descriptors.low_resolution(image) for image in second])
    A, scores = descriptors.describe(descriptors.stripes, first), no_scores()
    for task, images in (("full resolution", second), ("one camera at 1/8", blurred)):
        B = descriptors.describe(descriptors.stripes, images)
        rank(task, A, B, trials, scores, methods)
    return summarise_tasks(scores)
