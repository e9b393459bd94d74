"""The RDML estimator: a linear metric learned from class labels."""

import warnings
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from rdml import _validation, alm, linear, scatter
from rdml._typing import Seed
from rdml._validation import Labelled
from rdml.coordinates import Coordinates, standardise
from rdml.estimators._metric import MetricLearner
from rdml.moments import Moments, add_rows
from rdml.selection import metric
from rdml.selection.samples import TUNING_ROWS, TuningSet

TALL = 8  # rows a feature, from which d×d sums take far less memory than a copy of X
NARROW = 256  # up to this many features, fit keeps the sums that partial_fit needs
SCALING_ROWS = 2000  # saves time, as choosing scale_features alone scores only 1,000
TUNED = ("shrinkage", "strength", "scale_features")
CHOICES = (*TUNED, "unseen_classes", "cv_results")


class RDML(MetricLearner):
    """Robust discriminative metric learning.

    Learns a linear map after which samples of one class are near each other in
    Euclidean distance. It solves the problem of Ding et al. (2019), with a
    data-fidelity term that makes it well posed. Unless it is fitted for unseen classes,
    the metric sees only the directions in which the training samples vary.

    Parameters
    ----------
    n_components : int, optional
        The number of output columns, most useful first. It may exceed the number of
        classes, up to the rank of the centred data. By default every axis with a
        positive weight is kept.
    shrinkage : float or "auto", default="auto"
        The ridge that is added to the within-class scatter, as a multiple of its mean
        variance. At least 0. It is the variance of noise that the metric must
        withstand.
    strength : float or "auto", default="auto"
        From 0 to 1: how far axes that do not separate the classes are turned down.
        At 0 the map only whitens the classes. At 1 it keeps at most one axis fewer
        than there are classes, and drops what might separate unseen classes.
    solver : {"spectral", "alm"}, default="spectral"
        The exact solution, or the paper's Algorithm 1, which reaches the same metric
        more slowly.
    cv : "auto", "classes", int, splitter or iterable of splits, default="auto"
        The splits that choose the "auto" hyperparameters. "auto" makes five stratified
        folds that keep near-copies of a sample together, or the `groups` given to
        `fit`, and uses as many as hold out 200 samples. Anything else means what it
        does in scikit-learn, and all of its splits are used. A split scores at most
        1,000 held-out samples against at most 4,000 training samples.

        "classes" fits a metric for classes that are not in `y`. It holds out whole
        classes, of which it needs four, and keeps plain Euclidean distance unless a
        metric is clearly better. "auto" tunes in this way if most samples are in
        classes of one or two, and at least ten classes have two or more.
    scale_features : bool or "auto", default="auto"
        Whether to measure each feature in units of its training range, so that its
        own unit does not matter. "auto" does so unless that costs plain nearest
        neighbours more than five points, as it does on principal component scores.
        A search for unseen classes tries both.
    tol : float, default=1e-8
        The tolerance of ``solver="alm"``.
    max_iter : int, default=2000
        The most iterations of ``solver="alm"``, which warns if it needs more.
    random_state : int, RandomState or None, default=0
        Draws the folds and the samples that are scored.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        ``transform(X)`` is ``(X - mean_) @ components_.T``. For unseen classes, with
        no `n_components` and data that does not span the features, the map has one
        column for each feature. It is then held in thin factors, and this square
        matrix is built only when read.
    mean_ : ndarray of shape (n_features,)
    shrinkage_, strength_ : float
        The hyperparameters used, whether given or chosen.
    scale_features_ : bool
        Whether the features were scaled.
    unseen_classes_ : bool
        Whether the metric was fitted for unseen classes.
    cv_results_ : dict of ndarrays, or None
        A row for each trial: ``"shrinkage"``, ``"strength"``, ``"scale_features"``,
        held-out 1-NN ``"accuracy"``, and the smoothed accuracy, ``"score"``. The first
        row is the one chosen, and the others follow by score. A shrinkage of 10⁹ stands
        for Euclidean distance. None if shrinkage and strength were both given.
    eigenvalues_ : ndarray of shape (n_components,)
        Each axis's ratio w ≥ 1 of total to within-class variance. For a map in thin
        factors, those of the training span.
    history_ : dict of ndarrays, or None
        The ``"objective"`` and ``"residual"`` of each ALM iteration. None if there
        were none: with the spectral solver, or at strength 0.
    n_iter_ : int
        The number of ALM iterations, or 1 for a direct solution.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Set if X has string column names.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from rdml import RDML
    >>> X, y = load_wine(return_X_y=True)
    >>> RDML(n_components=5).fit_transform(X, y).shape
    (178, 5)
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    _choice: dict[str, Any] | None
    _waiting: Any

    def __init__(
        self,
        n_components: int | None = None,
        *,
        shrinkage: float | str = "auto",
        strength: float | str = "auto",
        solver: str = "spectral",
        cv: Any = "auto",
        scale_features: bool | str = "auto",
        tol: float = 1e-8,
        max_iter: int = 2000,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.strength = strength
        self.solver = solver
        self.cv = cv
        self.scale_features = scale_features
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the "auto" hyperparameters, and learn the metric.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Tall data, such as a memory map, is read in blocks. From 40,000 rows the
            hyperparameters are chosen on 20,000, or on ten for each class if that is
            more, unless `cv` is your own splits.
        y : array-like of shape (n_samples,)
            Labels of at least two classes, one of which has two samples or more.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 counts a sample twice, and one of 0 leaves it out.
        groups : array-like of shape (n_samples,), optional
            Samples of one group, such as a video, stay in one fold. A splitter given as
            `cv` receives them.

        Returns
        -------
        self
        """
        self._check_settings()
        data = _validation.labelled(self, X, y, sample_weight, groups)
        codes, (n, d) = _validation.encode_labels(data.labels), data.rows.shape
        # Tall data is solved from sums over its rows, which partial_fit also needs.
        moments = None
        if n >= TALL * d or d <= NARROW:
            moments = add_rows(None, data.rows, data.labels, data.raw_weights)

        choice = self._choose(data, moments)
        if moments and n >= TALL * d:
            factors, coordinates = moments.scatter(choice["scale_features"])
        else:
            columns, coordinates = standardise(
                data.rows, choice["scale_features"], data.weights
            )
            factors = scatter.scatter_factors(columns, codes, data.weights)
            del columns
        self._solve(factors, coordinates, choice)

        self._note_input(X, data.rows)
        self._moments, self._streamed = moments, False
        self._choice, self._waiting = choice, None
        return self

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from one more batch, as if `fit` had been given all of them.

        Any "auto" hyperparameter is chosen as soon as the batches allow, and then kept.
        With the same hyperparameters, the order of the batches does not matter. Memory
        grows with the square of the number of features. It can continue from `fit` if
        that had at most 256 features, or at least eight rows for each feature, and the
        model has not been copied or pickled since. After `partial_fit`, a pickle can be
        continued, and so holds each class's label and mean.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            New classes may come in any batch. Until the batches are enough for a
            metric, each gets a warning, and is kept.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        self._check_settings()
        data = _validation.labelled(self, X, y, sample_weight)
        _validation.check_labels(data.labels)
        if started := hasattr(self, "n_features_in_"):
            self._new_rows(X)
            if self._moments is None:
                raise ValueError(
                    "This fit cannot be continued, as it was pickled or had few rows "
                    f"of over {NARROW} features. Use partial_fit from the first batch."
                )
        before = self._moments if started else None
        moments = add_rows(before, data.rows, data.labels, data.raw_weights)

        choice, waiting = (self._choice, self._waiting) if started else (None, None)
        try:
            if choice is None:  # the rows wait, until there are enough to tune on
                batches = [waiting, data[:2]] if waiting else [data[:2]]
                waiting = tuple(
                    np.concatenate(part)[-TUNING_ROWS:]
                    for part in zip(*batches, strict=True)
                )
                some = (
                    _validation.labelled(self, *waiting) if len(batches) > 1 else data
                )
                _validation.encode_labels(some.labels)
                choice = self._choose(some, moments)
            self._solve(*moments.scatter(choice["scale_features"]), choice)
        except ValueError as error:
            warnings.warn(f"The batches so far give no metric. {error}", stacklevel=2)

        if not started:
            self._note_input(X, data.rows)
        self._extent = None  # later batches may widen it
        self._moments, self._streamed = moments, True
        self._choice, self._waiting = choice, None if choice else waiting
        return self

    def _choose(self, data: Labelled, moments: Moments | None) -> dict[str, Any]:
        """Return a value for each of `CHOICES`."""
        wanted = {name: getattr(self, name) for name in TUNED}
        unseen = isinstance(data.cv, str) and data.cv == "classes"
        tunes, table = "auto" in (self.shrinkage, self.strength), None
        if "auto" in wanted.values():
            data, samples, _ = TuningSet.of(
                data if tunes else data._replace(cv="auto"),
                _validation.integer_seed(self.random_state),
                TUNING_ROWS if tunes else SCALING_ROWS,
                moments and moments.limits,
            )
        if tunes and isinstance(data.cv, str):
            unseen = unseen or metric.classes_are_tiny(samples)
        if self.scale_features == "auto" and not (tunes and unseen):
            wanted["scale_features"] = metric.should_scale(data.rows, samples)
        if tunes:
            tune = metric.for_unseen_classes if unseen else metric.for_known_classes
            search = tune(data, samples, wanted, self.n_components)
            wanted, table = search.best.settings, search.table()
        return wanted | {"unseen_classes": unseen, "cv_results": table}

    def _solve(
        self, factors: scatter.Scatter, coordinates: Coordinates, choice: dict[str, Any]
    ) -> None:
        """Find the map, and keep it with the choices that led to it."""
        iterate = partial(alm.solve_in_frame, tol=self.tol, max_iter=self.max_iter)
        shrinkage, strength = float(choice["shrinkage"]), float(choice["strength"])
        solution = linear.solve(
            factors,
            coordinates,
            shrinkage,
            strength,
            self.n_components,
            whole=choice["unseen_classes"],
            iterate=iterate if self.solver == "alm" else None,
        )
        self._keep(solution.map)
        self.shrinkage_, self.strength_ = shrinkage, strength
        self.scale_features_ = bool(choice["scale_features"])
        self.unseen_classes_ = choice["unseen_classes"]
        self.cv_results_ = choice["cv_results"]
        self.eigenvalues_, self.history_ = solution.eigenvalues, solution.history
        self.n_iter_ = len(self.history_["objective"]) if self.history_ else 1

    def _check_settings(self) -> None:
        _validation.check_metric(self)
        _validation.check_number("tol", self.tol)
        _validation.check_count("max_iter", self.max_iter)
        _validation.check_choice("solver", self.solver, ("spectral", "alm"))
        _validation.check_splits(self.cv, ("auto", "classes"))

    def _to_store(self) -> dict[str, Any]:
        # The moments hold labels and class means, which a metric should not reveal.
        private = {} if vars(self).get("_streamed", True) else {"_moments": None}
        return vars(self) | private
