"""What every fitted linear metric can do, under metric-learn's method names."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from rdml._typing import Array
from rdml._validation import check_flat

FLOATS = (np.float64, np.float32)


class MahalanobisTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Base of the estimators whose `fit` sets `components_` and `mean_`."""

    components_: Array
    mean_: Array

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
        check_is_fitted(self, "components_")
        check_flat(X)
        rows = validate_data(self, X, dtype=FLOATS, reset=False)
        centred = rows - self.mean_.astype(rows.dtype, copy=False)
        return centred @ self.components_.T.astype(rows.dtype, copy=False)

    def pair_distance(self, pairs: ArrayLike) -> Array:
        """Return the learned distance, not squared, within each pair.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2, n_features)

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        check_is_fitted(self, "components_")
        shape, d = np.shape(pairs), self.n_features_in_
        if shape[1:] != (2, d):
            raise ValueError(f"pairs must have shape (n_pairs, 2, {d}); got {shape}.")
        ends = check_array(pairs, dtype=FLOATS, allow_nd=True, input_name="pairs")
        return np.linalg.norm((ends[:, 0] - ends[:, 1]) @ self.components_.T, axis=1)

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
        check_is_fitted(self, "components_")
        return partial(_distance, self.components_.copy())

    def get_mahalanobis_matrix(self) -> Array:
        """Return the M for which the squared distance is (u − v)ᵀM(u − v).

        Returns
        -------
        ndarray of shape (n_features, n_features)
        """
        check_is_fitted(self, "components_")
        return self.components_.T @ self.components_

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _distance(L: Array, u: ArrayLike, v: ArrayLike, squared: bool = False) -> float:
    if not np.shape(u) == np.shape(v) == L.shape[1:]:
        raise ValueError(
            f"u and v must have shape {L.shape[1:]}; "
            f"got {np.shape(u)} and {np.shape(v)}."
        )
    difference = np.asarray(u, dtype=float) - np.asarray(v, dtype=float)
    distance = float(np.linalg.norm(L @ difference))
    return distance**2 if squared else distance
