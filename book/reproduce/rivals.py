"""Peers for the large image sets, tuned on a held-out fifth of the training images."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC, LinearSVC

import pair_peers
import printed
from outside import metric_learn
from peers import Rescale
from rdml import datasets
from rdml._typing import Array

HOLD_OUT = StratifiedShuffleSplit(1, test_size=0.2, random_state=0)


class Linear(TransformerMixin, BaseEstimator):
    """The map that a function learns: learn(X, y) returns (k, d) components."""

    def __init__(self, learn: Callable[[Array, Array], Array]) -> None:
        self.learn = learn

    def fit(self, X: Array, y: Array) -> Self:
        """Learn from (n, d) samples."""
        self.components_ = self.learn(X, y)
        return self

    def transform(self, X: Array) -> Array:
        """Map (n, d) samples."""
        return X @ self.components_.T


def fits(steps: BaseEstimator, n: int) -> bool:
    """Tell whether n samples are enough for a map's PCA, if it has one."""
    return steps.get_params().get("pca__n_components", 0) < n


class BestMap(ClassifierMixin, BaseEstimator):
    """1-NN after the map, and in the distance, that do best on held-out samples."""

    def __init__(
        self, maps: list[Any], distances: tuple[str, ...] = ("euclidean", "cosine")
    ) -> None:
        self.maps, self.distances = maps, distances

    def fit(self, X: Array, y: Array) -> Self:
        """Choose, and then learn from all the (n, d) samples."""
        (train, held), trials = next(HOLD_OUT.split(X, y)), []
        for each in (each for each in self.maps if fits(each, len(train))):
            Z = clone(each).fit(X[train], y[train]).transform(X)
            for metric in self.distances:
                neighbour = KNeighborsClassifier(1, algorithm="brute", metric=metric)
                score = neighbour.fit(Z[train], y[train]).score(Z[held], y[held])
                trials.append((score, each, neighbour))
        _, best, neighbour = max(trials, key=lambda trial: trial[0])
        self.model_ = make_pipeline(clone(best), neighbour).fit(X, y)
        return self

    def predict(self, X: Array) -> Array:
        """Return the nearest training sample's class."""
        return self.model_.predict(X)


def shrinkage_lda() -> BestMap:
    """Return LDA that chooses its shrinkage."""
    lda = partial(LinearDiscriminantAnalysis, solver="eigen")
    centre = StandardScaler(with_std=False)  # which this solver omits, and cosines need
    shrinkages = 0.01, 0.1, 0.3, 0.6, 0.9, 0.97
    return BestMap([make_pipeline(centre, lda(shrinkage=s)) for s in shrinkages])


def after_pca(
    sizes: list[int], *tails: list[Any], whiten: tuple[bool, ...] = (False, True)
) -> BestMap:
    """Choose a PCA, and one of the lists of steps that may follow it."""
    return BestMap(
        [
            make_pipeline(PCA(size, whiten=white, random_state=0), *tail)
            for size, white, tail in product(sizes, whiten, tails or [[]])
        ]
    )


def by_whitening(if_white: list[Any], if_not: list[Any]) -> BestMap:
    """Choose whether to whiten 100 components, with the steps that suit each."""
    choices = (PCA(100, whiten=white, random_state=0) for white in (True, False))
    tails = zip(choices, (if_white, if_not), strict=True)
    return BestMap([make_pipeline(pca, *tail) for pca, tail in tails])


def kissme(X: Array, y: Array) -> Array:
    """Return KISSME's map, from 20,000 pairs of each kind."""
    return pair_peers.kissme_map(X, *datasets.draw_pairs(y, 20_000, random_state=0))


def tuned_setting(X: Array, y: Array) -> printed.Setting:
    """Tune Algorithm 1 on (n, d) rows of length 1, in their 150 leading directions."""
    (train, held), Z = next(HOLD_OUT.split(X, y)), X @ leading_axes(X, 150).T

    def score(L: Array) -> float:
        neighbour = KNeighborsClassifier(1).fit(Z[train] @ L, y[train])
        return neighbour.score(Z[held] @ L, y[held])

    return printed.tune(printed.from_labels(Z[train], y[train]), score)


def algorithm_1(X: Array, y: Array) -> Array:
    """Return tuned Algorithm 1's map; 400 directions keep its iterations affordable."""
    axes = leading_axes(X, 400)
    return printed.label_map(tuned_setting(X, y), X @ axes.T, y) @ axes


def leading_axes(X: Array, k: int) -> Array:
    """Return at most k right singular vectors of (n, d) rows, as rows."""
    return np.linalg.svd(X, full_matrices=False).Vh[:k]


def svm(kernel: bool) -> GridSearchCV:
    """Return an SVM on 300 leading directions, with its scaling and settings tuned."""
    model = (
        SVC() if kernel else LinearSVC(dual=True, fit_intercept=False, random_state=0)
    )
    steps = [
        ("scale", None),
        ("span", TruncatedSVD(300, random_state=0)),
        ("size", Rescale()),
        ("svm", model),
    ]
    grid = (
        {"svm__C": [100, 1e4], "svm__gamma": [0.03, 0.3, 1]}
        if kernel
        else {"svm__C": [3, 30, 300]}
    )
    scalers = ["passthrough", Normalizer(), StandardScaler()]
    return GridSearchCV(Pipeline(steps), {"scale": scalers, **grid}, cv=HOLD_OUT)


def metric_learn_peers() -> dict[str, BestMap]:
    """Return LFDA, ITML and LMNN, each after a PCA."""

    def steps(name: str, variance: float, **settings: Any) -> list[Any]:
        return [Rescale(variance), Linear(partial(metric_learn, name, settings))]

    lfda = (
        steps("LFDA", 1, k=5, embedding_type=kind) for kind in ("weighted", "plain")
    )
    itml = steps("ITML_Supervised", 10, n_constraints=3000, max_iter=30, random_state=0)
    lmnn = partial(steps, "LMNN", init="identity", max_iter=60, min_iter=10)
    return {
        "LFDA": after_pca([30, 60, 120, 240], *lfda, whiten=(False,)),
        "ITML": after_pca([100], itml),
        "LMNN": by_whitening(lmnn(1, learn_rate=0.01), lmnn(10, learn_rate=0.001)),
    }


def rivals() -> dict[str, BaseEstimator]:
    """Return each peer by name, apart from LDA and metric-learn's."""
    nca = NeighborhoodComponentsAnalysis(max_iter=30)
    return {
        "PCA": after_pca([20, 50, 100, 200]),
        "KISSME": after_pca([20, 50, 100, 200], [Linear(kissme)], whiten=(False,)),
        "RBF SVM": svm(kernel=True),
        "linear SVM": svm(kernel=False),
        "NCA": by_whitening([Rescale(0.3), nca], [Rescale(30), nca]),
        "Algorithm 1": make_pipeline(
            Normalizer(), Linear(algorithm_1), KNeighborsClassifier(1)
        ),
    }
