"""Baselines that learn from pairs: KISSME, XQDA and Algorithm 1.

KISSME and XQDA are written from their definitions. All are tuned on training data.
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import product

import numpy as np
from scipy.linalg import eigh
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from baselines import algorithm_1
from rdml import evaluation, proximal
from rdml._typing import Array
from rdml.selection.thresholds import steady_threshold

# Given training pairs and their labels, a learner returns every sample mapped.
Learner = Callable[[Array, Array], Array]


def kissme_map(Z: Array, pairs: Array, y: Array) -> Array:
    """Return the root of the PSD part of Σ₊⁻¹ − Σ₋⁻¹ (Köstinger et al., 2012)."""
    differences = Z[pairs[:, 0]] - Z[pairs[:, 1]]
    near, far = (D.T @ D / len(D) for D in (differences[y > 0], differences[y < 0]))
    return proximal.psd_root(np.linalg.inv(near) - np.linalg.inv(far))


def kissme(Z: Array, pairs: Array, y: Array) -> Array:
    """Map (n, k) rows by KISSME."""
    return Z @ kissme_map(Z, pairs, y)


def kissme_learners(X: Array, pairs: Array) -> Iterable[Learner]:
    """Yield KISSME after each size of PCA, with and without scaling to length 1."""
    sizes = [k for k in (5, 10, 20, 35, 50, 100, 150, 200, 300) if k < len(pairs) / 4]
    Z = PCA(sizes[-1], random_state=0).fit(X[np.unique(pairs)]).transform(X)
    for scores in (Z[:, :k].astype(float) for k in sizes):
        yield from (partial(kissme, each) for each in (scores, normalize(scores)))


def quick_kissme(pairs: Array, y: Array) -> Array:
    """Return KISSME's map for (m, 2, d) pairs, after a PCA chosen on three folds."""
    rows = pairs.reshape(2 * len(y), -1)
    pca = PCA(min(200, rows.shape[1]), random_state=0)
    Z, ends = pca.fit_transform(rows), np.arange(len(rows)).reshape(-1, 2)
    gaps, folds = Z[::2] - Z[1::2], np.arange(len(y)) % 3 == np.c_[:3]

    def area(k: int, held: Array) -> float:
        L = kissme_map(Z[:, :k], ends[~held], y[~held])
        return roc_auc_score(y[held], -np.linalg.norm(gaps[held, :k] @ L, axis=1))

    k = max((25, 50, 100, 200), key=lambda k: sum(area(k, held) for held in folds))
    return pca.components_[:k].T @ kissme_map(Z[:, :k], ends, y)


def plain_learners(X: Array, pairs: Array) -> Iterable[Learner]:
    """Yield Euclidean distance, and the cosine about the training mean."""
    yield lambda *_: X
    directions = normalize(X - X[np.unique(pairs)].mean(axis=0))
    yield lambda *_: directions


def fold_accuracy(
    learners: Callable[[Array, Array], Iterable[Learner]],
    X: Array,
    pairs: Array,
    y: Array,
    folds: Array,
    test: int,
    enough: float = np.inf,
) -> float:
    """Choose a learner and its threshold on the other folds, and score this one.

    They are held out in turn, until `enough` pairs have been.
    """

    def distances(learn: Learner, train: Array, held: Array) -> Array:
        Z = learn(pairs[train], y[train])
        return np.linalg.norm(Z[pairs[held, 0]] - Z[pairs[held, 1]], axis=1)

    train, trials = folds != test, []
    inner, sizes = np.unique(folds[train], return_counts=True)
    inner = inner[sizes.cumsum() - sizes < enough]
    scored = np.isin(folds, inner)
    for learn in learners(X, pairs[train]):
        held_out = np.empty(len(y))
        for held in folds == inner[:, None]:
            held_out[held] = distances(learn, train & ~held, held)
        trials.append((roc_auc_score(y[scored], -held_out[scored]), learn, held_out))
    _, learn, held_out = max(trials, key=lambda trial: trial[0])
    threshold = steady_threshold(held_out[scored], y[scored] > 0, 0.5)
    return np.mean((distances(learn, train, ~train) <= threshold) == (y[~train] > 0))


def xqda(A: Array, B: Array, ridge: float) -> Array:
    """Return XQDA's (d, k) map, where row i of A and of B is one person.

    It keeps the axes along which different people's differences vary w > 1 times as
    much as one person's, with the weight 1 − 1/w (Liao et al., 2015).
    """
    n, D = len(A), A - B
    sums = np.outer(A.sum(axis=0), B.sum(axis=0))
    different = (n * (A.T @ A + B.T @ B) - sums - sums.T - D.T @ D) / (n * (n - 1))
    w, W = eigh(different, D.T @ D / n + ridge * np.eye(A.shape[1]))
    return W[:, w > 1] * np.sqrt(1 - 1 / w[w > 1])


def tuned_xqda(A: Array, B: Array, cosine: bool) -> Callable[[Array], Array]:
    """Choose the ridge by four folds of people, and return the fitted map of rows."""
    mean, people = np.vstack([A, B]).mean(axis=0), np.arange(len(A))
    span = np.linalg.qr((np.vstack([A, B]) - mean).T).Q
    A, B = (((rows - mean) @ span).astype(float) for rows in (A, B))

    def held_out_rate(ridge: float, held: Array) -> float:
        L = xqda(A[~held], B[~held], ridge)
        data = A[held] @ L, people[held], B[held] @ L, people[held]
        metric = "cosine" if cosine else "euclidean"
        return evaluation.mean_average_precision(*data, metric=metric)

    def rate(ridge: float) -> float:
        return sum(held_out_rate(ridge, people % 4 == fold) for fold in range(4))

    L = span @ xqda(A, B, max((1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2), key=rate))
    return lambda X: normalize((X - mean) @ L) if cosine else (X - mean) @ L


PAIR_BASELINES = {"no learning": plain_learners, "KISSME": kissme_learners}


def algorithm_1_learners(X: Array, pairs: Array) -> Iterable[Learner]:
    """Yield Algorithm 1's short list after two sizes of PCA, on scores of length 1."""

    def mapped(
        params: algorithm_1.Hyperparameters, Z: Array, pairs: Array, y: Array
    ) -> Array:
        return Z @ algorithm_1.pair_map(params, Z, pairs, y).T

    sizes = (20, 60) if len(pairs) < 1000 else (50, 150)
    pca = PCA(sizes[-1], random_state=0).fit(X[np.unique(pairs)])
    Z = pca.transform(X).astype(float)
    for k, params in product(sizes, algorithm_1.SHORT_LIST):
        yield partial(mapped, params, normalize(Z[:, :k]))
