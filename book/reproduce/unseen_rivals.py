"""Algorithm 1 and the slower peers, on people or classes that were never seen."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.preprocessing import Normalizer, normalize

import harness
import outside
import pair_peers
import printed
import rivals
import unseen
from benchmarks import Rows
from pair_peers import Learner
from peers import Rescale
from rdml import evaluation
from rdml._typing import Array

ENOUGH_PAIRS = 500


def itml_map(X: Array, pairs: Array, y: Array) -> Array:
    """Return the map that metric-learn's ITML learns from index pairs of rows."""
    return outside.metric_learn("ITML", {"max_iter": 30}, X[pairs], y)


def learners(
    settings: list[Callable[..., Array]], X: Array, pairs: Array
) -> Iterable[Learner]:
    """Yield each setting after two sizes of PCA, with scores scaled to length 1."""

    def mapped(learn: Callable[..., Array], Z: Array, pairs: Array, y: Array) -> Array:
        return Z @ learn(Z, pairs, y).T

    sizes = (20, 60) if len(pairs) < 1000 else (50, 150)
    pca = PCA(sizes[-1], random_state=0).fit(X[np.unique(pairs)])
    Z = pca.transform(X).astype(float)
    return (partial(mapped, f, normalize(Z[:, :k])) for k in sizes for f in settings)


PAIR_RIVALS = {
    "Algorithm 1": partial(
        learners, [partial(printed.pair_map, s) for s in printed.SHORT_LIST]
    ),
    "ITML": partial(learners, [itml_map]),
}


def reidentify(A: Array, B: Array, trial: int) -> dict[str, Array]:
    """Choose a PCA on a quarter of the training people, and return each CMC."""
    train, test = unseen.halves(len(A), trial)
    X, n = np.vstack([A, B]), len(A)

    def pairs_of(people: Array) -> tuple[Array, Array]:
        """Pair each person with the same one, and five others, in camera B."""
        a, b = np.tile(people, 6), np.ravel([np.roll(people, k) for k in range(6)])
        return np.c_[a, n + b], np.where(a == b, 1, -1)

    def curve(learn: Learner, known: Array, new: Array) -> Array:
        Z = learn(*pairs_of(known))
        return evaluation.cmc(Z[new], new, Z[n + new], new)

    held, rest = np.split(train, [len(train) // 4])
    curves = {}
    for name, each in PAIR_RIVALS.items():
        options = each(X, pairs_of(train)[0])
        best = max(options, key=lambda learn: curve(learn, rest, held)[:10].sum())
        curves[name] = curve(best, train, test)
    return curves


def pair_table(folder: Path, trials: int | None) -> Rows:
    """Run the verification folds, and the first three splits of VIPeR."""
    scores = unseen.no_scores()
    for task, X, listed in (*unseen.kin_pairs(folder), unseen.lfw_pairs(folder)):
        if task in unseen.PUBLISHED:
            for name, each in PAIR_RIVALS.items():
                calls = [(each, X, *listed, f, ENOUGH_PAIRS) for f in set(listed.folds)]
                scores[task][name] += harness.gather(
                    pair_peers.fold_accuracy, calls, f"{task}, {name}"
                )
    rows = unseen.summarise(scores) + unseen.viper_table(
        folder, trials or 3, reidentify
    )
    return [row for row in rows if row["method"] != "published"]


def best_for_new_classes(maps: list[Any], X: Array, y: Array) -> Any:
    """Fit the map with the best Recall@1 on two fifths of the classes, held out."""
    classes = np.unique(y)
    held = np.isin(y, classes[: 2 * len(classes) // 5])

    def recall(each: Any) -> float:
        Z = clone(each).fit(X[~held], y[~held]).transform(X[held])
        return evaluation.recall_at_k(Z, y[held])

    usable = [each for each in maps if rivals.fits(each, len(y[~held]))]
    return clone(max(usable, key=recall)).fit(X, y)


def retrieval_table(folder: Path, trials: int | None) -> Rows:
    """Run the ten halvings of the classes of six sets."""
    nca = [Rescale(30), NeighborhoodComponentsAnalysis(max_iter=30)]
    algorithm = (
        [Normalizer(), rivals.Linear(partial(printed.label_map, setting))]
        for setting in printed.SHORT_LIST
    )
    maps = {
        "PCA": rivals.after_pca([10, 20, 50, 100]).maps,
        "shrinkage LDA": rivals.shrinkage_lda().maps,
        "NCA": rivals.after_pca([20, 50], nca).maps,
        "Algorithm 1": rivals.after_pca([20, 50], *algorithm, whiten=(False,)).maps,
    }
    fitters: unseen.Fitters = {
        name: partial(best_for_new_classes, m) for name, m in maps.items()
    }
    return unseen.retrieval_table(folder, trials, fitters)
