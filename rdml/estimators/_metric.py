"""What every fitted linear metric can do, under metric-learn's method names."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from rdml._blocks import by_blocks
from rdml._typing import Array
from rdml._validation import FLOATS, check_square, float_type, unmasked
from rdml.estimators._base import Estimator
from rdml.estimators._storage import Stored
from rdml.linear import LinearMap
from rdml.neighbours import unit_rows


class LearnedDistance(Stored):
    """The Euclidean distance after a linear map, between points or directions."""

    def __init__(self, linear: LinearMap, cosine: bool) -> None:
        self.linear, self.cosine = linear, cosine

    def __call__(self, u: ArrayLike, v: ArrayLike, squared: bool = False) -> float:
        """Return the distance between two vectors of shape (d,)."""
        if not np.shape(u) == np.shape(v) == (shape := self.linear.mean.shape):
            raise ValueError(
                f"u and v must have shape {shape}; got {np.shape(u)} and {np.shape(v)}."
            )
        distance = float(self.between(np.array([u], float), np.array([v], float))[0])
        return distance**2 if squared else distance

    def embed(self, rows: Array) -> Array:
        """Map (n, d) rows to where the distance is Euclidean."""
        Z = self.linear.times(
            np.subtract(rows, self.linear.mean, dtype=float_type(rows))
        )
        return unit_rows(Z) if self.cosine else Z

    def between(self, a: Array, b: Array) -> Array:
        """Return the distance from each of the (n, d) rows to its partner."""
        a, b = a.astype(float, copy=False), b.astype(float, copy=False)
        gaps = (
            self.embed(a) - self.embed(b) if self.cosine else self.linear.times(a - b)
        )
        return np.linalg.norm(gaps, axis=1)


class MetricLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Base of the estimators that learn a linear map."""

    _distance: LearnedDistance

    def __getattr__(self, name: str) -> Any:
        # Not a property, which a notebook would evaluate just to display the model.
        if name != "components_" or "_distance" not in vars(self):
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute {name!r}"
            )
        check_square("components_", len(self.mean_))
        return self._distance.linear.times(np.eye(len(self.mean_))).T

    def transform(self, X: ArrayLike) -> Array:
        """Map samples to the space where the learned distance is Euclidean.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            float32 for float32 input, and otherwise float64.
        """
        check_is_fitted(self, "mean_")
        return self._apply(self._new_rows(X))

    def pair_distance(self, pairs: ArrayLike) -> Array:
        """Return the learned distance, not squared, within each pair.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2, n_features)

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        check_is_fitted(self, "mean_")
        shape, d = np.shape(pairs), self.n_features_in_
        if shape[1:] != (2, d):
            raise ValueError(f"pairs must have shape (n_pairs, 2, {d}); got {shape}.")
        ends = check_array(
            unmasked(pairs, ndim=3), dtype=FLOATS, allow_nd=True, input_name="pairs"
        )
        self._check_extent(ends[:, 0])
        return by_blocks(self._distance.between, ends[:, 0], ends[:, 1])

    def pair_score(self, pairs: ArrayLike) -> Array:
        """Return each pair's similarity, which is minus its distance.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2, n_features)

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        return -self.pair_distance(pairs)

    def get_metric(self) -> Callable[..., float]:
        """Return the learned distance as a function, which later fits do not change.

        Returns
        -------
        callable
            ``metric(u, v, squared=False)``, for two vectors of shape (n_features,).
        """
        check_is_fitted(self, "mean_")
        return deepcopy(self._distance)

    def get_mahalanobis_matrix(self) -> Array:
        """Return the M for which the squared distance is (u − v)ᵀM(u − v).

        A cosine distance is the angle in this metric instead. M is refused above 8 GB.

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        check_is_fitted(self, "mean_")
        check_square("The Mahalanobis matrix", self.n_features_in_)
        L = self.components_
        return L.T @ L

    def _keep(self, linear: LinearMap, cosine: bool = False) -> None:
        self._distance, self.mean_ = LearnedDistance(linear, cosine), linear.mean
        self.__dict__.pop("components_", None)
        if linear.g is None:
            self.components_ = linear.axes

    def _apply(self, rows: Array) -> Array:
        """Transform rows that are already checked."""
        return by_blocks(self._distance.embed, rows)

    @property
    def _n_features_out(self) -> int:
        return self._distance.linear.n_outputs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
