"""The RDMLClassifier estimator: repair, metric and neighbours, all self-tuned."""

from collections.abc import Callable
from copy import deepcopy
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from rdml import _stacks, _validation, losses, posterior
from rdml._typing import Array, Seed
from rdml._validation import Labelled
from rdml.estimators import _strangers, image_steps, steps
from rdml.estimators._assembly import Chain, Fronts, fit_chain, through, views
from rdml.estimators._base import Estimator
from rdml.estimators.denoiser import LowRankDenoiser
from rdml.estimators.rdml import RDML
from rdml.selection.classifier import Calibration, ClassifierTuner, explained
from rdml.selection.samples import TuningSet
from rdml.selection.search import Settings, columns

SETTINGS = (
    "repair",
    "distance",
    "n_neighbors",
    "shrinkage",
    "strength",
    "power",
    "vote",
    "edges",
    "pixel_weight",
)
USUAL_NEIGHBOURS = {
    "calibrated": posterior.N_NEIGHBOURS,
    "kriging": 15,
    "plain": "auto",
}
METRIC_SETTINGS = ("shrinkage", "strength", "scale_features")
EDGE_PIXELS = 256


class RDMLClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, Estimator
):
    """Repair each sample, map it by RDML, and name its class from its neighbours.

    This is a tuner, and its result is `pipeline_`. Every "auto" hyperparameter is
    chosen on held-out training samples: first the repair, then the distance, the power
    and edge features, each with its own best metric. The same samples then calibrate
    the probabilities, and show which labels are probably wrong. :meth:`explain` tells
    what was chosen, and why.

    A stack of images takes another route. After their repair, they are described by
    :class:`PatchFeatures`, with the directions that damage moves turned down. One
    metric is learned of these and one of the pixels, and their cosines are added.

    A fitted model holds a copy of its training samples and labels, for `partial_fit`
    and `is_known`. So does its pickle.

    Parameters
    ----------
    repair : {"auto", "mixture", "cautious", "huber", "l21", None}, default="auto"
        The loss of a :class:`LowRankDenoiser`, or None to leave all samples as they
        are. "auto" is "mixture", unless None is clearly better. Even then a sample with
        NaN, or one that looks more damaged than the training samples did, goes to the
        mixture. In a table, a feature whose outliers mark a class is never repaired. A
        stack always gets the mixture.
    power : float or "auto", default="auto"
        Repaired values are raised to this power, and keep their signs. "auto" tries 1
        and, unless X has negative values, 0.5, which evens out strong light. For a
        stack it is 1.
    edges : float, None or "auto", default="auto"
        A number replaces the d values by 2d edge features; see :mod:`rdml.edges`. It
        is the filter's ε over the mean variance, so a smaller one sharpens more.
        "auto" tries None and, on 256 or more features with no negative values, a number
        from 3 to 30. It is None if `shrinkage` is given, or `scale_features` is True.
        A stack has `features` instead.
    features : transformer of stacks, optional
        Describes each image of a stack, and is ignored for flat rows. By default
        ``PatchFeatures()``; pass that yourself to search over ``features__n_atoms`` and
        the like. It is cloned, and fitted to the repaired images, which are shrunk to
        64² pixels or to its `max_size`. To keep one that you fitted to other pictures,
        wrap it in ``FrozenEstimator``.
    pixel_weight : float or "auto", default="auto"
        For a stack, the weight of the pixels' cosine, where that of the features has
        weight 1. "auto" is 0.45 times the squared ratio of their held-out scores,
        unless the features alone (0) or the pixels alone (∞) beat that by five points.
    distance : {"auto", "euclidean", "cosine"}, default="auto"
        The distance in the learned space. For a stack it is the cosine.
    n_neighbors : int or "auto", default="auto"
        "auto" is 20 for the calibrated vote and 15 for kriging. For the plain vote it
        is the most accurate of 1, 3, 5, 9, 15 and 25.
    vote : {"auto", "calibrated", "plain", "kriging"}, default="auto"
        "calibrated" is the model of :mod:`rdml.posterior`. "plain" weighs each
        neighbour by 1/(dᵢ + dₖ), where dᵢ is its distance and dₖ the last one's.
        "kriging" interpolates the neighbours' labels, and trusts every one. "auto" is
        "calibrated", or "plain" if `n_neighbors` is given.
    shrinkage, strength : float or "auto", default="auto"
    scale_features : bool or "auto", default="auto"
    cv : "auto", int, splitter or iterable of splits, default="auto"
        These four are as in :class:`RDML`, but "auto" scales neither edge features
        nor a stack, and `cv` cannot be "classes".
    class_weight : dict or "balanced", optional
        Multiplies each class's probability. "balanced" treats the classes as equally
        common, which gives the best mean recall.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    pipeline_ : sklearn.pipeline.Pipeline
        The fitted steps, from :mod:`rdml.estimators.steps`: "repair", "power", "edges",
        "metric", "length" and "vote", less any that would do nothing. For a stack,
        "flatten" comes first and "features" replaces "edges"; these and its "metric"
        are from :mod:`rdml.estimators.image_steps`.
    repair_ : str or None
    edges_, pixel_weight_ : float or None
    distance_, vote_ : str
    n_neighbors_ : int
    power_, shrinkage_, strength_ : float
        The hyperparameters used, whether given or chosen.
    denoiser_ : LowRankDenoiser or None
        The denoiser whose loss is ``repair_``.
    metric_ : RDML or JoinedMetric
        Fitted to what the steps before it give. A stack's holds two RDMLs.
    label_noise_ : float
        For the calibrated vote, the estimated fraction of labels that are wrong. Where
        classes overlap, some of that is counted too.
    suspects_ : ndarray of bool, of shape (n_samples,)
        The training samples that were set aside, as their labels are probably wrong.
    cv_results_ : dict of ndarrays, or None
        A row for each trial: which setting it was ``"choosing"``, all the
        hyperparameters, held-out ``"accuracy"``, the ``"gain"`` in score over the
        default, the gain ``"needed"``, and whether it was ``"chosen"``. None if there
        was no search. Where labels seem wrong, the shrinkage and strength are chosen
        again later, so ``shrinkage_`` and ``strength_`` may differ from the last chosen
        row's.
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Set if X has string column names.

    Examples
    --------
    >>> from rdml import RDMLClassifier, datasets
    >>> X, y = datasets.load_orl(return_X_y=True)
    >>> model = RDMLClassifier().fit(X[::2], y[::2])
    >>> damaged = datasets.salt_and_pepper(X[1::2], 0.2, random_state=0)
    >>> model.score(damaged, y[1::2]) > 0.9
    True
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    _held_out: Array | None
    _scorer: Callable[[Array], Array] | None = None  # built on first use; never stored

    def __init__(
        self,
        *,
        repair: str | None = "auto",
        power: float | str = "auto",
        edges: float | str | None = "auto",
        features: Any = None,
        pixel_weight: float | str = "auto",
        distance: str = "auto",
        n_neighbors: int | str = "auto",
        vote: str = "auto",
        shrinkage: float | str = "auto",
        strength: float | str = "auto",
        scale_features: bool | str = "auto",
        cv: Any = "auto",
        class_weight: dict[Any, float] | str | None = None,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.repair = repair
        self.power = power
        self.edges = edges
        self.features = features
        self.pixel_weight = pixel_weight
        self.distance = distance
        self.n_neighbors = n_neighbors
        self.vote = vote
        self.shrinkage = shrinkage
        self.strength = strength
        self.scale_features = scale_features
        self.cv = cv
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the hyperparameters, and then learn from all the samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Or a stack of images, of shape (n_samples, height, width) or (n_samples,
            height, width, 3); every other method then takes images of that size. NaN
            means missing, unless ``repair=None``. From 40,000 rows the hyperparameters
            are chosen on a sample, unless `cv` is your own splits.
        y : array-like of shape (n_samples,)
            Labels of at least two classes, one of which has two samples or more.
        sample_weight, groups : array-like of shape (n_samples,), optional
            As in :meth:`RDML.fit`.

        Returns
        -------
        self
        """
        seed, X = _validation.integer_seed(self.random_state), _stacks.as_array(X)
        stack_steps = self._stack_steps(X, seed) if _stacks.is_stack(X) else []
        X = _flat(X, stack_steps)
        data = self._labelled(X, y, sample_weight, groups)
        _validation.encode_labels(data.labels)  # for its errors
        self._check_settings(*data.rows.shape)
        wanted = self._wanted(data.rows, images=bool(stack_steps))
        tuning = TuningSet.of(data, seed)
        # This fits the repair now, and the other steps before the metric when asked.
        fronts = Fronts(tuning, self.repair, stack_steps, seed, self.verbose)
        repairs = list(fronts.repairs)
        table = self._tune_and_fit(data, tuning, wanted, repairs, fronts, seed)
        self.cv_results_ = table

        self._note_input(X, data.rows)
        for step in self.pipeline_[0], self.denoiser_:
            if step is not None:
                validate_data(step, X, skip_check_array=True)  # the columns' names
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add samples, of known classes or new ones, and learn the metric again.

        The first call is `fit`. Later calls keep the steps before the metric as they
        are, which is most of the work. They tune, fit and calibrate the rest again, on
        all the samples so far and with ``cv="auto"``. So add samples in batches.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            One sample is enough for a new class.
        classes : array-like, optional
            Not needed, as a class joins `classes_` with its first sample. If given, it
            must hold every label in `y`.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        if classes is not None and len(others := np.setdiff1d(y, classes)):
            raise ValueError(f"y has labels that are not in classes: {others[:5]}.")
        if not hasattr(self, "pipeline_"):
            return self.fit(X, y, sample_weight)
        data = self._labelled(self._queries(X), y, sample_weight)
        _validation.check_labels(data.labels)
        data, front = self._training_data().plus(data), self._halves()[0]
        tuning = TuningSet.of(data, self._seed)
        rows = through(front, tuning.data.rows)
        wanted = {name: getattr(self, f"{name}_") for name in SETTINGS}
        wanted |= {name: getattr(self, name) for name in METRIC_SETTINGS}
        if not self.edges_:  # which are levelled for one distance
            wanted["distance"] = self.distance
        if self.pixel_weight_ is not None:
            wanted |= self._for_images()
        repairs = [self.repair_]
        self._tune_and_fit(
            data, tuning, wanted, repairs, lambda _: (front, rows), self._seed
        )
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the class with the highest probability.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        rows, c = self._queries(X), len(self.classes_)
        best = through(
            self.pipeline_.steps, rows, self._title, c, lambda p: p.argmax(axis=1)
        )
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the probability of each class, given that it is one of the known ones.

        These are calibrated for labels as noisy as the training labels were. With the
        "plain" or the "kriging" vote, they are only fractions of the vote.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        rows = self._queries(X)
        return through(self.pipeline_.steps, rows, self._title)

    def score_samples(self, X: ArrayLike) -> Array:
        """Score how much each sample resembles some known class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            Low for a stranger; see :func:`rdml.posterior.familiarity`. A sample that is
            all NaN gets the lowest score.
        """
        rows = self._queries(X)
        if self._scorer is None:
            known = self._training_data().rows
            self._scorer = _strangers.scorer(self.pipeline_.steps, known)
        return self._scorer(rows)

    def is_known(self, X: ArrayLike, false_reject_rate: float = 0.05) -> Array:
        """Tell whether each sample is of a known class, rather than a stranger.

        The threshold on `score_samples` is set on held-out training samples. So the
        first call after a fit is slow: it fits the metric again for each of ten folds.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        false_reject_rate : float, default=0.05
            The fraction of samples of known classes that may be taken for strangers, if
            they are no more damaged than the training samples were.

        Returns
        -------
        ndarray of bool, of shape (n_samples,)
        """
        _validation.check_number("false_reject_rate", false_reject_rate, 1)
        scores = self.score_samples(X)
        if self._held_out is None:
            data = self._training_data()
            weights = _trusted(data, self.suspects_[data.given])
            self._held_out = _strangers.held_out_scores(
                *self._halves(), data, weights, self._seed
            )
        return scores >= _strangers.threshold(self._held_out, false_reject_rate)

    def transform(self, X: ArrayLike) -> Array:
        """Repair samples, and map them to where the learned distance is Euclidean.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Rows have length 1 if the distance is the cosine. float32 for float32
            input, and otherwise float64.
        """
        rows = self._queries(X)
        return through(self.pipeline_.steps[:-1], rows, self._title)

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
            Row numbers in the training data, counted on through every `partial_fit`.
        """
        rows = self._queries(X)
        Z = through(self.pipeline_.steps[:-1], rows, self._title).astype(float)
        k = (
            min(self.n_neighbors_, len(self._mapped))
            if n_neighbors is None
            else n_neighbors
        )
        index = NearestNeighbors(algorithm="brute").fit(self._mapped)
        distances, found = index.kneighbors(Z, k)
        found = np.flatnonzero(self._training.given)[found] if self._training else found
        return (distances, found) if return_distance else found

    def explain(self) -> str:
        """Say what was chosen, and what each alternative scored.

        Returns
        -------
        str
            Lines to print. A star marks each choice. Gains are in points of smoothed
            1-NN accuracy, or for the number of neighbours, of plain accuracy.
        """
        check_is_fitted(self, "pipeline_")
        used = SETTINGS[:-1] if self.pixel_weight_ is None else SETTINGS
        lines = [", ".join(f"{name}={getattr(self, name + '_')!r}" for name in used)]
        lines += explained(self.cv_results_) if self.cv_results_ else []
        if self.suspects_.any():
            lines.append(
                f"{self.label_noise_:.0%} of the labels seem wrong, and the "
                f"{self.suspects_.sum()} samples in suspects_ were set aside."
            )
        return "\n".join(lines)

    @property
    def metric_(self) -> RDML | image_steps.JoinedMetric:
        """The pipeline's metric."""
        return self.pipeline_["metric"]

    @property
    def denoiser_(self) -> LowRankDenoiser | None:
        """The denoiser that repairs every sample, or None if ``repair_`` is None."""
        step = self.pipeline_.named_steps.get("repair")
        return step.denoiser_ if isinstance(step, steps.GuardedRepair) else step

    def _tune_and_fit(
        self,
        data: Labelled,
        tuning: TuningSet,
        wanted: Settings,
        repairs: list[str | None],
        fronts: Callable[[Settings], tuple[Chain, Array]],
        seed: int,
    ) -> dict[str, Array] | None:
        """Settle what is `wanted`, and fit the pipeline. Return the table of trials.

        `fronts` gives the steps before the metric, and their output on `tuning`.
        """
        chosen, table = wanted, None
        cv: Any = "auto"
        calibration = Calibration(None, 0.0, np.zeros(len(tuning.data.rows), bool))
        if wanted["vote"] == "calibrated" or "auto" in map(wanted.get, SETTINGS):
            tuner = ClassifierTuner(
                tuning, wanted, lambda s: views(*fronts(s)), self.verbose
            )
            chosen = tuner.choose(repairs)
            if chosen["vote"] == "calibrated":
                chosen, calibration = tuner.calibrate(chosen)
            if not isinstance(data.cv, str | Integral):  # is_known must use them too
                cv = [tuple(split) for split in tuner.splits]
            table = columns(tuner.table)
            del tuner

        front, rows = fronts(chosen)
        if len(rows) < len(data.rows):
            rows = through(front, data.rows)
        suspects = np.zeros(len(rows), bool)
        suspects[tuning.which] = calibration.suspects
        tail = self._tail(front, chosen, calibration, seed)
        tail, mapped = fit_chain(tail, rows, data.labels, _trusted(data, suspects))

        for name in SETTINGS:
            setattr(self, f"{name}_", chosen[name])
        self.pipeline_, self.classes_ = Pipeline([*front, *tail]), tail[-1][1].classes_
        # A label that is drawn afresh can be right by chance.
        self.label_noise_ = calibration.noise * (1 - 1 / len(self.classes_))
        self.suspects_ = np.zeros(len(data.given), bool)
        self.suspects_[data.given] = suspects
        self._training: Labelled | None = deepcopy(data._replace(cv=cv))
        self._mapped, self._seed = mapped.astype(float, copy=False), seed
        self._held_out = self._scorer = None
        return table

    def _labelled(self, X: ArrayLike, y: ArrayLike, *more: Any) -> Labelled:
        finite = True if self.repair is None else "allow-nan"
        return _validation.labelled(self, X, y, *more, ensure_all_finite=finite)

    def _queries(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "pipeline_")
        X = _flat(X, self.pipeline_.steps)
        return self._new_rows(X, nan="repair" in self.pipeline_.named_steps)

    @property
    def _title(self) -> str | None:
        return "queries" if self.verbose else None

    def _stack_steps(self, X: ArrayLike, seed: int) -> Chain:
        """Return the fitted step that flattens a stack, and the one to describe it."""
        if self.edges not in (None, "auto") or self.distance == "euclidean":
            raise ValueError(
                'edges and distance="euclidean" are for flat rows. Leave them out, or '
                "flatten the images with X.reshape(len(X), -1)."
            )
        flatten = image_steps.Flatten().fit(X)
        features = image_steps.ImageFeatures(flatten.image_shape_, self.features, seed)
        return [("flatten", flatten), ("features", features)]

    def _tail(
        self, front: Chain, chosen: Settings, calibration: Calibration, seed: int
    ) -> Chain:
        """Return the metric and the steps after it, unfitted."""
        shared = {name: chosen[name] for name in METRIC_SETTINGS}
        if chosen["edges"] and chosen["scale_features"] == "auto":
            shared["scale_features"] = False
        vote = steps.NeighbourVote(
            chosen["n_neighbors"],
            chosen["vote"],
            self.class_weight,
            calibration.coef,
            calibration.noise,
        )
        length = [("length", steps.UnitLength())] * (chosen["distance"] == "cosine")
        metric = RDML(**shared, random_state=seed)
        if features := dict(front).get("features"):
            weight = chosen["pixel_weight"]
            joined = image_steps.JoinedMetric(features.n_pixels_, weight, metric)
            return [("metric", joined), ("vote", vote)]
        return [("metric", metric), *length, ("vote", vote)]

    def _halves(self) -> tuple[Chain, Chain]:
        """Return the steps before the metric, and the rest."""
        i = list(self.pipeline_.named_steps).index("metric")
        return self.pipeline_.steps[:i], self.pipeline_.steps[i:]

    def _training_data(self) -> Labelled:
        if self._training is None:
            raise ValueError(
                "This model was stored without its training samples, which "
                "partial_fit, score_samples and is_known need. Fit it again."
            )
        return self._training

    def _wanted(self, rows: Array, images: bool) -> Settings:
        """Return the hyperparameters, with "auto" only where there is a choice."""
        wanted = {name: getattr(self, name) for name in (*SETTINGS, "scale_features")}
        signed = np.any(rows < 0)
        if self.power == "auto" and signed:
            wanted["power"] = 1.0
        # These two would mean something else for other features.
        settled = self.shrinkage != "auto" or self.scale_features not in ("auto", False)
        if self.edges == "auto" and (signed or settled or rows.shape[1] < EDGE_PIXELS):
            wanted["edges"] = None
        wanted |= self._for_images() if images else {"pixel_weight": None}
        if self.vote == "auto":
            wanted["vote"] = "calibrated" if self.n_neighbors == "auto" else "plain"
        if self.n_neighbors == "auto":
            wanted["n_neighbors"] = USUAL_NEIGHBOURS[wanted["vote"]]
        return wanted

    def _for_images(self) -> Settings:
        """Return the hyperparameters that mean something else for a stack."""
        return {
            "edges": None,
            "distance": "cosine",
            "pixel_weight": self.pixel_weight,
            "power": 1.0 if self.power == "auto" else self.power,
            "scale_features": self.scale_features not in ("auto", False),
        }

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
        _stacks.check_weight(self.pixel_weight, auto=True)
        _validation.check_choice("vote", self.vote, ("auto", *steps.VOTES))
        if self.n_neighbors != "auto":
            _validation.check_count("n_neighbors", self.n_neighbors)
            if int(self.n_neighbors) > n_samples:
                raise ValueError(
                    f"n_neighbors={self.n_neighbors} is above the limit of "
                    f"{n_samples}, the number of training samples."
                )
        _validation.check_metric(self)
        _validation.check_splits(self.cv)

    def _to_store(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scorer"}

    @property
    def _n_features_out(self) -> int:
        return self.metric_._n_features_out

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.repair is not None
        return tags


def _flat(X: ArrayLike, chain: Chain) -> Any:
    """Return images as rows, if these steps are for a stack."""
    flatten = dict(chain).get("flatten")
    return _stacks.flattened(X, flatten.image_shape_) if flatten else X


def _trusted(data: Labelled, suspects: Array) -> Array:
    """Return the samples' weights, with 0 where the label is probably wrong."""
    return ~suspects * (1.0 if data.weights is None else data.weights)
