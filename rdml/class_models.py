"""RD-STL's model of each class: a low-rank fit to its samples, on the unit sphere.

A *block* is the samples of one class, or those that have one of several labels.
"""

import warnings
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning

from rdml import pursuit, residuals, spectral
from rdml._blocks import batches, by_blocks, evenly, side_by_side
from rdml._typing import Array
from rdml.neighbours import unit_rows
from rdml.scatter import principal_axes, span_coordinates
from rdml.units import divisors, feature_ranges

BACKGROUND_RANK = 300  # bounds the time of every product with the metric
STACKED_ENTRIES = 2**21  # bounds the memory of the blocks that are solved together


class Sphere(NamedTuple):
    """A map of samples to length 1, which makes every hyperparameter scale-free."""

    mean: Array
    unit: Array
    height: float

    @classmethod
    def fit(cls, rows: Array, weights: Array, centre: bool) -> Sphere:
        """Keep only each sample's direction, or its place among the (n, d) rows.

        To keep its place, features are centred and divided by their range, and get one
        more, constant feature, as large as a typical sample.
        """
        ranges = feature_ranges(rows)
        if not centre:
            return cls(np.zeros_like(ranges), np.full_like(ranges, ranges.max()), 0)
        fractions, unit = weights / weights.sum(), divisors(ranges)
        mean = np.einsum("i,ij->j", fractions, rows)
        squares = by_blocks(lambda block: np.sum(((block - mean) / unit) ** 2, 1), rows)
        return cls(mean, unit, float(np.sqrt(fractions @ squares)))

    def columns(self, rows: Array) -> Array:
        """Return the (d + 1, n) unit vectors."""

        def lifted(block: Array) -> Array:
            heights = np.full(len(block), self.height)
            return unit_rows(np.c_[(block - self.mean) / self.unit, heights])

        return by_blocks(lifted, rows).T

    def atoms(self, F: Array) -> Array:
        """Return (d + 1, r) directions as unit rows, in the features' own units."""
        unit = np.where(np.isfinite(self.unit), self.unit, 0)
        return unit_rows(spectral.oriented(F[:-1] * (unit / unit.max())[:, None]).T)


class View(NamedTuple):
    """The labelled samples on one sphere, and a factor of the unlabelled ones there."""

    sphere: Sphere
    X: Array
    others: Array

    @classmethod
    def of(cls, rows: Array, weights: Array, unlabelled: Array, centre: bool) -> View:
        """Map labelled and unlabelled (n, d) rows."""
        sphere = Sphere.fit(rows, weights, centre)
        X = sphere.columns(rows)
        if not len(unlabelled):
            return cls(sphere, X, X[:, :0])
        others = residuals.signal_factor(sphere.columns(unlabelled), BACKGROUND_RANK)
        return cls(sphere, X, others)

    def in_span(self) -> View:
        """Rotate wide samples into their span, which changes no residual among them."""
        parts, (d, n) = (self.X, self.others), self.X.shape
        if d <= 2 * (n + self.others.shape[1]):
            return self
        gram = np.block([[a.T @ b for b in parts] for a in parts])
        return View(self.sphere, *np.hsplit(span_coordinates(gram)[0], [n]))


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
        ).round(9)  # classes can tie exactly, and rounding error must not decide


def pursue(
    X: Array, members: csr_array, weights: Array, alpha: float, tol: float
) -> list[Array]:
    """Fit each block by outlier pursuit, and return the factors of the fits.

    `members` has shape (n, n_blocks), and says which samples each block holds. A
    sample of weight w stands for w copies if it is scaled by √w, and its loss too.
    """
    held = members.T.tocsr()
    sizes, totals = np.diff(held.indptr), held @ weights

    def solve(blocks: Array) -> list[Array]:
        own = held[blocks].indices.reshape(len(blocks), -1)
        roots = np.sqrt(weights[own])
        Z = X.T[own].swapaxes(1, 2) * roots[:, None]
        costs = roots / (alpha * np.sqrt(totals[blocks, None]))  # so that λ = 1
        if costs.min() < 1:  # or else every sample is fitted exactly
            Z = _pursue_in_span(Z, costs, tol)
        return residuals.root_factors(Z, totals[blocks])

    stacks: list[Array] = []
    for n in np.unique(sizes[sizes > 0]):  # blocks of one size are solved together
        alike, most = np.flatnonzero(sizes == n), 1 + STACKED_ENTRIES // (n * len(X))
        stacks += [alike[batch] for batch in batches(len(alike), most)]
    found = side_by_side(solve, stacks, X.size, None)
    factors = dict(zip(chain(*stacks), chain(*found), strict=True))
    return [factors.get(k, X[:, :0]) for k in range(len(sizes))]


def _pursue_in_span(X: Array, costs: Array, tol: float) -> Array:
    Q, R = np.linalg.qr(X) if X.shape[-2] > X.shape[-1] else (None, X)
    Z, objective, bound = pursuit.outlier_pursuit(R, 1, tol, costs=costs)
    if np.any(objective[-1] - bound[-1] > tol * objective[-1]):
        message = f"Outlier pursuit did not close its duality gap to tol={tol}."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Z if Q is None else Q @ Z


class Training:
    """Some samples of a view, with the parts that many hyperparameters can share."""

    def __init__(
        self, view: View, members: csr_array, some: Array, weights: Array, tol: float
    ) -> None:
        self.X, self.others, self.tol = view.X[:, some], view.others, tol
        self.members, self.weights = members[some], weights
        weighted = self.members.multiply(weights[:, None])
        self.means = self.X @ weighted / weighted.sum(axis=0).clip(1e-300)
        if self.means.shape[1] > len(self.X):  # only their span matters
            self.means = principal_axes(self.means, 1e-10)[1]
        self._solved: dict[float, list[Array]] = {}
        self._axes: tuple[Array, Array] | None = None

    def background(self) -> tuple[Array, Array]:
        """Return the leading axes of the second moment plus the others' factor."""
        if self._axes is None:  # cached_property would hold one lock for all folds
            roots = np.sqrt(self.weights / self.weights.sum())
            c, Q = principal_axes(np.hstack([self.X * roots, self.others]), 1e-10)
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
        typical = metric.squares(evenly(self.X.T, 100).T).mean() or 1
        return Convex(factors, residuals.prepare(factors, metric), typical)

    def atoms(self, alpha: float) -> Paper:
        """Return the unit atoms that the paper's route would find at its optimum."""
        return Paper([F / np.linalg.norm(F, axis=0) for F in self._factors(alpha)])

    def _factors(self, alpha: float) -> list[Array]:
        if alpha not in self._solved:
            self._solved[alpha] = pursue(
                self.X, self.members, self.weights, alpha, self.tol
            )
        return self._solved[alpha]
