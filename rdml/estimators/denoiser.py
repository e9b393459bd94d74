"""The LowRankDenoiser estimator: repair samples against a robust low-rank fit."""

from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from rdml import _validation, losses, lowrank, mixture
from rdml._typing import Array, Seed
from rdml._validation import NUMBERS
from rdml.estimators import _units
from rdml.estimators._blocks import for_each_block
from rdml.estimators._sampling import spread
from rdml.overreach import overreaches

MAX_FIT_SAMPLES = 4000  # more hardly improve a hundred axes
TRUSTED = 0.99  # an entry with this weight is returned exactly as it came


class _Fit(NamedTuple):
    loss: str
    units: _units.Units
    background: float
    samples: losses.Samples
    last: lowrank.Sweep
    history: dict[str, Array]


class LowRankDenoiser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Repair damaged and missing entries against a robust low-rank model.

    Each entry becomes w·x + (1 − w)·m, where m is the model's prediction and w is the
    trust that the loss puts in x. NaN means missing, and gets w = 0. Each sample is
    repaired on its own, whatever else is in its batch.

    Parameters
    ----------
    loss : {"mixture", "cautious", "huber", "l21"}, default="mixture"
        "mixture" weighs an entry by the probability that it is sound. It removes
        dead pixels, specks and plain blocks, and leaves the rest alone. "cautious"
        removes only gross errors; the mixture gives way to it if it finds no axes, or
        if what it would remove is patterned, like the data. "huber" draws in every
        large residual, so it alters clean data too. "l21" does the same to whole
        samples, with one weight for each.
    max_rank : int, default=100
        The rank is the number of axes that stand above the noise, up to this, and up
        to half the number of samples or of features.
    scale_features : bool or "auto", default="auto"
        Whether each feature is measured in units of its own range. "auto" keeps one
        unit for all if many ranges are near the widest, as those of pixels are.
    tol : float, default=0.04
        Sweeps stop when the predictions move by less than this share of ``scale_``,
        and the mean weight by less than a tenth of it.
    max_iter : int, default=50
        The most sweeps in `fit`, and for a new sample once its λ has cooled.
    random_state : int, RandomState or None, default=0
        Draws the starting axes.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    loss_ : str
        The loss in use: `loss`, or "cautious" if the mixture gave way to it.
    model_ : rdml.lowrank.Model
        The fit, to ``(X - offset_) / unit_``.
    offset_, unit_ : ndarray of shape (n_features,)
    rank_ : int
    scale_ : float
        The mean absolute residual of trusted entries, as a share of ``unit_``.
    scale_features_ : bool
        Whether the features have units of their own.
    history_ : dict of ndarrays
        The ``"rank"``, ``"scale"`` and ``"threshold"`` λ after each sweep of `fit`.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Set if X has string column names.

    Examples
    --------
    >>> from rdml import LowRankDenoiser, datasets
    >>> clean, _ = datasets.make_lit_surfaces(random_state=0)
    >>> damaged = datasets.zero_pixels(clean, 0.5, random_state=0)
    >>> repaired = LowRankDenoiser().fit_transform(damaged)
    >>> bool(abs(repaired - clean).mean() < abs(damaged - clean).mean() / 10)
    True
    """

    def __init__(
        self,
        loss: str = "mixture",
        *,
        max_rank: int = 100,
        scale_features: bool | str = "auto",
        tol: float = 0.04,
        max_iter: int = 50,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.max_rank = max_rank
        self.scale_features = scale_features
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the model, from samples that may themselves be damaged.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            At least two samples, and at least one value of every feature. Of more
            than 4,000, an even spread of that many is fitted.
        y : ignored

        Returns
        -------
        self
        """
        self._check_settings()
        _validation.check_flat(X)
        rows = check_array(
            X,
            dtype=NUMBERS,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2,
            estimator=self,
        )
        rng = check_random_state(self.random_state)
        rows = _draw_rows(rows)
        rank = min(self.max_rank, max(min(rows.shape) // 2, 1))
        V = rng.standard_normal((rank, len(rows))).astype(np.float32)

        fit = self._attempt(rows, self.loss, V)
        if self.loss == "mixture":
            patterned = overreaches(fit.samples, fit.last.M, fit.last.W, V[:10])
            if patterned or not len(fit.last.model.s):
                # If the rare values are data, the units must make room for them.
                fit = self._attempt(rows, "cautious", V, fenced=not patterned)

        # State changes only here, so a fit that fails leaves the last one whole.
        validate_data(self, X, skip_check_array=True)
        self.loss_, self.model_, self.history_ = fit.loss, fit.last.model, fit.history
        self.rank_, self.scale_ = len(self.model_.s), self.model_.noise.scale
        self.offset_, self.unit_ = fit.units.offset, fit.units.unit
        self.scale_features_, self.n_iter_ = (
            not fit.units.shared,
            len(fit.history["rank"]),
        )
        self._units, self._background = fit.units, fit.background
        axis = None if fit.units.shared else 0
        self._limits = np.nanmin(rows, axis), np.nanmax(rows, axis)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Repair samples, a block at a time.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            float32 for float32 input, and otherwise float64. Predictions are kept
            within the range of the training data: each feature's own, if it has its
            own unit.
        """
        return self._repair(self._check_rows(X))[0]

    def weights(self, X: ArrayLike) -> Array:
        """Return the trust that `transform` puts in each entry.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            From 0, for an entry that is replaced, to 1, for one that is kept.
        """
        rows = self._check_rows(X)
        weights: Array = np.empty(rows.shape, _validation.float_type(rows))

        def weigh(block: slice) -> None:
            weights[block] = self._repair_block(rows[block])[1]

        for_each_block(weigh, rows.shape, self.verbose)
        return weights

    def _attempt(self, rows: Array, loss: str, V: Array, fenced: bool = True) -> _Fit:
        """Sweep until the fit settles."""
        units = _units.robust_units(rows, self.scale_features, fenced)
        X, missing = units.columns(rows)
        background = mixture.background_value(X)
        samples = losses.examine(X, missing, loss, background)
        sweeps, log = islice(lowrank.sweeps(samples, loss, V), self.max_iter), []
        for sweep in tqdm(
            sweeps, f"{loss} fit", unit="sweep", disable=not self.verbose
        ):
            log.append((len(sweep.model.s), sweep.model.noise.scale, sweep.model.lam))
            if sweep.change <= self.tol:
                break
        rank, scale, threshold = map(np.array, zip(*log, strict=True))
        history = {"rank": rank, "scale": scale, "threshold": threshold}
        return _Fit(loss, units, background, samples, sweep, history)

    def _check_rows(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "model_")
        return _validation.new_rows(self, X, nan=True)

    def _repair(self, rows: Array) -> tuple[Array, Array]:
        """Return the repair of validated rows, and each one's mean distrust."""
        repaired: Array = np.empty(rows.shape, _validation.float_type(rows))
        distrust = np.empty(len(rows))

        def repair(block: slice) -> None:
            repaired[block], weights = self._repair_block(rows[block])
            seen = np.sum(~np.isnan(rows[block]), axis=1)
            distrust[block] = (seen - weights.sum(axis=1)) / np.maximum(seen, 1)

        for_each_block(repair, rows.shape, self.verbose)
        return repaired, distrust

    def _repair_block(self, rows: Array) -> tuple[Array, Array]:
        X, missing = self._units.columns(rows)
        samples = losses.examine(X, missing, self.loss_, self._background)
        M, W = lowrank.repair(samples, self.loss_, self.model_, self.tol, self.max_iter)
        W[W >= TRUSTED] = 1
        given, predicted = self._units.rows(X), self._units.rows(M)
        repaired = lowrank.blend(given, predicted.clip(*self._limits), W.T)
        return np.where(W.T == 1, rows, repaired), W.T

    def _check_settings(self) -> None:
        _validation.check_choice("loss", self.loss, losses.LOSSES)
        _validation.check_count("max_rank", self.max_rank)
        _validation.check_choice(
            "scale_features", self.scale_features, ("auto", True, False)
        )
        _validation.check_number("tol", self.tol)
        _validation.check_count("max_iter", self.max_iter)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _draw_rows(rows: Array) -> Array:
    """Return the rows to fit, among which every column has a value."""
    drawn = spread(rows, MAX_FIT_SAMPLES)
    for j in np.flatnonzero(np.isnan(rows[drawn]).all(axis=0)):
        if not np.isnan(rows[drawn, j]).all():
            continue  # a row added for an earlier column has it
        seen = np.flatnonzero(~np.isnan(rows[:, j]))
        if not len(seen):
            raise ValueError(f"Column {j} of X is all NaN, so nothing can fill it in.")
        drawn = np.r_[drawn, seen[spread(rows[seen], 1)]]
    return rows[drawn]
