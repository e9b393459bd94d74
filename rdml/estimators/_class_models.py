"""Fit a model of each class, by the convex route or by the paper's."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from rdml import pursuit, residuals, spectral
from rdml._typing import Array
from rdml.estimators._blocks import by_blocks
from rdml.estimators._units import feature_ranges
from rdml.estimators.dictionary import RobustDictionaryLearning
from rdml.scatter import principal_axes

BACKGROUND_RANK = 300
STACKED_ENTRIES = 2**21


class Sphere(NamedTuple):
    """A map of samples to length 1, which is what makes every setting scale-free."""

    mean: Array
    unit: Array
    height: float

    @classmethod
    def fit(cls, rows: Array, centre: bool) -> "Sphere":
        """Keep only each sample's direction, or its place among the (n, d) rows.

        To keep its place, features are centred and divided by their range, and get one
        more, constant feature, as large as a typical sample.
        """
        ranges = feature_ranges(rows)
        if not centre:
            return cls(np.zeros_like(ranges), np.full_like(ranges, ranges.max()), 0)
        mean, unit = rows.mean(axis=0, dtype=float), np.where(ranges, ranges, np.inf)
        return cls(
            mean, unit, float(np.linalg.norm((rows - mean) / unit) / len(rows) ** 0.5)
        )

    def columns(self, rows: Array) -> Array:
        """Return the (d + 1, n) unit vectors."""
        return by_blocks(self._lifted, rows).T

    def _lifted(self, rows: Array) -> Array:
        lifted = np.c_[(rows - self.mean) / self.unit, np.full(len(rows), self.height)]
        return normalize(lifted, copy=False)

    def atoms(self, F: Array) -> Array:
        """Return (d + 1, r) directions as unit rows, in the features' own units."""
        unit = np.where(np.isfinite(self.unit), self.unit, 0)
        rows = spectral.oriented(F[:-1] * (unit / unit.max())[:, None]).T
        return normalize(rows) if len(rows) else rows


class Convex(NamedTuple):
    """Class models from outlier pursuit, judged beside a background."""

    factors: list[Array]
    model: residuals.Energies
    typical: float

    def log_residuals(self, X: Array, rhos: Sequence[float]) -> Array:
        """Return the (n_rhos, n_blocks, n) log energies of unit columns."""
        return np.log(
            residuals.energies(X, self.model, [self.typical * rho for rho in rhos])
        )


class Paper(NamedTuple):
    """Each class's atoms from one shared dictionary, judged by lasso residuals."""

    factors: list[Array]

    def log_residuals(self, X: Array, rhos: Sequence[float]) -> Array:
        """Return the (n_rhos, n_blocks, n) log squared residuals of unit columns."""
        return np.log(
            [
                [residuals.lasso_residuals(X, D, rho) for D in self.factors]
                for rho in rhos
            ]
        )


def pursue(X: Array, members: Array, alpha: float, tol: float) -> list[Array]:
    """Return a factor for each column of the (n, n_blocks) membership."""
    sizes = members.sum(axis=0)
    factors = [X[:, :0]] * len(sizes)
    for n in np.unique(sizes[sizes > 0]):  # blocks of one size are solved together
        alike = np.flatnonzero(sizes == n)
        for batch in gen_batches(len(alike), 1 + STACKED_ENTRIES // (n * len(X))):
            own = np.nonzero(members.T[alike[batch]])[1].reshape(-1, n)
            Z = X.T[own].swapaxes(1, 2)
            if (lam := alpha * n**0.5) > 1:
                Z = _pursue_in_span(Z, lam, tol)
            for k, Z_k in zip(alike[batch], Z, strict=True):
                factors[k] = residuals.root_factor(Z_k, n)
    return factors


def _pursue_in_span(X: Array, lam: float, tol: float) -> Array:
    Q, R = np.linalg.qr(X) if X.shape[-2] > X.shape[-1] else (None, X)
    Z, objective, bound = pursuit.outlier_pursuit(R, lam, tol)
    if np.any(objective[-1] - bound[-1] > tol * objective[-1]):
        message = f"Outlier pursuit did not close its duality gap to tol={tol}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Z if Q is None else Q @ Z


class Training:
    """Labelled unit columns, with the parts that many settings can share."""

    def __init__(
        self, X: Array, members: Array, others: Array | None, tol: float
    ) -> None:
        self.X, self.members, self.others, self.tol = X, members, others, tol
        self.means = X @ csr_array(members) / members.sum(axis=0).clip(1)
        if self.means.shape[1] > len(X):  # only their span matters
            self.means = principal_axes(self.means, 1e-10)[1]
        self._solved: dict[float, list[Array]] = {}
        self._axes: tuple[Array, Array] | None = None

    def background(self) -> tuple[Array, Array]:
        """Return the leading axes of the second moment plus the others' factor."""
        if self._axes is not None:  # cached_property would hold one lock for all folds
            return self._axes
        F = self.X / self.X.shape[1] ** 0.5
        if self.others is not None:
            F = np.hstack([F, self.others])
        c, Q = principal_axes(F, 1e-10)
        self._axes = c[:BACKGROUND_RANK], Q[:, :BACKGROUND_RANK]
        return self._axes

    def model(self, alpha: float, background: float, focus: float) -> Convex:
        """Return the class models for one setting."""
        factors = self._factors(alpha)
        metric = residuals.Metric(self.X[:, :0], np.zeros(0))
        if background:
            metric = residuals.background_metric(*self.background(), background)
        metric = residuals.focused(metric, self.means, focus)
        # A typical sample's square in the metric, so that one ρ suits every metric.
        typical = metric.squares(self.X[:, :: len(self.members) // 100 + 1]).mean() or 1
        return Convex(factors, residuals.prepare(factors, metric), typical)

    def atoms(self, alpha: float) -> Paper:
        """Return the unit atoms that the paper's route would find at its optimum."""
        return Paper([F / np.linalg.norm(F, axis=0) for F in self._factors(alpha)])

    def _factors(self, alpha: float) -> list[Array]:
        if alpha not in self._solved:
            self._solved[alpha] = pursue(self.X, self.members, alpha, self.tol)
        return self._solved[alpha]


def paper_model(
    X: Array, members: Array, unlabelled: Array, learner: RobustDictionaryLearning
) -> Paper:
    """Learn one dictionary for all the blocks, and read off each class's atoms."""
    samples, blocks = np.nonzero(members)
    rows = np.vstack([X.T[samples], unlabelled.T])
    labels = np.r_[blocks, np.full(unlabelled.shape[1], members.shape[1])]
    learner.set_params(n_atoms=min(learner.n_atoms or 1, len(rows))).fit(rows, labels)
    support = np.zeros((members.shape[1] + 1, len(learner.components_)), bool)
    support[np.unique(labels)] = learner.support_
    return Paper([learner.components_[used].T for used in support[:-1]])
