"""Time every estimator beside its fastest baseline, on four shapes of data."""

from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA, MiniBatchDictionaryLearning
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize
from tqdm import tqdm

import rdml
from baselines.fast_lda import fixed_lda, tuned_lda
from baselines.pairs import kissme_map
from baselines.steps import with_neighbour
from data.generated import NOISE, damaged, lit_surfaces
from data.splits import Split
from harness import Rows
from rdml import datasets
from rdml._typing import Array
from timing import clock
from timing.models import fitting

# Classes, training images a class, and an image's side, at 1, 3 and 10 times the size.
SHAPES = {
    "small": [(10, 10, 8), (10, 30, 8), (10, 100, 8)],
    "tall": [(10, 600, 16), (10, 1800, 16), (10, 6000, 16)],
    "wide": [(20, 10, 64), (20, 10, 111), (20, 10, 202)],
    "many classes": [(500, 3, 16), (1500, 3, 16), (5000, 3, 16)],
}
N_QUERIES = 1000


class Entry(NamedTuple):
    """How to fit a method, to apply the fit to the queries, and to score that."""

    fit: Callable[[], Any]
    apply: Callable[[Any], Array]
    score: Callable[[Any, Array], float]


def metric(model: Any, data: Split) -> Entry:
    """Score a transformer by the accuracy of 1-NN after it."""
    X, y, queries, truth = data

    def fit() -> Any:
        fitted = clone(model).fit(X, y)
        return fitted.best_estimator_[0] if isinstance(fitted, GridSearchCV) else fitted

    return Entry(
        fit,
        lambda fitted: fitted.transform(queries),
        lambda fitted, Z: (
            100 * with_neighbour().fit(fitted.transform(X), y).score(Z, truth)
        ),
    )


def classifier(model: Any, data: Split) -> Entry:
    """Score a classifier by its accuracy."""
    return Entry(
        fitting(model, data.X_train, data.y_train),
        lambda fitted: fitted.predict(data.X_test),
        lambda _, predicted: 100 * np.mean(predicted == data.y_test),
    )


def rebuilder(model: Any, data: Split, clean: Array) -> Entry:
    """Score an unsupervised model by the variance of the clean queries it rebuilds."""

    def score(fitted: Any, Z: Array) -> float:
        rebuilt = fitted.inverse_transform(Z) if Z.shape != clean.shape else Z
        return 100 * (1 - np.mean((rebuilt - clean) ** 2) / clean.var(axis=0).mean())

    return Entry(
        fitting(model, data.X_train), lambda m: m.transform(data.X_test), score
    )


def verifiers(data: Split) -> dict[str, Entry]:
    """Learn from as many pairs as images, and score pairs of new surfaces."""
    X, y = data.X_train, data.y_train
    pairs, labels = datasets.draw_pairs(y, len(y) // 2, random_state=0)
    new, surface = datasets.make_lit_surfaces(
        100, 10, size=isqrt(X.shape[1]), noise=NOISE, random_state=1
    )
    drawn, same = datasets.draw_pairs(surface, N_QUERIES // 2, random_state=0)
    tests = new[drawn]

    def kissme() -> tuple[Array, Array]:
        pca = PCA(min(50, len(y) // 5), random_state=0).fit(X)
        L = kissme_map(pca.transform(X), pairs, labels)
        return pca.components_.T @ L

    def score(_: Any, distances: Array) -> float:
        return 100 * roc_auc_score(same, -distances)

    return {
        "RDMLPairs": Entry(
            lambda: rdml.RDMLPairs(preprocessor=X).fit(pairs, labels),
            lambda fitted: fitted.pair_distance(tests),
            score,
        ),
        "KISSME": Entry(
            kissme,
            lambda L: np.linalg.norm((tests[:, 0] - tests[:, 1]) @ L, axis=1),
            score,
        ),
    }


def contests(data: Split) -> list[dict[str, Entry]]:
    """Return each estimator, and then its baseline."""
    dirty, clean = damaged(data), data.X_test
    unit = Split(normalize(data.X_train), data.y_train, normalize(clean), data.y_test)
    atoms = MiniBatchDictionaryLearning(
        32, alpha=0.03, max_iter=5, fit_algorithm="cd", random_state=0
    )
    return [
        {
            "RDML, fixed": metric(rdml.RDML(shrinkage=1, strength=1), data),
            "LDA, fixed": metric(fixed_lda(data, 0.5), data),
        },
        {
            "RDML": metric(rdml.RDML(), data),
            "LDA": metric(tuned_lda(data, N_QUERIES), data),
        },
        verifiers(data),
        {
            "LowRankDenoiser": rebuilder(rdml.LowRankDenoiser(), dirty, clean),
            "PCA": rebuilder(PCA(10, random_state=0), dirty, clean),
        },
        {
            "RDMLClassifier": classifier(rdml.RDMLClassifier(), dirty),
            "LDA, 1-NN": classifier(tuned_lda(dirty, N_QUERIES), dirty),
        },
        {
            "RobustDictionaryLearning": rebuilder(
                rdml.RobustDictionaryLearning(32), unit, unit.X_test
            ),
            "MiniBatchDictionaryLearning": rebuilder(atoms, unit, unit.X_test),
        },
        {
            "RDSTL": classifier(rdml.RDSTL(), data),
            "RidgeClassifierCV": classifier(
                make_pipeline(Normalizer(), RidgeClassifierCV([0.01, 0.1, 1, 10])), data
            ),
        },
    ]


def measure(entry: Entry, ours: bool) -> dict[str, float]:
    """Return a method's times, memory and score."""
    fit_seconds, fitted = clock.timed(entry.fit)
    apply_seconds, result = clock.timed(partial(entry.apply, fitted), patience=0.2)
    found = {
        "fit": fit_seconds,
        "apply": apply_seconds,
        "score": round(entry.score(fitted, result), 1),
    }
    if ours or fit_seconds < 3:  # tracing needs a fit of its own
        found["megabytes"] = clock.traced(entry.fit)[1]
    return found


def shape_table() -> Rows:
    """Run every contest at every size; at the middle size, only time our fit."""
    rows: Rows = []
    for shape, sizes in SHAPES.items():
        for times, size in zip((1, 3, 10), sizes, strict=True):
            data = lit_surfaces(*size, N_QUERIES)
            n, d = data.X_train.shape
            place = {"shape": shape, "times": times, "n": n, "d": d, "classes": size[0]}
            for contest in tqdm(contests(data), f"{shape}, {times}×", delay=2):
                ours = next(iter(contest))
                if times == 3:
                    found = {ours: {"fit": clock.timed(contest[ours].fit, 0.3)[0]}}
                else:
                    found = {
                        name: measure(each, name == ours)
                        for name, each in contest.items()
                    }
                rows += [
                    {**place, "estimator": ours, "method": name, **measures}
                    for name, measures in found.items()
                ]
    return rows
