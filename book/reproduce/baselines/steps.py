"""Pipeline steps that the baselines share: scaling, a learned map, a filter, 1-NN."""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.ndimage import median_filter
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from rdml._typing import Array


class Rescale(TransformerMixin, BaseEstimator):
    """Give the data this total variance, which is NCA's softmax temperature."""

    def __init__(self, variance: float = 1.0) -> None:
        self.variance = variance

    def fit(self, X: Array, y: Array | None = None) -> Rescale:
        """Find the factor for (n, d) samples."""
        self.factor_ = np.sqrt(self.variance / X.var(axis=0).sum())
        return self

    def transform(self, X: Array) -> Array:
        """Multiply (n, d) samples by the factor."""
        return X * self.factor_


class NCA(NeighborhoodComponentsAnalysis):
    """scikit-learn's NCA, which in version 1.10 refuses labels that are text."""

    def fit(self, X: Array, y: Array) -> Self:
        """Learn from (n, d) samples, with their classes numbered."""
        return super().fit(X, np.unique(y, return_inverse=True)[1])


class LinearMap(TransformerMixin, BaseEstimator):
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


def with_neighbour(*steps: tuple[str, BaseEstimator | str]) -> Pipeline:
    """Follow some pipeline steps with plain Euclidean 1-NN."""
    return Pipeline([*steps, ("nn", KNeighborsClassifier(1, algorithm="brute"))])


def median_filtered(model: BaseEstimator) -> Pipeline:
    """Put a 3×3 median filter for 32×32 images before a model."""
    return make_pipeline(FunctionTransformer(_median_filter), model)


def _median_filter(X: Array) -> Array:
    return median_filter(X.reshape(-1, 32, 32), (1, 3, 3)).reshape(X.shape)
