"""The RDMLClassifier estimator: repair, metric and neighbours, all self-tuned."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.model_selection import check_cv
from sklearn.preprocessing import normalize
from sklearn.utils import Tags, check_random_state, check_X_y, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from rdml import _validation, losses
from rdml._typing import Array, Seed
from rdml._validation import NUMBERS
from rdml.estimators import _features, _selection, _votes
from rdml.estimators._columns import standardise
from rdml.estimators._features import Features
from rdml.estimators._folds import Folds
from rdml.estimators._repair import repair_candidates
from rdml.estimators._sampling import TUNING_ROWS, draw_rows
from rdml.estimators.rdml import RDML

BATCH_ENTRIES = 2**21
SETTINGS = _selection.Settings._fields


class RDMLClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Repair each sample, map it by RDML, and let its nearest neighbours vote.

    Every "auto" setting is chosen on held-out training samples: first the repair,
    then the distance, the power and edge features, each with its own best metric, and
    last how the neighbours vote. If many neighbours help, as they do when labels are
    wrong, more shrinkage is tried too. :meth:`explain` shows what was chosen, and why.

    Parameters
    ----------
    repair : {"auto", "mixture", "cautious", "huber", "l21", None}, default="auto"
        The loss of a :class:`LowRankDenoiser`, or None to leave all samples as they
        are. "auto" tries None, "mixture" and "huber". Whichever wins, a sample with
        NaN, or one that looks more damaged than the training samples did, goes to
        the mixture.
    power : float or "auto", default="auto"
        Repaired values are raised to this power, and keep their signs. "auto" tries 1
        and, unless X has negative values, 0.5, which evens out strong light.
    edges : float, None or "auto", default="auto"
        A number replaces the d values by 2d edge features; see :mod:`rdml.edges`. It
        is the filter's ε over the mean variance, so a smaller one sharpens more.
        "auto" tries None and, on 256 or more features with no negative values, a number
        from 3 to 30. It is None if `shrinkage` is given, or `scale_features` is True.
    distance : {"auto", "euclidean", "cosine"}, default="auto"
        The distance in the learned space.
    n_neighbors : int or "auto", default="auto"
        "auto" tries 1, 3, 5, 9, 15 and 25. A vote weighs 1/(dᵢ + dₖ), where dᵢ is the
        voter's distance and dₖ the last voter's. The choice goes by overall
        accuracy, so set a small number if a class of very few samples must be able
        to win. The repair and the distance are always judged by one neighbour.
    vote : {"auto", "plain", "kriging"}, default="auto"
        "kriging" interpolates the neighbours' labels instead, with 15 neighbours by
        default. It is usually better than one neighbour, but trusts every label.
        With a given `n_neighbors`, "auto" is "plain".
    shrinkage, strength : float or "auto", default="auto"
    scale_features : bool or "auto", default="auto"
    cv : "auto", int, splitter or iterable of splits, default="auto"
        These four are as in :class:`RDML`, but "auto" does not scale edge features.
        For groups of samples, pass ``cv=list(splitter.split(X, y, groups))``.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    repair_ : str or None
    edges_ : float or None
    distance_, vote_ : str
    n_neighbors_ : int
    power_, shrinkage_, strength_ : float
        The settings used, whether given or chosen.
    denoiser_ : LowRankDenoiser or None
        The denoiser whose loss is ``repair_``.
    metric_ : RDML
        Fitted to the samples after their repair, power and edge features.
    cv_results_ : dict of ndarrays, or None
        A row for each trial: which setting it was ``"choosing"``, all the settings,
        held-out ``"accuracy"``, the ``"gain"`` in score over the default, the gain
        ``"needed"``, and whether it was ``"chosen"``. None if all were given.
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Set if X has string column names.

    Examples
    --------
    >>> from rdml import RDMLClassifier, datasets
    >>> X, y = datasets.make_lit_surfaces(random_state=0)
    >>> model = RDMLClassifier().fit(X[::2], y[::2])
    >>> damaged = datasets.salt_and_pepper(X[1::2], 0.2, random_state=0)
    >>> model.score(damaged, y[1::2]) > 0.95
    True
    """

    def __init__(
        self,
        *,
        repair: str | None = "auto",
        power: float | str = "auto",
        edges: float | str | None = "auto",
        distance: str = "auto",
        n_neighbors: int | str = "auto",
        vote: str = "auto",
        shrinkage: float | str = "auto",
        strength: float | str = "auto",
        scale_features: bool | str = "auto",
        cv: Any = "auto",
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.repair = repair
        self.power = power
        self.edges = edges
        self.distance = distance
        self.n_neighbors = n_neighbors
        self.vote = vote
        self.shrinkage = shrinkage
        self.strength = strength
        self.scale_features = scale_features
        self.cv = cv
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the settings, and then learn from all the samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            NaN means missing, unless ``repair=None``. From 40,000 rows the settings
            are chosen on a sample, unless `cv` is your own splits.
        y : array-like of shape (n_samples,)
            Labels of at least two classes, one of which has two samples or more.

        Returns
        -------
        self
        """
        _validation.check_flat(X)
        finite = True if self.repair is None else "allow-nan"
        rows, labels = check_X_y(
            X, y, dtype=NUMBERS, ensure_all_finite=finite, estimator=self
        )
        codes = _validation.encode_labels(labels)
        self._check_settings(*rows.shape)
        seed: Any = self.random_state  # an integer, so that all trials draw alike
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        candidates = repair_candidates(rows, self.repair, seed, self.verbose)
        repairs = {name: repair for name, (repair, _) in candidates.items()}
        features = Features({name: each for name, (_, each) in candidates.items()})
        best, table = self._choose(rows, codes, features, seed)
        repair = repairs[best.repair]
        edge_filter, repaired = features.of(best, slice(None))
        del candidates, features
        metric = RDML(
            shrinkage=best.shrinkage,
            strength=best.strength,
            scale_features=_selection.scaling(self.scale_features, best),
            random_state=seed,
        ).set_output(transform="default")
        gallery = _embed(repaired, metric.fit(repaired, codes), best.distance)
        classes, indices = np.unique(labels, return_inverse=True)

        # State changes only here, so a fit that fails leaves the last one whole.
        validate_data(self, X, y, skip_check_array=True)
        self.repair_, self.distance_, self.n_neighbors_ = best[:3]
        self.shrinkage_, self.strength_, self.power_, self.vote_ = best[3:7]
        self.edges_, self._edge_filter = best.edges, edge_filter
        self.cv_results_, self._gallery = table, gallery
        self.classes_, self.metric_, self.denoiser_ = classes, metric, repair.denoiser
        if self.denoiser_ is not None:
            validate_data(self.denoiser_, X, skip_check_array=True)  # column names
        self._repair, self._index, self._labels = repair, _votes.index(gallery), indices
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the class with the most votes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        winners = [self._vote(Z).argmax(axis=1) for Z in self._batches(X)]
        return self.classes_[np.concatenate(winners)]

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each class's share of the votes, which is 0 or 1 with one neighbour.

        A negative sum of kriging weights counts as 0.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return np.vstack([self._vote(Z) for Z in self._batches(X)])

    def transform(self, X: ArrayLike) -> Array:
        """Repair samples, and map them to where neighbours are nearest in a line.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Rows have length 1 if the distance is the cosine. float32 for float32
            input, and otherwise float64.
        """
        return np.vstack(list(self._batches(X, keep_type=True)))

    def kneighbors(
        self, X: ArrayLike, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Array, Array] | Array:
        """Find the nearest training samples, nearest first.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        n_neighbors : int, optional
            By default ``n_neighbors_``.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n_samples, n_neighbors)
            Euclidean, between outputs of `transform`. Only if `return_distance`.
        indices : ndarray of shape (n_samples, n_neighbors)
            Row numbers in the training data.
        """
        check_is_fitted(self, "metric_")
        k = self.n_neighbors_ if n_neighbors is None else n_neighbors
        found = [self._index.kneighbors(Z, k) for Z in self._batches(X)]
        distances, indices = map(np.vstack, zip(*found, strict=True))
        return (distances, indices) if return_distance else indices

    def explain(self) -> str:
        """Say what was chosen, and what each alternative scored.

        Returns
        -------
        str
            Lines to print. A star marks each choice. Gains are in points of smoothed
            accuracy up to the edges, and then of plain accuracy.
        """
        check_is_fitted(self, "metric_")
        used = ", ".join(f"{name}={getattr(self, name + '_')!r}" for name in SETTINGS)
        if self.cv_results_ is None:
            return used
        return f"{used}\n{_selection.describe(self.cv_results_)}"

    def _vote(self, Z: Array) -> Array:
        distances, nearest = self._index.kneighbors(Z, self.n_neighbors_)
        if self.vote_ == "kriging":
            weights = _votes.kriged(Z, self._gallery, nearest)
        else:
            weights = _votes.counted(distances)
        return _votes.shares(weights, self._labels[nearest], len(self.classes_))

    def _batches(self, X: ArrayLike, keep_type: bool = False) -> Iterator[Array]:
        """Yield the mapped samples, a bounded number at a time."""
        check_is_fitted(self, "metric_")
        rows = _validation.new_rows(self, X, nan=self._repair.fills_nan)
        width = max(rows.shape[1], len(self.classes_))
        batches = list(gen_batches(len(rows), max(BATCH_ENTRIES // width, 16)))
        for batch in tqdm(batches, "queries", unit="batch", disable=not self.verbose):
            repaired = _features.powered(self._repair.apply(rows[batch]), self.power_)
            if self._edge_filter is not None:
                repaired = self._edge_filter(repaired)
            Z = _embed(repaired, self.metric_, self.distance_)
            yield Z.astype(_validation.float_type(rows), copy=False) if keep_type else Z

    def _choose(
        self, rows: Array, y: Array, features: Features, seed: int
    ) -> tuple[_selection.Settings, dict[str, Array] | None]:
        """Return the settings, and the table that chose them."""
        wanted, cv, drawn = self._wanted(rows), self.cv, None
        if isinstance(cv, str | Integral):
            drawn = draw_rows(y, TUNING_ROWS, np.random.RandomState(seed))
        some = slice(None) if drawn is None else drawn
        rows, y = rows[some], y[some]
        if "auto" in wanted and not isinstance(cv, str):  # all trials share the splits
            cv = list(check_cv(cv, y, classifier=True).split(rows, y))

        def folds(settings: _selection.Settings) -> Folds:
            scale = _selection.scaling(self.scale_features, settings)
            data = standardise(features.of(settings, some)[1], y, scale, seed)
            return Folds(data, rows, y, cv, np.random.RandomState(seed))

        return _selection.select(wanted, list(features.repaired), folds, self.verbose)

    def _wanted(self, rows: Array) -> _selection.Settings:
        """Return the settings, with "auto" only where there is something to try."""
        wanted = _selection.Settings(*(getattr(self, name) for name in SETTINGS))
        signed = np.any(rows < 0)
        if self.power == "auto" and signed:
            wanted = wanted._replace(power=1.0)
        # These two settings would mean something else for other features.
        settled = self.shrinkage != "auto" or self.scale_features not in ("auto", False)
        few = rows.shape[1] < _features.EDGE_PIXELS
        if self.edges == "auto" and (signed or settled or few):
            wanted = wanted._replace(edges=None)
        if self.vote == "auto" and self.n_neighbors != "auto":
            return wanted._replace(vote="plain")
        if self.vote == "kriging" and self.n_neighbors == "auto":
            return wanted._replace(
                n_neighbors=min(_votes.KRIGING_NEIGHBOURS, len(rows))
            )
        return wanted

    def _check_settings(self, n_samples: int, n_features: int) -> None:
        _validation.check_choice("repair", self.repair, ("auto", *losses.LOSSES, None))
        _validation.check_choice(
            "distance", self.distance, ("auto", "euclidean", "cosine")
        )
        _validation.check_positive("power", self.power, auto=True)
        if self.edges not in (None, "auto"):
            if not self.edges or n_features == 1:
                raise ValueError(
                    f"edges={self.edges} must be above 0, and needs two features or "
                    "more. To use none, pass edges=None."
                )
            _validation.check_number("edges", self.edges, auto=True)
        _validation.check_choice("vote", self.vote, ("auto", "plain", "kriging"))
        if self.n_neighbors != "auto":
            _validation.check_count("n_neighbors", self.n_neighbors)
            if int(self.n_neighbors) > n_samples:
                raise ValueError(
                    f"n_neighbors={self.n_neighbors} is above the limit of "
                    f"{n_samples}, the number of training samples."
                )
        shared = "shrinkage", "strength", "scale_features", "cv"
        RDML(**{name: getattr(self, name) for name in shared})._check_settings()

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A model that was stored before `edges` existed has none.
        fitted = dict.fromkeys(("edges_", "_edge_filter") if "metric_" in state else ())
        super().__setstate__({"edges": None, **fitted, **state})

    @property
    def _n_features_out(self) -> int:
        return len(self.metric_.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.repair is not None
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _embed(repaired: Array, metric: RDML, distance: str) -> Array:
    Z = metric.transform(repaired.astype(float, copy=False))
    return normalize(Z, copy=False) if distance == "cosine" else Z
