"""The RobustDictionaryLearning estimator: RD-STL's objective, by reweighting."""

import warnings
from itertools import islice
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import (
    Tags,
    check_array,
    check_consistent_length,
    check_random_state,
    column_or_1d,
    gen_batches,
)
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from rdml import _validation, irls, pursuit
from rdml._typing import Array, Seed
from rdml.estimators._sampling import spread

ZETA = 1e-10  # for samples whose median length is 1
SUPPORT = 1e-3  # smoothed rows never reach 0; this share of the longest counts as 0


class RobustDictionaryLearning(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Learn atoms under an ℓ2,1 loss, with an ℓ2,1 penalty that switches atoms off.

    Minimises Σᵢ‖xᵢ − Daᵢ‖ + Σₖ λₖ Σⱼ‖row j of Aₖ‖ over atoms of length at most 1, by
    the reweighting of Wang, Nie and Huang (2013). The samples are not centred. All
    the samples of a block share a few atoms, so a code is not sparse among those.

    Parameters
    ----------
    n_atoms : int, optional
        The budget of atoms, at most the number of samples. By default the least of
        100 and the numbers of samples and of features.
    alpha : float or "auto", default="auto"
        A block of n samples has the penalty λ = alpha·√n, so alpha is from 0 to 1 for
        data of any scale. An atom needs more than λ² samples to pay for it. "auto"
        takes λ just above what noise could pay, 1.2(1 + √(n/n_features)), but at most
        0.7 of the λ that zeroes the block.
    class_blocks : bool, default=False
        Whether each class of `y` is a block, with atoms of its own choosing.
    tol : float, default=1e-4
        Stop when an iteration lowers the objective by less than this share of
        itself, or of n_samples times the median sample's length if that is smaller.
    max_iter : int, default=1000
    random_state : int, RandomState or None, default=0
        Draws the starting atoms, which are random blends of a block's samples.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    components_ : ndarray of shape (n_atoms, n_features)
        The atoms, most used first. Those in use have length 1, and the rest are 0.
        If the budget allows, each block has orthogonal atoms of its own.
    support_ : ndarray of bool, of shape (n_blocks, n_atoms)
        Which atoms each block uses. Blocks are in the order of the sorted labels.
    penalties_ : ndarray of shape (n_blocks,)
        Each block's λ.
    residuals_ : ndarray of shape (n_samples,)
        Each training sample's ‖x − Da‖ within its block.
    history_ : dict of ndarrays
        The smoothed ``"objective"`` after each iteration, which never rises.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Set if X has string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from rdml import RobustDictionaryLearning
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 50))
    >>> X[:10] = 10 * rng.normal(size=(10, 50))
    >>> model = RobustDictionaryLearning(3).fit(X)
    >>> np.flatnonzero(model.residuals_ > 20)
    array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])
    """

    def __init__(
        self,
        n_atoms: int | None = None,
        *,
        alpha: float | str = "auto",
        class_blocks: bool = False,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.n_atoms = n_atoms
        self.alpha = alpha
        self.class_blocks = class_blocks
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the atoms.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,), optional
            Used only with `class_blocks`. Give unlabelled samples a label of their
            own, such as -1.

        Returns
        -------
        self
        """
        _validation.check_flat(X)
        rows = check_array(X, dtype=float, estimator=self)
        n_atoms = self._check_settings(*rows.shape)
        members = [block[spread(rows[block])] for block in self._members(rows, y)]
        unit = _typical_length(rows)
        blocks = [rows[block].T / unit for block in members]
        lams = self._penalties(blocks)

        start = _start(blocks, n_atoms, check_random_state(self.random_state))
        D, codes, objective = self._solve(blocks, lams, *start)
        D, codes = _fewest_atoms(D, codes)
        usage = np.array([irls.smooth_lengths(A.T) for A in codes])
        support = usage > np.array([_cutoff(A) for A in codes])[:, None]
        residuals = np.empty(len(rows))
        for block, X_k, A in zip(members, blocks, codes, strict=True):
            residuals[block] = unit * irls.smooth_lengths(X_k - D @ A)
        order = np.argsort(-irls.smooth_lengths(usage * support), kind="stable")
        usage, support = usage[:, order], support[:, order]
        D = D[:, order] * support.any(axis=0)

        # State changes only here, so a fit that fails leaves the last one whole.
        validate_data(self, X, skip_check_array=True)
        self.components_, self.support_, self.penalties_ = D.T, support, np.array(lams)
        self.residuals_, self.n_iter_ = residuals, len(objective)
        self.history_ = {"objective": unit * np.array(objective)}
        # A new sample has no block, so it pays the lowest price that any block set.
        self._v = np.min(self.penalties_[:, None] / (2 * np.sqrt(usage**2 + ZETA)), 0)
        self._unit, self._basis = unit, irls.coding_basis(D, self._v)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Code each sample on its own, with each atom's price fixed as in training.

        Like an outlier, a sample far longer than those of training is only partly
        rebuilt.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_atoms)
            float32 for float32 input, and otherwise float64.
        """
        check_is_fitted(self, "components_")
        rows = _validation.new_rows(self, X, _validation.FLOATS)
        codes = np.empty((len(rows), len(self.components_)), rows.dtype)
        for batch in gen_batches(len(rows), 1024):
            columns = rows[batch].T.astype(float) / self._unit
            A = irls.code_alone(
                columns, self.components_.T, self._v, 1, self._basis, ZETA
            )
            codes[batch] = self._unit * A.T
        return codes

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Rebuild samples from their codes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_atoms)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        check_is_fitted(self, "components_")
        codes = check_array(X)
        if codes.shape[1] != len(self.components_):
            raise ValueError(
                f"Codes must have {len(self.components_)} columns, one for each atom; "
                f"got {codes.shape[1]}."
            )
        return codes @ self.components_

    def _solve(
        self, blocks: list[Array], lams: list[float], start: Array, vs: list[Array]
    ) -> tuple[Array, list[Array], list[float]]:
        """Return the last atoms and codes, and every objective."""
        steps = islice(irls.iterate(blocks, lams, start, vs, ZETA), self.max_iter)
        # Huge outliers must not make every change look small.
        objective, ceiling = [np.inf], sum(X.shape[1] for X in blocks)
        for D, codes, value in tqdm(steps, "IRLS", disable=not self.verbose):  # noqa: B007
            objective.append(value)
            if objective[-2] - value < self.tol * min(value, ceiling):
                break
        else:
            message = f"IRLS was still descending after max_iter={self.max_iter}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return D, codes, objective[1:]

    def _members(self, rows: Array, y: ArrayLike | None) -> list[Array]:
        if not self.class_blocks:
            return [np.arange(len(rows))]
        if y is None:
            raise ValueError(
                "class_blocks requires y to be passed, but the target y is None."
            )
        labels = column_or_1d(y)
        check_consistent_length(rows, labels)
        _validation.check_labels(labels)
        return [np.flatnonzero(labels == label) for label in np.unique(labels)]

    def _penalties(self, blocks: list[Array]) -> list[float]:
        d, sizes = len(blocks[0]), np.array([block.shape[1] for block in blocks])
        zeroing = np.array([pursuit.zeroing_penalty(block) for block in blocks])
        if self.alpha == "auto":
            return list(
                np.minimum(1.2 * (1 + np.sqrt(sizes / d)), 0.7 * zeroing.clip(1))
            )
        _validation.check_some_code_survives(
            float(self.alpha), zeroing / np.sqrt(sizes)
        )
        return list(float(self.alpha) * np.sqrt(sizes))

    def _check_settings(self, n: int, d: int) -> int:
        """Return the number of atoms."""
        _validation.check_positive("alpha", self.alpha, auto=True)
        _validation.check_choice("class_blocks", self.class_blocks, (True, False))
        _validation.check_number("tol", self.tol)
        _validation.check_count("max_iter", self.max_iter)
        if self.n_atoms is None:
            return min(n, d, 100)
        _validation.check_count("n_atoms", self.n_atoms)
        if self.n_atoms > n:
            raise ValueError(
                f"n_atoms={self.n_atoms} is above the limit of {n}, the number of "
                f"samples (n_samples={n})."
            )
        return self.n_atoms

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = bool(self.class_blocks)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _cutoff(A: Array) -> float:
    return max(SUPPORT * irls.smooth_lengths(A.T).max(), 10 * ZETA**0.5)


def _fewest_atoms(D: Array, codes: list[Array]) -> tuple[Array, list[Array]]:
    """Give each block orthogonal atoms of its own, if the budget allows.

    The objective is indifferent to splitting an atom in two, so IRLS leaves many.
    """
    parts = [irls.orthogonal_atoms(D, A, _cutoff(A)) for A in codes]
    ends = np.cumsum([len(A) for _, A in parts])
    if (spare := D.shape[1] - ends[-1]) < 0:
        return D, codes
    return np.pad(np.hstack([atoms for atoms, _ in parts]), ((0, 0), (0, spare))), [
        np.pad(A, ((end - len(A), D.shape[1] - end), (0, 0)))
        for (_, A), end in zip(parts, ends, strict=True)
    ]


def _typical_length(rows: Array) -> float:
    top = np.abs(rows).max()
    if top == 0:
        raise ValueError("X is all zeros, so there is nothing to learn.")
    lengths = np.linalg.norm(rows / top, axis=1)
    return float(top * np.median(lengths[lengths > 0]))


def _start(
    blocks: list[Array], n_atoms: int, rng: np.random.RandomState
) -> tuple[Array, list[Array]]:
    """Deal out atoms, each a blend of one block in which no outlier stands out.

    A block's own atoms start cheap. If all cost the same, every block takes a little
    of each, and reweighting is very slow to undo that.
    """
    room = np.array([min(block.shape) for block in blocks])
    owners = np.repeat(np.arange(len(blocks)), room)
    turns = np.concatenate([np.arange(size) for size in room])
    owners = np.resize(owners[np.argsort(turns, kind="stable")], n_atoms)
    atoms = []
    for X, count in zip(
        blocks, np.bincount(owners, minlength=len(blocks)), strict=True
    ):
        directions = X / irls.smooth_lengths(X, ZETA)
        atoms.append(directions @ rng.standard_normal((X.shape[1], count)))
    D = np.hstack(atoms)
    owners = np.sort(owners)
    vs = [np.where(owners == k, 0.5, 5000) for k in range(len(blocks))]
    return D / irls.smooth_lengths(D, ZETA), vs
