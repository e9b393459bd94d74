"""Verification, re-identification and retrieval, on people or classes never seen."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer, normalize
from tqdm import tqdm

import benchmarks
import features
import harness
import pair_peers
import readers
from benchmarks import Rows
from rdml import RDML, RDMLPairs, datasets, evaluation
from rdml._typing import Array

DESCRIPTORS = {
    "LBP": features.block_lbp,
    "pooled LBP": features.pooled_lbp,
    "gradients": features.dense_gradients,
}
PEERS = {"no learning": pair_peers.plain_learners, "KISSME": pair_peers.kissme_learners}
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
RETRIEVAL_SETS = ("CUB", "digits", "ORL", "Yale", "COIL-100", "PIE")
MOST_OF_A_CLASS = 30

Scores = dict[str, dict[str, list[float]]]


def summarise(scores: Scores) -> Rows:
    """Turn each task's and method's trials, from 0 to 1, into rows."""
    rows: Rows = []
    for task, methods in scores.items():
        if task in PUBLISHED:
            rows.append(
                {"task": task, "method": "published", "accuracy": PUBLISHED[task]}
            )
        trials = 100 * np.transpose(list(methods.values()))
        rows += benchmarks.summarise(task, list(methods), list(trials.ravel()))
    return rows


def no_scores() -> Scores:
    """Return an empty table that makes its own rows and columns."""
    return defaultdict(lambda: defaultdict(list))


def verify(X: Array, listed: readers.Pairs, scores: dict[str, list[float]]) -> None:
    """Add every fold's accuracy, for each method."""
    tests = np.unique(listed.folds)
    for name, learners in PEERS.items():
        calls = [(learners, X, *listed, fold) for fold in tests]
        scores[name] += harness.gather(pair_peers.fold_accuracy, calls, name)
    accuracy = harness.remembered(evaluation.verification_accuracy)
    scores["RDMLPairs"] += list(accuracy(RDMLPairs(preprocessor=X), *listed).folds)


def kin_pairs(folder: Path) -> Iterator[tuple[str, Array, readers.Pairs]]:
    """Yield the task, features and pairs of each descriptor and relation."""
    for data in ("KinFaceW-I", "KinFaceW-II"):
        images, relations = readers.kinfacew(benchmarks.locate(data, folder))
        for name, descriptor in DESCRIPTORS.items():
            X = features.describe(descriptor, images)
            yield from ((f"{data}, {name}", X, each) for each in relations.values())


def lfw_pairs(folder: Path) -> tuple[str, Array, readers.Pairs]:
    """Return LFW's task, features and pairs."""
    images, listed = readers.lfwcrop(benchmarks.locate("LFWcrop", folder))
    return "LFWcrop, LBP", features.describe(features.block_lbp, images), listed


def kinship_table(folder: Path, trials: int | None) -> Rows:
    """Run the five published folds of each of the four relations."""
    scores = no_scores()
    for task, X, listed in tqdm(kin_pairs(folder), "kinship", delay=2):
        verify(X, listed, scores[task])
    return summarise(scores)


def lfw_table(folder: Path, trials: int | None) -> Rows:
    """Run the ten published folds, with no use of people's names."""
    (task, X, listed), scores = lfw_pairs(folder), no_scores()
    verify(X, listed, scores[task])
    return summarise(scores)


def halves(n: int, trial: int) -> list[Array]:
    """Return a trial's training and test people."""
    return np.array_split(np.random.RandomState(trial).permutation(n), 2)


def reidentify(A: Array, B: Array, trial: int) -> dict[str, Array]:
    """Learn on half of the people, and return each method's CMC on the others."""
    train, test = halves(len(A), trial)
    a, b = np.indices((len(train), len(train))).reshape(2, -1)
    model = RDMLPairs(preprocessor=np.vstack([A[train], B[train]]))
    maps = {
        "no learning": lambda X: X,
        "XQDA": pair_peers.tuned_xqda(A[train], B[train], cosine=False),
        "XQDA, cosine": pair_peers.tuned_xqda(A[train], B[train], cosine=True),
        "RDMLPairs": model.fit(np.c_[a, b + len(train)], a == b).transform,
    }
    return {
        name: evaluation.cmc(f(A[test]), test, f(B[test]), test)
        for name, f in maps.items()
    }


def viper_table(
    folder: Path, trials: int | None, methods: Callable[..., dict] = reidentify
) -> Rows:
    """Search camera B for each image from camera A, over ten splits."""
    first, second = readers.viper(benchmarks.locate("VIPeR", folder))
    blurred = np.array([features.low_resolution(image) for image in second])
    A, scores = features.describe(features.stripes, first), no_scores()
    for task, images in (("full resolution", second), ("one camera at 1/8", blurred)):
        B = features.describe(features.stripes, images)
        calls = [(A, B, trial) for trial in range(trials or 10)]
        for curves in harness.gather(methods, calls, task):
            for method, curve in curves.items():
                for rank in (1, 10):
                    scores[f"{task}, rank {rank}"][method].append(curve[rank - 1])
    return summarise(scores)


Fitters = dict[str, Callable[[Array, Array], Any]]
OURS: Fitters = {
    "raw": FunctionTransformer().fit,
    "RDML": lambda X, y: RDML(cv="classes").fit(X, y),
}


def retrieve(
    name: str,
    X: Array,
    y: Array,
    trials: int,
    most: int | None,
    fitters: Fitters = OURS,
) -> Rows:
    """Learn on half of the classes, and search and cluster the others."""
    scores = no_scores()
    for trial in tqdm(range(trials), name, delay=2):
        rng = np.random.RandomState(trial)
        classes = rng.permutation(np.unique(y))
        members = [rng.permutation(np.flatnonzero(y == k))[:most] for k in classes]
        half = len(classes) // 2
        train, test = np.concatenate(members[:half]), np.concatenate(members[half:])
        for method, fit in fitters.items():
            Z = fit(X[train], y[train]).transform(X[test])
            scores[f"{name}, R@1"][method].append(evaluation.recall_at_k(Z, y[test]))
            scores[f"{name}, NMI"][method].append(evaluation.kmeans_nmi(Z, y[test]))
    rows = summarise(scores)
    if fitters is not OURS:
        return rows
    for row, methods in zip(rows[1::2], scores.values(), strict=True):
        gains = 100 * np.subtract(methods["RDML"], methods["raw"])
        row["worst gain"] = round(gains.min(), 2)
    return rows


def retrieval_table(folder: Path, trials: int | None, fitters: Fitters = OURS) -> Rows:
    """Run ten halvings of the classes of six sets."""
    return [
        row
        for data in RETRIEVAL_SETS
        for row in retrieve(
            data, *benchmarks.load(data, folder), trials or 10, MOST_OF_A_CLASS, fitters
        )
    ]


def caltech_table(folder: Path, trials: int | None) -> Rows:
    """Run five halvings of Caltech-101, on a network's features scaled to length 1."""
    path = benchmarks.locate("Caltech-101", folder)
    pixels, y = datasets.load_images(path, size=128, color=True, return_X_y=True)
    kept = y != "BACKGROUND_Google"
    X = normalize(harness.remembered(features.embed)(pixels.reshape(-1, 128, 128, 3)))
    return retrieve("Caltech-101", X[kept], y[kept], trials or 5, None)
