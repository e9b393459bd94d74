"""Choose a baseline's hyperparameters, on its training data alone."""

from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.decomposition import PCA
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedKFold,
    StratifiedShuffleSplit,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from baselines.steps import with_neighbour
from rdml import evaluation
from rdml._typing import Array

# One held-out fifth can mislead the choice, so quick methods get five folds.
FIVE_FOLDS = StratifiedKFold(5)
HOLD_OUT = StratifiedShuffleSplit(1, test_size=0.2, random_state=0)


def tuning_folds(y: Array) -> Any:
    """Return five folds, or one if that holds out 200 samples."""
    return HOLD_OUT if len(y) >= 1000 else FIVE_FOLDS


def grid_search(
    grid: dict[str, list], *steps: tuple[str, BaseEstimator]
) -> GridSearchCV:
    """Search a grid, and three scalings of the features, by five-fold 1-NN accuracy."""
    return GridSearchCV(
        with_neighbour(("scale", "passthrough"), *steps),
        {"scale": ["passthrough", StandardScaler(), MinMaxScaler()], **grid},
        cv=StratifiedKFold(5, shuffle=True, random_state=0),
        error_score="raise",
    )


def has_enough_samples(steps: BaseEstimator, n: int) -> bool:
    """Tell whether n samples are enough for a map's PCA, if it has one."""
    return steps.get_params().get("pca__n_components", 0) < n


class BestMap(ClassifierMixin, BaseEstimator):
    """1-NN after the map, and in the distance, that do best on held-out samples."""

    def __init__(
        self,
        maps: list[Any],
        distances: tuple[str, ...] = ("euclidean", "cosine"),
        cv: Any = FIVE_FOLDS,
    ) -> None:
        self.maps, self.distances, self.cv = maps, distances, cv

    def fit(self, X: Array, y: Array) -> Self:
        """Choose, and then learn from all the (n, d) samples."""
        splits = list(self.cv.split(X, y))
        fewest = min(len(train) for train, _ in splits)
        maps = [each for each in self.maps if has_enough_samples(each, fewest)]
        neighbours = [
            KNeighborsClassifier(1, algorithm="brute", metric=metric)
            for metric in self.distances
        ]
        scores = np.zeros((len(maps), len(neighbours)))
        for (i, each), (train, held) in product(enumerate(maps), splits):
            Z = clone(each).fit(X[train], y[train]).transform(X)
            scores[i] += [
                nn.fit(Z[train], y[train]).score(Z[held], y[held]) for nn in neighbours
            ]
        i, j = divmod(int(scores.argmax()), len(neighbours))
        self.model_ = make_pipeline(clone(maps[i]), neighbours[j]).fit(X, y)
        return self

    def predict(self, X: Array) -> Array:
        """Return the nearest training sample's class."""
        return self.model_.predict(X)


def after_pca(
    sizes: list[int],
    *tails: list[Any],
    whiten: tuple[bool, ...] = (False, True),
    cv: Any = FIVE_FOLDS,
) -> BestMap:
    """Choose a PCA, and one of the lists of steps that may follow it."""
    return BestMap(
        [
            make_pipeline(PCA(size, whiten=white, random_state=0), *tail)
            for size, white, tail in product(sizes, whiten, tails or [[]])
        ],
        cv=cv,
    )


def by_whitening(sizes: list[int], if_white: list[Any], if_not: list[Any]) -> BestMap:
    """Choose a PCA and whether to whiten it, before slow steps that suit each case."""
    white = after_pca(sizes, if_white, whiten=(True,))
    plain = after_pca(sizes, if_not, whiten=(False,))
    return BestMap(white.maps + plain.maps, cv=HOLD_OUT)


def best_for_new_classes(maps: list[Any], X: Array, y: Array) -> Any:
    """Fit the map with the best Recall@1 on two fifths of the classes, held out."""
    classes = np.unique(y)
    held = np.isin(y, classes[: 2 * len(classes) // 5])

    def recall(each: Any) -> float:
        Z = clone(each).fit(X[~held], y[~held]).transform(X[held])
        return evaluation.recall_at_k(Z, y[held])

    usable = [each for each in maps if has_enough_samples(each, len(y[~held]))]
    return clone(max(usable, key=recall)).fit(X, y)
