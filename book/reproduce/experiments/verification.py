"""Tell whether two faces are kin, or one person, on the published folds."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

import harness
from baselines.pairs import PAIR_BASELINES, fold_accuracy
from data import readers
from data.face_pairs import kin_pairs, lfw_pairs
from experiments.unseen_scores import no_scores, summarise_tasks
from harness import Rows
from rdml import RDMLPairs, evaluation
from rdml._typing import Array


def verify(X: Array, listed: readers.Pairs, scores: dict[str, list[float]]) -> None:
    """Add every fold's accuracy, for each method."""
    tests = np.unique(listed.folds)
    for name, learners in PAIR_BASELINES.items():
        calls = [(learners, X, *listed, fold) for fold in tests]
        scores[name] += harness.gather(fold_accuracy, calls, name)
    accuracy = harness.remembered(evaluation.verification_accuracy)
    scores["RDMLPairs"] += list(accuracy(RDMLPairs(preprocessor=X), *listed).folds)


def kinship_table(folder: Path, trials: int | None) -> Rows:
    """Run the five published folds of each of the four relations."""
    scores = no_scores()
    for task, X, listed in tqdm(kin_pairs(folder), "kinship", delay=2):
        verify(X, listed, scores[task])
    return summarise_tasks(scores)


def lfw_table(folder: Path, trials: int | None) -> Rows:
    """Run the ten published folds, with no use of people's names."""
    (task, X, listed), scores = lfw_pairs(folder), no_scores()
    verify(X, listed, scores[task])
    return summarise_tasks(scores)
