"""The paper's Algorithm 1, on verification and re-identification."""

from pathlib import Path

import numpy as np

import harness
from baselines.pairs import Learner, algorithm_1_learners, fold_accuracy
from data.face_pairs import kin_pairs, lfw_pairs
from data.splits import halves
from experiments.reidentification import viper_table
from experiments.unseen_scores import no_scores, summarise_tasks
from harness import Rows
from rdml import evaluation
from rdml._typing import Array

ENOUGH_PAIRS = 500


def algorithm_1_curve(A: Array, B: Array, trial: int) -> dict[str, Array]:
    """Choose a PCA on a quarter of the training people, and return the CMC."""
    train, test = halves(len(A), trial)
    X, n = np.vstack([A, B]), len(A)

    def pairs_of(people: Array) -> tuple[Array, Array]:
        """Pair each person with the same one, and five others, in camera B."""
        a, b = np.tile(people, 6), np.ravel([np.roll(people, k) for k in range(6)])
        return np.c_[a, n + b], np.where(a == b, 1, -1)

    def curve(learn: Learner, known: Array, new: Array) -> Array:
        Z = learn(*pairs_of(known))
        return evaluation.cmc(Z[new], new, Z[n + new], new)

    held, rest = np.split(train, [len(train) // 4])
    options = algorithm_1_learners(X, pairs_of(train)[0])
    best = max(options, key=lambda learn: curve(learn, rest, held)[:10].sum())
    return {"Algorithm 1": curve(best, train, test)}


def pair_baseline_table(folder: Path, trials: int | None) -> Rows:
    """Run the verification folds on LBP features, and VIPeR."""
    scores = no_scores()
    for task, X, listed in (*kin_pairs(folder), lfw_pairs(folder)):
        if task.endswith("LBP"):
            calls = [
                (algorithm_1_learners, X, *listed, fold, ENOUGH_PAIRS)
                for fold in np.unique(listed.folds)
            ]
            scores[task]["Algorithm 1"] += harness.gather(fold_accuracy, calls, task)
    rows = summarise_tasks(scores) + viper_table(folder, trials, algorithm_1_curve)
    return [row for row in rows if row["method"] != "published"]
