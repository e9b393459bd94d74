"""The RDSTL estimator: robust class dictionaries, helped by unlabelled data."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import (
    Tags,
    check_array,
    check_random_state,
    check_X_y,
    column_or_1d,
    gen_batches,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from rdml import _validation, pursuit
from rdml._typing import Array, Seed
from rdml._validation import NUMBERS
from rdml.estimators import _class_models as models
from rdml.estimators import _decisions, _stl_search
from rdml.estimators._sampling import first_copies
from rdml.estimators._stl_search import Settings, View
from rdml.estimators.dictionary import RobustDictionaryLearning

MAX_UNLABELLED = {"convex": 10_000, "irls": 1000}
UNTUNED = Settings(centre=True, alpha=0.15, background=1e3, focus=3.0, rho=0.01)


class RDSTL(ClassifierMixin, BaseEstimator):
    """Robust and discriminative self-taught learning.

    Fits a small dictionary to each class under the ℓ2,1 objective of Wang, Nie and
    Huang (2013), which wrongly labelled samples hardly move, and predicts the class
    that leaves the least residual. Samples are scaled to length 1, so no setting
    depends on the scale of the data.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        A class of n samples has the penalty λ = alpha·√n. At λ ≤ 1 every sample is
        fitted exactly; by alpha = 1 every code is zero.
    rho : float or "auto", default="auto"
        The penalty on a query's code: a ridge, or for ``solver="irls"`` a lasso.
    background : float or "auto", default="auto"
        How far a residual is forgiven along directions in which all the data varies,
        labelled or not. At 0 the convex solver makes no use of unlabelled data.
    focus : float or "auto", default="auto"
        The extra weight of a residual within the span of the class means.
    centre : bool or "auto", default="auto"
        False keeps only a sample's direction, which ignores an image's brightness.
        True centres the features, divides each by its range, and adds a constant one.
    solver : {"convex", "irls"}, default="convex"
        "convex" finds the objective's global minimum. "irls" is the paper's route:
        one dictionary by reweighting, each class's atoms, and lasso residuals. It is
        far slower, and has no `background` or `focus`. Its search scores the same
        rule on the convex solver's atoms.
    n_atoms : int, default=256
        The budget of ``solver="irls"``, cut to the number of samples.
    tol : float, default=1e-3
        The duality gap allowed, as a share of the objective. For "irls", the share
        by which an iteration must lower the objective.
    cv : "auto", int, splitter or iterable of splits, default="auto"
        The splits that choose the settings, and that calibrate probabilities and
        thresholds. "auto" is five folds that keep copies together. A split trains on
        at most 4,000 samples. The search stops at the split that reaches 400 held out.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        For multi-label `y`, its column numbers.
    dictionaries_ : list of ndarrays of shape (n_atoms_of_class, n_features)
        Each class's atoms, of length 1, most used first. If ``centre_``, they are
        directions away from the mean.
    residuals_ : ndarray of shape (n_samples,)
        Each training sample's residual under its own class, over that under the best
        other class, while it was held out. A label is suspect above 1. With several
        labels, the worst one counts. NaN for a sample that was never held out.
    alpha_, rho_, background_, focus_ : float
    centre_ : bool
        The settings used, whether given or chosen.
    thresholds_ : ndarray of shape (n_classes,), or None
        For multi-label `y`, the probability above which each label is predicted. It
        is the one with the best held-out F1.
    cv_results_ : dict of ndarrays, or None
        The five settings and the ``"score"`` of each trial, best first: the
        smoothed accuracy, or the macro F1. None if there was no search.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Set if X has string column names.

    Examples
    --------
    >>> from rdml import RDSTL, datasets
    >>> X, y = datasets.make_lit_surfaces(random_state=0)
    >>> known = y < 5
    >>> model = RDSTL().fit(X[known][::8], y[known][::8], X_unlabeled=X[~known])
    >>> model.score(X[known], y[known]) > 0.9
    True
    """

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        rho: float | str = "auto",
        background: float | str = "auto",
        focus: float | str = "auto",
        centre: bool | str = "auto",
        solver: str = "convex",
        n_atoms: int = 256,
        tol: float = 1e-3,
        cv: Any = "auto",
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.rho = rho
        self.background = background
        self.focus = focus
        self.centre = centre
        self.solver = solver
        self.n_atoms = n_atoms
        self.tol = tol
        self.cv = cv
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: ArrayLike, y: ArrayLike, X_unlabeled: ArrayLike | None = None
    ) -> Self:
        """Choose the settings, learn the dictionaries, and calibrate.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Labels of at least two classes, or a matrix of 0 and 1.
        X_unlabeled : array-like of shape (n_unlabelled, n_features), optional
            Samples of any classes, including others than those of `y`. At most
            10,000 are drawn from them, or 1,000 for ``solver="irls"``. A Pipeline
            does not pass them through its earlier steps, so transform them first.

        Returns
        -------
        self
        """
        self._check_settings()
        _validation.check_flat(X)
        rows, labels = check_X_y(X, y, dtype=NUMBERS, multi_output=True, estimator=self)
        labels, classes, members = _memberships(labels)
        rule = _decisions.OneOfMany if labels.ndim == 1 else _decisions.AnyOfMany
        rng = check_random_state(self.random_state)
        unlabelled = self._check_unlabelled(X, rows, X_unlabeled, rng)
        splits = _stl_search.make_splits(rows, labels, members, self.cv, rng)

        centres = [True, False] if self.centre == "auto" else [bool(self.centre)]
        views = {centre: View.of(rows, unlabelled, centre) for centre in centres}
        self._check_penalty(views, members)
        spans = {centre: view.in_span() for centre, view in views.items()}
        best, table = self._choose(spans, members, splits, rule)
        view, seed = views[best.centre], rng.randint(2**31 - 1)
        small = spans[best.centre] if self.solver == "convex" else view
        del views, spans

        def learn(view: View, train: Array) -> models.Convex | models.Paper:
            return self._learn(view, members, train, best, unlabelled, seed)

        held, ratios = _stl_search.hold_out(
            partial(learn, small), small.X, members, splits, best.rho, self.verbose
        )
        copied = ratios[first_copies(view.X.T, members.argmax(axis=1))]
        ratios = np.where(np.isnan(ratios), copied, ratios)
        decision = rule.fit(held, members.sum(axis=0), len(rows))
        model = learn(view, np.arange(len(rows)))

        # State changes only here, so a fit that fails leaves the last one whole.
        validate_data(self, X, skip_check_array=True)
        self.centre_, self.alpha_, self.background_, self.focus_, self.rho_ = best
        self.classes_, self.cv_results_ = classes, table
        self.dictionaries_ = [
            view.sphere.atoms(F) for F in model.factors[: len(classes)]
        ]
        self.residuals_, self.thresholds_ = ratios, decision.cutoffs()
        self._sphere, self._model, self._decision = view.sphere, model, decision
        self._label_type = labels.dtype
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Score each class by how little residual it leaves.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or (n_samples,) for two classes
            The largest is the prediction. For two classes, or for multi-label `y`,
            a positive score predicts the class.
        """
        scores = np.vstack([self._decision.decide(L) for L in self._batches(X)])
        if self.thresholds_ is None and len(self.classes_) == 2:
            return scores[:, 1] - scores[:, 0]
        return scores

    def predict(self, X: ArrayLike) -> Array:
        """Return each sample's class, or its row of 0 and 1.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
        """
        check_is_fitted(self, "classes_")
        if self.thresholds_ is not None:
            return (self.decision_function(X) > 0).astype(self._label_type)
        best = [self._decision.decide(L).argmax(axis=1) for L in self._batches(X)]
        return self.classes_[np.concatenate(best)]

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return probabilities, calibrated on held-out samples.

        They take the classes to be as common as they were in training.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Rows sum to 1, unless `y` was multi-label.
        """
        return np.vstack([self._decision.probabilities(L) for L in self._batches(X)])

    def _batches(self, X: ArrayLike) -> Iterator[Array]:
        """Yield the (n_blocks, n) log residuals, a bounded number at a time."""
        check_is_fitted(self, "classes_")
        rows = _validation.new_rows(self, X)
        for batch in gen_batches(len(rows), 1024):
            columns = self._sphere.columns(rows[batch])
            yield self._model.log_residuals(columns, [self.rho_])[0]

    def _choose(
        self,
        views: dict[bool, View],
        members: Array,
        splits: list[tuple[Array, Array]],
        rule: Any,
    ) -> tuple[Settings, dict[str, Array] | None]:
        """Return the settings, and the table that chose them."""
        wanted = Settings(*(getattr(self, name) for name in Settings._fields))
        if lasso := self.solver == "irls":
            wanted = wanted._replace(background=0.0, focus=0.0)
        if "auto" not in wanted or not splits:
            pairs = zip(wanted, UNTUNED, strict=True)
            return Settings(*(usual if s == "auto" else s for s, usual in pairs)), None
        table = _stl_search.search(
            views, members, splits, wanted, rule.score, lasso, self.tol, self.verbose
        )
        return Settings(*(table[name][0].item() for name in Settings._fields)), table

    def _learn(
        self,
        view: View,
        members: Array,
        train: Array,
        settings: Settings,
        unlabelled: Array,
        seed: int,
    ) -> models.Convex | models.Paper:
        if self.solver == "convex":
            return view.training(members, train, self.tol).model(*settings[1:4])
        learner = RobustDictionaryLearning(
            self.n_atoms,
            alpha=settings.alpha,
            class_blocks=True,
            tol=self.tol,
            random_state=seed,
        )
        others = view.sphere.columns(unlabelled) if len(unlabelled) else view.X[:, :0]
        return models.paper_model(view.X[:, train], members[train], others, learner)

    def _check_penalty(self, views: dict[bool, View], members: Array) -> None:
        if self.alpha != "auto":
            zeroing = [
                pursuit.zeroing_penalty(view.X[:, block]) / np.sqrt(block.sum())
                for view in views.values()
                for block in members.T[members.any(axis=0)]
            ]
            _validation.check_some_code_survives(float(self.alpha), np.array(zeroing))

    def _check_unlabelled(
        self, X: Any, rows: Array, unlabelled: Any, rng: np.random.RandomState
    ) -> Array:
        """Return the unlabelled rows to use, which may be none."""
        if unlabelled is None:
            return rows[:0]
        _validation.check_flat(unlabelled, "X_unlabeled")
        others = check_array(
            unlabelled, dtype=NUMBERS, ensure_min_samples=0, input_name="X_unlabeled"
        )
        if others.shape[1] != rows.shape[1]:
            raise ValueError(
                f"X_unlabeled has {others.shape[1]} features, but X has "
                f"{rows.shape[1]}. Both need the same features."
            )
        names = [list(getattr(data, "columns", [])) for data in (X, unlabelled)]
        if all(names) and names[0] != names[1]:
            raise ValueError("X_unlabeled must have X's columns, in the same order.")
        # A stream of its own, so that unlabelled data does not change the folds.
        seed = self.random_state if isinstance(self.random_state, Integral) else rng
        drawn = check_random_state(seed).permutation(len(others))
        return others[np.sort(drawn[: MAX_UNLABELLED[self.solver]])]

    def _check_settings(self) -> None:
        for name in ("alpha", "rho"):
            _validation.check_positive(name, getattr(self, name), auto=True)
        for name in ("background", "focus"):
            _validation.check_number(name, getattr(self, name), auto=True)
        _validation.check_choice("centre", self.centre, ("auto", True, False))
        _validation.check_choice("solver", self.solver, ("convex", "irls"))
        if self.solver == "irls" and self.rho != "auto" and float(self.rho) >= 1:
            raise ValueError(
                f"rho={self.rho} makes every code zero. A lasso penalty on samples of "
                "length 1 must be below 1."
            )
        _validation.check_count("n_atoms", self.n_atoms)
        _validation.check_positive("tol", self.tol)
        _validation.check_splits(self.cv)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        # In a few dimensions every class's atoms span everything.
        tags.classifier_tags.poor_score = self.solver == "irls"
        return tags


def _memberships(y: Any) -> tuple[Array, Array, Array]:
    """Return dense labels, the classes, and which samples each block holds.

    Multi-label data gets one more block, of the samples with no label.
    """
    y = y.toarray() if issparse(y) else y
    if y.ndim == 2 and y.shape[1] > 1:
        if not np.isin(y, (0, 1)).all():
            raise ValueError("A y with several columns must hold only 0 and 1.")
        y = y.astype(int) if y.dtype == object else y
        return y, np.arange(y.shape[1]), np.c_[y == 1, ~y.any(axis=1)]
    y = column_or_1d(y, warn=True)
    _validation.check_labels(y)
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y has only one class; a classifier needs at least two.")
    return y, classes, codes[:, None] == np.arange(len(classes))
