"""The RDMLPairs estimator: a metric and a threshold learned from labelled pairs."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import ClassifierMixin
from sklearn.metrics import roc_auc_score
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted

from rdml import _validation
from rdml._blocks import by_blocks
from rdml._typing import Array, Seed
from rdml._validation import FLOATS, unmasked
from rdml.estimators._metric import MetricLearner
from rdml.selection import splits, thresholds
from rdml.selection.pairs import DISTANCES, UNTUNED, random_dissimilar, tune
from rdml.selection.samples import fingerprint

ENOUGH_PAIRS = 500  # held out, of each kind; bounds the time, as each fold costs a fit


class _NoFitTransform:
    """Hides the inherited method: `fit` takes pairs, but `transform` single samples."""

    @property
    def fit_transform(self) -> Any:
        raise AttributeError("fit_transform")


class RDMLPairs(_NoFitTransform, ClassifierMixin, MetricLearner):
    """Robust discriminative metric learning from similar and dissimilar pairs.

    The metric is that of :class:`RDML` with each similar pair as a class of two.
    The dissimilar pairs help to choose the hyperparameters and the threshold. If there
    are none, random pairs of unlinked samples stand in for them. The methods
    are those of metric-learn's pair learners.

    Parameters
    ----------
    n_components : int, optional
        The number of output columns, most useful first. By default nothing with a
        positive weight is dropped, so below strength 1 there is one for each feature.
    shrinkage, strength : float or "auto", default="auto"
        As in :class:`RDML`.
    distance : {"auto", "euclidean", "cosine"}, default="auto"
        "cosine" scales the mapped samples to length 1, so that the distance is
        √(2 − 2 cos θ). Only "euclidean" is a Mahalanobis distance.
    preprocessor : array-like of shape (n_samples, n_features) or callable, optional
        Lets pairs be given as (n_pairs, 2) indices of its rows. A callable gets an
        array of the distinct indices, of any type, and returns their rows.
    cv : "auto", int, splitter or iterable of splits, default="auto"
        The splits that choose the hyperparameters and the threshold. "auto" and a
        number make folds that keep together all samples that similar pairs link. With
        fewer than four sizeable groups they hold out single samples, and warn. "auto"
        uses as many of five folds as hold out 500 pairs of each kind, or all to meet a
        `min_rate`. Your own splits are of the pairs, and must keep people apart, as in
        ``list(GroupKFold().split(pairs, groups=groups))``.
    scale_features : bool or "auto", default="auto"
        Whether to measure each feature in units of its training range.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The linear map, which follows the subtraction of ``mean_``. If it is square
        and the pairs do not span the features, it is held in thin factors, and this
        matrix is built only when read.
    mean_ : ndarray of shape (n_features,)
    threshold_ : float
        A pair at this distance or less is predicted similar. It is set on held-out
        pairs, or on the training pairs if they are too few to split.
    shrinkage_, strength_ : float
    distance_ : str
    scale_features_ : bool
        The hyperparameters used, whether given or chosen.
    cv_results_ : dict of ndarrays, or None
        The four hyperparameters of each trial, the chosen one first, with its held-out
        ``"roc_auc"`` and the smoothed one, ``"score"``. On more than 1,500 features a
        trial trains on at most 1,500 similar pairs.
    classes_ : ndarray of shape (2,)
        The labels of dissimilar and similar pairs, as they were in `y`.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Set if the pairs index a data frame with string column names.

    Examples
    --------
    >>> from rdml import RDMLPairs, datasets
    >>> X, person = datasets.make_lit_surfaces(100, 6, random_state=0)
    >>> pairs, y = datasets.draw_pairs(person[:480], 400, random_state=0)
    >>> model = RDMLPairs(preprocessor=X).fit(pairs, y)
    >>> model.predict([[500, 501], [500, 599]])
    array([ 1, -1])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        shrinkage: float | str = "auto",
        strength: float | str = "auto",
        distance: str = "auto",
        preprocessor: Any = None,
        cv: Any = "auto",
        scale_features: bool | str = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.strength = strength
        self.distance = distance
        self.preprocessor = preprocessor
        self.cv = cv
        self.scale_features = scale_features
        self.random_state = random_state

    def fit(
        self,
        pairs: ArrayLike,
        y: ArrayLike | None = None,
        calibration_params: Mapping[str, Any] | None = None,
    ) -> Self:
        """Choose the hyperparameters, learn the metric, and set the threshold.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2, n_features), or (n_pairs, 2) indices
        y : array-like of shape (n_pairs,), optional
            1 or True for a similar pair; -1, 0 or False for a dissimilar one. By
            default all are similar. Without dissimilar pairs, the threshold is set as
            if there were as many of those, drawn at random.
        calibration_params : dict, optional
            The `strategy`, `min_rate` and `beta` of :meth:`calibrate_threshold`.

        Returns
        -------
        self
        """
        calibration = dict(calibration_params or {})
        self._check_settings()
        thresholds.check_strategy(**calibration)
        seed = _validation.integer_seed(self.random_state)
        rows, ends = self._points(pairs)
        labels = np.ones(len(ends), int) if y is None else column_or_1d(y)
        similar = _validation.similar_pairs(labels, len(ends), alone=True)
        # Equal rows become one, which links the pairs that share them.
        ranks = fingerprint(rows)[0]
        rows, ends = rows[np.unique(ranks, return_index=True)[1]], ranks[ends]
        share = 0.5 if similar.all() else similar.mean()
        if similar.all():
            ends, similar = random_dissimilar(ends, self.cv, seed)
            labels = np.array([0 if labels.dtype.kind in "bu" else -1, 1], labels.dtype)
        if np.all(ends[~similar, 0] == ends[~similar, 1]):
            raise ValueError(
                "No dissimilar pair's two members differ, so nothing shows what keeps "
                "samples apart."
            )

        folds = splits.of_pairs(ends, similar, self.cv, seed)
        if not folds and not isinstance(self.cv, str):
            raise ValueError(
                "No split of cv trains on a similar pair and holds out both kinds."
            )
        if isinstance(self.cv, str) and "max" not in calibration.get("strategy", ""):
            counts = (int(np.bincount(similar[held]).min()) for _, held in folds)
            folds = splits.first_few(folds, counts, ENOUGH_PAIRS)
        wanted = {name: getattr(self, name) for name in UNTUNED}
        tuned = tune(rows, ends, similar, folds, wanted, self.n_components)
        best, table, linear, distances, truth = tuned
        threshold = thresholds.steady_threshold(distances, truth, share, **calibration)

        named = np.ndim(pairs) == 2 and hasattr(self.preprocessor, "columns")
        self._note_input(self.preprocessor if named else rows, rows)
        self._keep(linear, cosine=best["distance"] == "cosine")
        self.shrinkage_, self.strength_ = best["shrinkage"], best["strength"]
        self.distance_, self.threshold_ = best["distance"], threshold
        self.scale_features_ = bool(best["scale_features"])
        self.classes_, self.cv_results_ = np.unique(labels), table
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Map samples to the space where the learned distance is Euclidean.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or (n_samples,) indices

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Rows have length 1 if the distance is the cosine.
        """
        if np.ndim(X) == 3 and np.shape(X)[1] == 2:
            raise ValueError(
                "transform takes single samples; for pairs, use pair_distance."
            )
        if self.preprocessor is not None and np.ndim(X) == 1:
            return self._embed_found(self._look_up(np.asarray(X)))
        return super().transform(X)

    def pair_distance(self, pairs: ArrayLike) -> Array:
        """Return the learned distance, not squared, within each pair.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2, n_features), or (n_pairs, 2) indices

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        if np.ndim(pairs) != 2:
            return super().pair_distance(pairs)
        rows, ends = self._points(pairs)
        Z = self._embed_found(rows.astype(float, copy=False))

        def gaps(some: Array) -> Array:
            return np.linalg.norm(Z[some[:, 0]] - Z[some[:, 1]], axis=1)

        return by_blocks(gaps, ends, width=8 * Z.shape[1])

    def decision_function(self, pairs: ArrayLike) -> Array:
        """Return minus each pair's distance, which is never positive.

        Unlike scikit-learn's classifiers, compare it with ``-threshold_``, and not 0.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2, n_features), or (n_pairs, 2) indices

        Returns
        -------
        ndarray of shape (n_pairs,)
        """
        return self.pair_score(pairs)

    def predict(self, pairs: ArrayLike) -> Array:
        """Tell whether each pair is similar.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2, n_features), or (n_pairs, 2) indices

        Returns
        -------
        ndarray of shape (n_pairs,)
            Labels of the kind that `fit` was given.
        """
        near = self.pair_distance(pairs) <= self.threshold_
        return self.classes_[near.astype(int)]

    def score(
        self, pairs: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the area under the ROC curve, which no threshold affects.

        Parameters
        ----------
        pairs : array-like of shape (n_pairs, 2, n_features), or (n_pairs, 2) indices
        y : array-like of shape (n_pairs,)
        sample_weight : array-like of shape (n_pairs,), optional

        Returns
        -------
        float
        """
        scores = self.pair_score(pairs)
        similar = _validation.similar_pairs(y, len(scores))
        return float(roc_auc_score(similar, scores, sample_weight=sample_weight))

    def set_threshold(self, threshold: float) -> Self:
        """Predict as similar the pairs at this distance or less.

        Parameters
        ----------
        threshold : float

        Returns
        -------
        self
        """
        check_is_fitted(self, "mean_")
        if not isinstance(threshold, Real) or np.isnan(threshold):
            raise ValueError(f"threshold must be a number; got {threshold!r}.")
        self.threshold_ = float(threshold)
        return self

    def calibrate_threshold(
        self,
        pairs_valid: ArrayLike,
        y_valid: ArrayLike,
        strategy: str = "accuracy",
        min_rate: float | None = None,
        beta: float = 1.0,
    ) -> Self:
        """Set the threshold on pairs of people whom `fit` did not see.

        Parameters
        ----------
        pairs_valid : array-like of shape (n_pairs, 2, n_features), or indices
        y_valid : array-like of shape (n_pairs,)
        strategy : {"accuracy", "f_beta", "max_tpr", "max_tnr"}, default="accuracy"
            What to maximise. "max_tpr" accepts the most similar pairs while it rejects
            a fraction `min_rate` of the others, and "max_tnr" is the reverse.
        min_rate : float, optional
            From 0 to 1.
        beta : float, default=1
            The weight of recall in "f_beta".

        Returns
        -------
        self
        """
        thresholds.check_strategy(strategy, min_rate, beta)
        distances = self.pair_distance(pairs_valid)
        similar = _validation.similar_pairs(y_valid, len(distances))
        self.threshold_ = thresholds.best_threshold(
            distances, similar, similar.mean(), strategy, min_rate, beta
        )
        return self

    def _embed_found(self, rows: Array) -> Array:
        """Map rows that the preprocessor gave."""
        check_is_fitted(self, "mean_")
        if rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"preprocessor gives {rows.shape[1]} features, but fit was given "
                f"{self.n_features_in_}."
            )
        self._check_extent(rows)
        return self._apply(rows)

    def _points(self, pairs: ArrayLike) -> tuple[Array, Array]:
        """Return (n, d) samples, and each pair as two of their row numbers."""
        given = np.asarray(unmasked(pairs, ndim=3))
        if given.ndim == 3 and given.shape[1] == 2:
            rows = given.reshape(2 * len(given), given.shape[2])
            ends = np.arange(len(rows))
        elif given.shape[1:] == (2,) and len(given) and self.preprocessor is not None:
            used, ends = np.unique(given, return_inverse=True)
            rows = self._look_up(used)
        else:
            raise ValueError(
                "pairs must have shape (n_pairs, 2, n_features), or (n_pairs, 2) with "
                f"a preprocessor; got {given.shape}."
            )
        return check_array(rows, dtype=FLOATS, input_name="pairs"), ends.reshape(-1, 2)

    def _look_up(self, indices: Array) -> Array:
        if callable(self.preprocessor):
            rows = self.preprocessor(indices)
        elif issparse(self.preprocessor):
            raise TypeError("preprocessor is sparse; make it dense with .toarray().")
        else:
            rows = np.atleast_1d(self.preprocessor)
            _validation.check_indices(indices, len(rows))
            rows = rows[indices]
        rows = check_array(
            unmasked(rows, "preprocessor"), dtype=FLOATS, input_name="preprocessor"
        )
        if len(rows) != len(indices):
            raise ValueError(
                f"preprocessor gave {len(rows)} rows for {len(indices)} indices."
            )
        return rows

    def _check_settings(self) -> None:
        _validation.check_metric(self)
        _validation.check_choice("distance", self.distance, ("auto", *DISTANCES))
        _validation.check_splits(self.cv)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.classifier_tags.multi_class = False
        return tags
