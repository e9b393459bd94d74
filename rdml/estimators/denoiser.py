"""The LowRankDenoiser estimator: repair samples against a robust low-rank fit."""

from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state
from tqdm import tqdm

from rdml import _validation, imputation, losses, lowrank, mixture, outliers, overreach
from rdml._blocks import by_blocks, in_parallel_blocks
from rdml._typing import Array, Seed
from rdml._validation import NUMBERS
from rdml.estimators._base import Estimator
from rdml.selection.samples import describe
from rdml.units import divisors, quantiles, robust_units, spans

MAX_FIT_SAMPLES = 4000  # more hardly improve a hundred axes
LEAST_PIXELS = 64  # fewer features are a table, whatever their units
DESCRIBED_SAMPLES = 256  # for the low-rank fit of such a table, which repairs nothing
MAX_GAUSSIAN_FEATURES = 512  # a size limit: a full covariance costs the cube of this
TRUSTED = 0.99  # an entry with this weight is returned exactly as it came


class LowRankDenoiser(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Repair damaged and missing entries of images and tables.

    Each entry becomes w·x + (1 − w)·m, where m is the model's prediction and w is the
    IRLS weight that the loss gives x. NaN means missing, and gets w = 0. Each sample is
    repaired on its own, whatever else is in its batch.

    Images are predicted by a robust low-rank model. Under the default loss, a *table*
    is treated otherwise: each entry is predicted from the rest of its row
    (:mod:`rdml.imputation`), and is kept unless it is an outlier by its own column's
    standard (:mod:`rdml.outliers`). Rare categories, counts and long tails are kept.
    Data is a table if it has fewer than 64 features, features of unlike ranges, counts,
    or no axes above the noise. Beyond 512 features, the low-rank model predicts it.

    Parameters
    ----------
    loss : {"mixture", "cautious", "huber", "l21"}, default="mixture"
        "mixture" weighs an entry by the probability that it is an inlier. It removes
        dead pixels, specks and plain blocks, and leaves the rest alone. "cautious"
        removes only gross errors; the mixture gives way to it if what it would
        remove is patterned, like the data. "huber" draws in every
        large residual, so it alters clean data too. "l21" does the same to whole
        samples, with one weight for each.
    max_rank : int, default=100
        The rank is the number of axes that stand above the noise, up to this, and up
        to half the number of samples or of features.
    scale_features : bool or "auto", default="auto"
        Whether each feature is measured in units of its own range. "auto" keeps one
        unit for all if many ranges are near the widest, as those of pixels are.
    keep : array-like of int, optional
        Features whose values are never changed, though NaN in them is filled in. They
        take no part in judging the others.
    tol : float, default=0.04
        Sweeps stop when the predictions move by less than this fraction of ``scale_``,
        and the mean weight by less than a tenth of it.
    max_iter : int, default=50
        The most sweeps in `fit`. A new sample gets as many, after those that lower the
        singular value threshold λ to its fitted value.
    random_state : int, RandomState or None, default=0
        Draws the starting axes.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    loss_ : str
        The loss in use: `loss`, or "cautious" if the mixture gave way to it.
    model_ : rdml.lowrank.Model
        The low-rank fit, to ``(X - offset_) / unit_``. It and the attributes below
        describe a table too, though up to 512 features they do not repair it. Below 64
        features, they come from at most 256 of its rows.
    offset_, unit_ : ndarray of shape (n_features,)
    rank_ : int
    scale_ : float
        The mean absolute residual of inliers, as a fraction of ``unit_``.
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
        keep: ArrayLike | None = None,
        tol: float = 0.04,
        max_iter: int = 50,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.max_rank = max_rank
        self.scale_features = scale_features
        self.keep = keep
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
            than 4,000, that many are fitted; of near-copies with 64 or more features,
            only one.
        y : ignored

        Returns
        -------
        self
        """
        self._check_settings()
        rows = check_array(
            _validation.unmasked(X),
            dtype=NUMBERS,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2,
            estimator=self,
        )
        if len(keep := np.ravel([] if self.keep is None else self.keep)):
            _validation.check_indices(keep, rows.shape[1], "features")
        rng = check_random_state(self.random_state)
        some = _draw_rows(rows)  # these are copied when needed, so no copy is held
        rank = min(self.max_rank, max(min(len(some), rows.shape[1]) // 2, 1))
        V = rng.standard_normal((rank, len(some))).astype(np.float32)

        new = copy(self)  # so that a fit that fails leaves the last one whole
        new._note_input(X, rows[some])
        samples, mixed = new._examine(rows[some], self.loss), self.loss == "mixture"
        narrow = mixed and rows.shape[1] < LEAST_PIXELS
        part = slice(DESCRIBED_SAMPLES if narrow else None)
        last = new._attempt(samples.only(part), V[:, part])
        if (
            mixed
            and not narrow
            and overreach.overreaches(samples, last.M, last.W, V[:10])
        ):
            # If the rare values are data, the units must make room for them.
            del samples, last
            samples = new._examine(rows[some], "cautious", fenced=False)
            last = new._attempt(samples, V)
        new._fit_fences(rows, some, samples, last)
        self.__dict__, self._keep = new.__dict__, keep.astype(int)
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
            within the range of the training data: each feature's own, in a table or if
            it has its own unit.
        """
        return self._apply(self._new_rows(X, nan=True))

    def weights(self, X: ArrayLike) -> Array:
        """Return the IRLS weight that `transform` gives each entry.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            From 0, for an entry that is replaced, to 1, for one that is kept.
        """
        rows = self._new_rows(X, nan=True)
        weights: Array = np.empty(rows.shape, _validation.float_type(rows))

        def weigh(block: slice) -> None:
            weights[block] = self._repair_block(rows[block])[1]

        in_parallel_blocks(weigh, rows.shape, self.verbose)
        return weights

    def _examine(self, rows: Array, loss: str, fenced: bool = True) -> losses.Samples:
        """Keep the units and the background, and return the samples in those terms."""
        self._units = units = robust_units(rows, self.scale_features, fenced)
        self.loss_, self.offset_, self.unit_ = loss, units.offset, units.unit
        self.scale_features_ = not units.shared
        X, missing = units.columns(rows)
        self._background = mixture.background_value(X)
        self._margin = mixture.margin(X, self._background)
        return losses.examine(X, missing, loss, self._background, self._margin)

    def _attempt(self, samples: losses.Samples, V: Array) -> lowrank.Sweep:
        """Sweep until the low-rank fit settles, and keep it."""
        log: list[tuple[int, float, float]] = []

        def settled(sweep: lowrank.Sweep) -> bool:
            log.append((len(sweep.model.s), sweep.model.noise.scale, sweep.model.lam))
            bar.update()
            return sweep.change <= self.tol or len(log) == self.max_iter

        title = f"{self.loss_} fit"
        with tqdm(desc=title, unit="sweep", disable=not self.verbose) as bar:
            # A loop would hold each sweep's arrays all through the next.
            last = next(filter(settled, lowrank.sweeps(samples, self.loss_, V)))
        rank, scale, threshold = map(np.array, zip(*log, strict=True))
        self.history_ = {"rank": rank, "scale": scale, "threshold": threshold}
        self.model_, self.n_iter_ = last.model, len(log)
        self.rank_, self.scale_ = len(last.model.s), last.model.noise.scale
        return last

    def _fit_fences(
        self, rows: Array, some: Array, samples: losses.Samples, last: lowrank.Sweep
    ) -> None:
        """Choose the features to judge as a table's, and fit their fences."""
        X, missing = samples.X, ~samples.seen
        # What kind of data it is does not depend on the units that were asked for.
        auto = self.scale_features == "auto"
        units = self._units if auto else robust_units(rows[some], "auto", True)
        table = self.loss == "mixture" and (
            len(X) < LEAST_PIXELS
            or not (units.shared and self.rank_)
            or overreach.is_counts(X[:, :100], self._background)
        )
        self._gaussian, own = None, np.full(len(X), table)
        if table and len(X) <= MAX_GAUSSIAN_FEATURES:
            self._gaussian, self._fences, self._known = outliers.fit(X, missing)
            rows = np.where((self._known == X).T, rows[some], np.nan)
        else:
            if self.loss == "mixture" and np.isnan(self._background):
                own |= overreach.foreign_features(samples, last)
            # The fit has seen its residuals, so the spread of values is a safer scale.
            R = X[own] - quantiles(X[own], 0.5)
            rate = np.sum(np.abs(R) > 1) / max(R.size, 1)
            self._fences = outliers.fences(X[own], R, missing[own], rate)
            rows = rows[some]
        axis = 0 if table or self.scale_features_ else None
        self._own, self._limits = own, (np.nanmin(rows, axis), np.nanmax(rows, axis))

    def _unusual(self, rows: Array) -> Array:
        """Tell which entries of a table's features are even halfway to their fences."""
        strict = copy(self)
        strict._fences = self._fences._replace(widths=self._fences.widths / 2)
        distrusted = by_blocks(lambda block: strict._repair_block(block)[1] < 1, rows)
        return distrusted & self._own & ~np.isnan(rows)

    def _apply(self, rows: Array) -> Array:
        """Transform rows that are already checked."""
        return self._repair(rows)[0]

    def _repair(self, rows: Array) -> tuple[Array, Array]:
        """Return the repair of validated rows, and each one's mean distrust."""
        repaired: Array = np.empty(rows.shape, _validation.float_type(rows))
        distrust = np.empty(len(rows))

        def repair(block: slice) -> None:
            repaired[block], weights = self._repair_block(rows[block])
            seen = np.sum(~np.isnan(rows[block]), axis=1)
            distrust[block] = (seen - weights.sum(axis=1)) / np.maximum(seen, 1)

        in_parallel_blocks(repair, rows.shape, self.verbose)
        return repaired, distrust

    def _repair_block(self, rows: Array) -> tuple[Array, Array]:
        X, missing = self._units.columns(rows)
        kept, missing[self._keep] = ~missing[self._keep], True
        if model := self._gaussian:
            W = outliers.weights(outliers.excess(model, self._fences, X, missing))
            M = imputation.impute(model, self._known, X, missing | (W < TRUSTED))
        else:
            samples = losses.examine(
                X, missing, self.loss_, self._background, self._margin
            )
            M, W = lowrank.repair(
                samples, self.loss_, self.model_, self.tol, self.max_iter
            )
            own = self._own
            W[own] = outliers.weights(self._fences.excess(X[own], X[own] - M[own]))
        W[missing] = 0
        W[self._keep] = kept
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
        return tags


def _draw_rows(rows: Array) -> Array:
    """Return the numbers of the rows to fit, among which every column has a value."""
    if rows.shape[1] < LEAST_PIXELS:  # in a table, how often a row occurs is evidence
        order = drawn = describe(rows / divisors(spans(rows)), 0).order
    else:
        samples = describe(rows, 0)
        order, drawn = samples.order, samples.originals
    drawn = drawn[:MAX_FIT_SAMPLES]
    lacking = np.flatnonzero(np.isnan(rows[drawn]).all(axis=0))
    seen = ~np.isnan(rows[np.ix_(order, lacking)])
    if len(empty := lacking[~seen.any(axis=0)]):
        raise ValueError(
            f"Column {empty[0]} of X is all NaN, so nothing can fill it in."
        )
    return np.r_[drawn, order[np.unique(seen.argmax(axis=0))]]
