"""From the scatters to the learned linear map of the original features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rdml import alm, proximal, scatter, spectral
from rdml._typing import Array
from rdml.coordinates import Coordinates


class LinearMap(NamedTuple):
    """The map x ↦ L(x − mean).

    L is `axes`, unless it is square and the data too wide for that. It is then held in
    thin factors, as (rest·I + axesᵀ diag(g) axes) diag(gains).
    """

    mean: Array
    axes: Array
    """Of shape (k, d)."""
    g: Array | None = None
    rest: float = 0.0
    gains: Array | None = None

    @property
    def n_outputs(self) -> int:
        """The number of rows of L."""
        return len(self.axes if self.g is None else self.mean)

    def times(self, differences: Array) -> Array:
        """Apply L to (n, d) rows, in their own precision."""
        axes = self.axes.astype(differences.dtype, copy=False)
        if self.g is None or self.gains is None:
            return differences @ axes.T
        scaled = np.multiply(differences, self.gains, dtype=axes.dtype)
        correction = np.multiply(scaled @ axes.T, self.g, dtype=axes.dtype) @ axes
        scaled *= self.rest
        scaled += correction
        return scaled


class Solution(NamedTuple):
    """A map, the eigenvalue w of each axis, and the history of an iterative solver."""

    map: LinearMap
    eigenvalues: Array
    history: dict[str, Array] | None


def solve(
    factors: scatter.Scatter,
    coordinates: Coordinates,
    shrinkage: float,
    strength: float,
    k: int | None = None,
    whole: bool = False,
    iterate: Callable[..., alm.Solution] | None = None,
) -> Solution:
    """Find the generalised eigenbasis P, weigh its axes by M, and return L = √M Pᵀ.

    Parameters
    ----------
    factors : rdml.scatter.Scatter
    coordinates : rdml.coordinates.Coordinates
        Those in which the factors are given.
    shrinkage, strength : float
    k : int, optional
        The number of axes. By default, all that have a positive weight.
    whole : bool, default=False
        Whether L also keeps the directions outside the span of the data.
    iterate : callable, optional
        :func:`rdml.alm.solve_in_frame`, to find M in place of the exact solution.

    Returns
    -------
    Solution
    """
    (R, H), (mean, gains) = factors, (coordinates.mean, coordinates.gains)
    within, d = scatter.variance(R), int(coordinates.varies.sum())
    eps = scatter.noise_variance(shrinkage, within, within + scatter.variance(H), d)
    if strength == 1 and (k or 1) > H.shape[1]:
        raise ValueError(
            f"strength=1 keeps only the {H.shape[1]} axes along which the class means "
            f'differ, too few for n_components={k}. Use a lower strength, or "auto".'
        )

    if whole and k is None and strength < 1:
        s, Q = scatter.span_basis(R, H)
        w, P = spectral.diagonal_frame(s, Q.T @ H, eps, len(s))
        if len(s) < np.count_nonzero(gains):
            L, history = _weigh(w, P, strength, iterate)
            rest, E, g = spectral.completed_root(L, strength, eps)
            axes = coordinates.over_features((Q @ E).T)
            return Solution(LinearMap(mean, axes, g, float(rest), gains), w, history)
        P = Q @ P
    else:
        w, P = spectral.frame(R, H, eps, k or (H.shape[1] if strength == 1 else None))
    if len(w) < (k or 0):
        raise ValueError(
            f"n_components={k} is above the limit of {len(w)}, the rank of the "
            f"centred training data (n_features={len(gains)})."
        )
    L, history = _weigh(w, P, strength, iterate)
    axes = coordinates.over_features(L)  # may be as large as the data, so not copied
    axes *= spectral.signs(axes.T)[:, None]
    axes *= gains
    return Solution(LinearMap(mean, axes), w, history)


def _weigh(
    w: Array, P: Array, strength: float, iterate: Callable[..., alm.Solution] | None
) -> tuple[Array, dict[str, Array] | None]:
    """Return √M Pᵀ, and the solver's history if it has one."""
    tau, kappa = spectral.split_strength(strength)
    if iterate is None or strength == 0:  # at 0, β = ∞ and M = I
        return (P * np.sqrt(spectral.axis_weights(w, tau, kappa))).T, None
    # M depends on the data only through X̃X̃ᵀ = diag(w), so the smallest such X̃ will do.
    solution = iterate(np.diag(np.sqrt(w)), w, tau, kappa)
    return proximal.psd_root(solution.M) @ P.T, solution.history
