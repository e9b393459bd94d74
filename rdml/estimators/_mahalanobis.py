"""What every fitted linear metric can do, under metric-learn's method names."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from rdml._typing import Array
from rdml._validation import FLOATS, check_square, new_rows
from rdml.estimators._blocks import by_blocks
from rdml.estimators._solving import WideMap


class MahalanobisTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Base of the estimators that learn a linear map."""

    mean_: Array
    _wide: WideMap | None = None

    def __getattr__(self, name: str) -> Any:
        # Not a property, which a notebook would evaluate just to display the model.
        if name != "components_" or self._wide is None:
            raise AttributeError(
                f"{type(self).__name__!r} object has no attribute {name!r}"
            )
        check_square("components_", len(self.mean_))
        return self._wide(np.eye(len(self.mean_))).T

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
        rows = new_rows(self, X, FLOATS)
        return self._embed(rows)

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
        ends = check_array(pairs, dtype=FLOATS, allow_nd=True, input_name="pairs")
        between = partial(_between, self._linear(), centre=self._centre())
        return by_blocks(between, ends[:, 0], ends[:, 1])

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

    def score_pairs(self, pairs: ArrayLike) -> Array:
        """Return :meth:`pair_distance`, under metric-learn's older name for it."""
        return self.pair_distance(pairs)

    def get_metric(self) -> Callable[..., float]:
        """Return the learned distance as a function, which later fits do not change.

        Returns
        -------
        callable
            ``metric(u, v, squared=False)``, for two vectors of shape (n_features,).
        """
        check_is_fitted(self, "mean_")
        return partial(_distance, deepcopy(self._linear()), centre=self._centre())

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

    def _keep(self, mean: Array, L: Array | WideMap) -> None:
        self.mean_, self._wide = mean, L if isinstance(L, WideMap) else None
        self.__dict__.pop("components_", None)
        if not isinstance(L, WideMap):
            self.components_ = L

    def _linear(self) -> Array | WideMap:
        return self.components_ if self._wide is None else self._wide

    def _centre(self) -> Array | None:
        """Return the point about which angles are measured, if the distance is one."""
        return None

    def _embed(self, rows: Array) -> Array:
        L, mean = self._linear(), self.mean_.astype(rows.dtype, copy=False)
        if not isinstance(L, WideMap):
            L = L.astype(rows.dtype, copy=False)
        Z = by_blocks(lambda block: _map(L, block - mean), rows)
        return Z if self._centre() is None else normalize(Z, copy=False)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_ if self._wide is None else self.mean_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _distance(
    L: Array | WideMap,
    u: ArrayLike,
    v: ArrayLike,
    squared: bool = False,
    centre: Array | None = None,
) -> float:
    """Return ‖Lu − Lv‖, or the same between directions from a centre."""
    shape = L.gains.shape if isinstance(L, WideMap) else L.shape[1:]
    if not np.shape(u) == np.shape(v) == shape:
        raise ValueError(
            f"u and v must have shape {shape}; got {np.shape(u)} and {np.shape(v)}."
        )
    distance = float(_between(L, np.array([u], float), np.array([v], float), centre)[0])
    return distance**2 if squared else distance


def _between(L: Array | WideMap, a: Array, b: Array, centre: Array | None) -> Array:
    if centre is None:
        return np.linalg.norm(_map(L, np.subtract(a, b, dtype=float)), axis=1)
    a, b = (normalize(_map(L, rows - centre)) for rows in (a, b))
    return np.linalg.norm(a - b, axis=1)


def _map(L: Array | WideMap, rows: Array) -> Array:
    if isinstance(L, WideMap):
        return L(rows).astype(rows.dtype, copy=False)
    return rows @ L.T.astype(rows.dtype, copy=False)
