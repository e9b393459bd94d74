"""The RDML estimator: a linear metric learned from class labels."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_X_y
from sklearn.utils.validation import validate_data

from rdml import _validation, scatter
from rdml._typing import Array, Seed
from rdml.estimators import _columns, _folds, _moments, _solving, _tuning, _unseen
from rdml.estimators._mahalanobis import MahalanobisTransformer
from rdml.estimators._sampling import TUNING_ROWS, draw_rows

NARROW = 256  # up to this many features, fit keeps the sums that partial_fit needs


class _Choice(NamedTuple):
    shrinkage: float
    strength: float
    scale: bool
    unseen: bool
    table: dict[str, Array] | None


class RDML(MahalanobisTransformer):
    """Robust discriminative metric learning.

    Learns a linear map after which samples of one class are near each other in
    Euclidean distance. It solves the problem of Ding et al. (2019), with an anchor
    term that makes it well posed. Unless it is fitted for unseen classes, the metric
    sees only the directions in which the training samples vary.

    Parameters
    ----------
    n_components : int, optional
        The number of output columns, most useful first. It may exceed the number of
        classes, up to the rank of the centred data. By default every axis with a
        positive weight is kept.
    shrinkage : float or "auto", default="auto"
        The variance of the noise that the metric must withstand, as a multiple of
        the mean within-class variance. At least 0.
    strength : float or "auto", default="auto"
        From 0 to 1: how far axes that do not separate the classes are turned down.
        At 0 the map only whitens the classes. At 1 it keeps at most one axis fewer
        than there are classes, and drops what might separate unseen classes.
    solver : {"spectral", "alm"}, default="spectral"
        The exact solution, or the paper's Algorithm 1, which reaches the same metric
        more slowly.
    cv : "auto", "classes", int, splitter or iterable of splits, default="auto"
        The splits that choose the "auto" settings. "auto" makes five stratified
        folds that keep copies of a sample together, and uses as many as hold out 200
        samples. Anything else means what it does in scikit-learn, and all of its
        splits are used. A split scores at most 1,000 held-out samples against at
        most 4,000 training samples.

        "classes" fits a metric for classes that are not in `y`. It holds out whole
        classes, of which it needs four, and keeps plain Euclidean distance unless a
        metric is clearly better. "auto" tunes in this way if there are ten classes
        or more, and most samples are in classes of one or two.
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
        The settings used, whether given or chosen.
    scale_features_ : bool
        Whether the features were scaled.
    unseen_classes_ : bool
        Whether the metric was fitted for unseen classes.
    cv_results_ : dict of ndarrays, or None
        The settings tried, best first: ``"shrinkage"``, ``"strength"``, held-out
        1-NN ``"accuracy"``, and the smoothed accuracy, ``"score"``, that ranks them.
        None if both settings were given. For unseen classes there is also
        ``"scale_features"``, and the first row is the one chosen; a shrinkage of 10⁹
        stands for Euclidean distance.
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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the metric.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Tall data, such as a memory map, is read in blocks, unless `cv` is
            "classes" or your own splits. From 40,000 rows its settings are then chosen
            on a sample of 20,000, or of ten for each class if that is more.
        y : array-like of shape (n_samples,)
            Labels of at least two classes, one of which has two samples or more.

        Returns
        -------
        self
        """
        rows, labels = self._check_data(X, y)
        codes, (n, d) = _validation.encode_labels(labels), rows.shape
        unseen = self._for_unseen(rows, codes)
        # A sample settles the settings of tall data, which then need not be copied.
        own_splits = self._tunes and not isinstance(self.cv, str | Integral)
        sample = moments = None
        if n >= 8 * d and not (unseen or own_splits):
            rng = check_random_state(self.random_state)
            sample = draw_rows(codes, TUNING_ROWS if self._tunes else 2000, rng)
        if sample is not None:
            choice, _ = self._choose(rows[sample], codes[sample], unseen)
            moments = _moments.add_rows(None, rows, labels)
            self._solve(choice, *_moments.factors(moments, choice.scale))
        else:
            choice, data = self._choose(rows, codes, unseen)
            moments = _moments.add_rows(None, rows, labels) if d <= NARROW else None
            self._solve(choice, data, *scatter.scatter_factors(data.columns, codes))
        validate_data(self, X, y, skip_check_array=True)
        self._choice, self._sums, self._streamed = choice, moments, False
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from one more batch, as if `fit` had been given all of them.

        Any "auto" setting is chosen on the first batch, and then kept. With the same
        settings, the order of the batches does not matter. Memory grows with the square
        of the number of features. It can follow `fit` on at most 256 features, until
        the model is copied or pickled. After `partial_fit`, a pickle can be continued,
        and so holds each class's label and mean.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            New classes may come in any batch. Until the batches are enough for a
            metric, each gets a warning, and is kept.

        Returns
        -------
        self
        """
        rows, labels = self._check_data(X, y)
        _validation.check_labels(labels)
        if started := hasattr(self, "n_features_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
            if getattr(self, "_sums", None) is None:
                raise ValueError(
                    "This fit cannot be continued, as it was pickled or has more than "
                    f"{NARROW} features. Use partial_fit from the first batch."
                )
            choice, moments = self._choice, self._sums
        elif self._tunes or (len(np.unique(labels)) > 1 and np.ptp(rows, axis=0).any()):
            codes = np.unique(labels, return_inverse=True)[1]
            codes = _validation.encode_labels(labels) if self._tunes else codes
            choice, moments = self._choose(rows, codes, self.cv == "classes")[0], None
        else:
            given = (
                float(self.shrinkage),
                float(self.strength),
                bool(self.scale_features),
            )
            choice, moments = _Choice(*given, self.cv == "classes", None), None

        moments = _moments.add_rows(moments, rows, labels)
        try:
            _validation.encode_labels(
                moments.classes.repeat(moments.counts.clip(max=2).astype(int))
            )
            self._solve(choice, *_moments.factors(moments, choice.scale))
        except ValueError as error:
            warnings.warn(f"The batches so far give no metric. {error}", stacklevel=2)
        validate_data(self, X, y, reset=not started, skip_check_array=True)
        self._choice, self._sums, self._streamed = choice, moments, True
        return self

    def __getstate__(self) -> dict[str, Any]:
        # The sums hold labels and class means, which a plain metric should not reveal.
        state = dict(super().__getstate__())
        if not state.get("_streamed"):
            state.pop("_sums", None)
        return state

    @property
    def _tunes(self) -> bool:
        return "auto" in (self.shrinkage, self.strength)

    def _check_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        self._check_settings()
        _validation.check_flat(X)
        return check_X_y(X, y, dtype=_validation.NUMBERS, estimator=self)

    def _for_unseen(self, rows: Array, y: Array) -> bool:
        word = self.cv if isinstance(self.cv, str) else None
        return word == "classes" or (
            word == "auto" and self._tunes and _unseen.too_small(rows, y)
        )

    def _choose(
        self, rows: Array, y: Array, unseen: bool
    ) -> tuple[_Choice, _columns.Standardised]:
        """Return the settings, and the rows in their units."""
        scale, table, k = self.scale_features, None, self.n_components
        if unseen and self._tunes:
            rng = check_random_state(self.random_state)
            table = _unseen.search(
                rows, y, scale, self.shrinkage, self.strength, k, rng
            )
            scale = table["scale_features"][0]
        data = _columns.standardise(rows, y, scale, self.random_state)
        if self._tunes and not unseen:
            b = scatter.scatter_factors(data.columns, y)[1].shape[1]
            strengths = _tuning.usable_strengths(self.strength, k, b)
            shrinkages = _tuning.candidates(self.shrinkage, _tuning.SHRINKAGES)
            rng = check_random_state(self.random_state)
            folds = _folds.Folds(data, rows, y, self.cv, rng)
            table = _tuning.search(folds, shrinkages, strengths, k)
        shrinkage, strength = (
            float(table[name][0] if table else getattr(self, name))
            for name in ("shrinkage", "strength")
        )
        return _Choice(shrinkage, strength, data.scaled, unseen, table), data

    def _solve(
        self, choice: _Choice, data: _columns.Standardised, R: Array, H: Array
    ) -> None:
        shrinkage, strength, _, unseen, _ = choice
        _tuning.usable_strengths(strength, self.n_components, H.shape[1])
        stop = {"tol": self.tol, "max_iter": self.max_iter}
        L, w, history = _solving.solve(
            R,
            H,
            data,
            shrinkage,
            strength,
            self.n_components,
            unseen,
            stop if self.solver == "alm" else None,
        )
        # State changes only from here, so a fit that fails leaves the last one whole.
        self._keep(data.mean, L)
        self.shrinkage_, self.strength_, self.scale_features_ = choice[:3]
        self.unseen_classes_, self.cv_results_ = choice[3:]
        self.eigenvalues_, self.history_ = w, history
        self.n_iter_ = len(history["objective"]) if history else 1

    def _check_settings(self) -> None:
        _validation.check_metric(self)
        _validation.check_number("tol", self.tol)
        _validation.check_count("max_iter", self.max_iter)
        _validation.check_choice("solver", self.solver, ("spectral", "alm"))
        _validation.check_splits(self.cv, ("auto", "classes"))
