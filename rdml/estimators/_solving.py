"""From scatter factors and settings to a linear map of the original features."""

from typing import Any, NamedTuple

import numpy as np

from rdml import alm, proximal, scatter, spectral
from rdml._typing import Array
from rdml.estimators._columns import Standardised


class WideMap(NamedTuple):
    """The square map (rest·I + Q diag(g) Qᵀ) diag(gains), in thin factors."""

    rest: float
    Q: Array
    g: Array
    gains: Array

    def __call__(self, rows: Array) -> Array:
        """Map (n, d) rows."""
        scaled = rows * self.gains
        correction = (scaled @ self.Q * self.g) @ self.Q.T
        scaled *= self.rest
        scaled += correction
        return scaled


def solve(
    R: Array,
    H: Array,
    data: Standardised,
    shrinkage: float,
    strength: float,
    k: int | None,
    whole: bool,
    alm_options: dict[str, Any] | None = None,
) -> tuple[Array | WideMap, Array, dict[str, Array] | None]:
    """Return the map, the frame's eigenvalues, and the solver's history if any.

    If `whole`, the map keeps the directions outside the span of R and H.
    """
    X = data.columns
    total = scatter.variance(X) / X.shape[1]
    eps = scatter.noise_variance(shrinkage, scatter.variance(R), total, data.d)

    if whole and k is None and strength < 1:
        s, Q = scatter.span_basis(R, H)
        w, P = spectral.diagonal_frame(s, Q.T @ H, eps, len(s))
        if len(s) < np.count_nonzero(data.gains):
            L, history = _weigh(
                Q.T @ X if alm_options else X, w, P, eps, strength, alm_options
            )
            rest, E, g = spectral.completed_root(L, strength, eps)
            axes = data.over_features((Q @ E).T).T
            return WideMap(rest, axes, g, data.gains), w, history
        P = Q @ P
    else:
        w, P = spectral.frame(R, H, eps, k or (H.shape[1] if strength == 1 else None))
    if len(w) < (k or 0):
        raise ValueError(
            f"n_components={k} is above the limit of {len(w)}, the rank of the "
            f"centred training data (n_features={len(data.gains)})."
        )
    L, history = _weigh(X, w, P, eps, strength, alm_options)
    components = data.over_features(L)  # may be as large as the data, so not copied
    components *= spectral.signs(components.T)[:, None]
    components *= data.gains
    return components, w, history


def _weigh(
    X: Array,
    w: Array,
    P: Array,
    eps: float,
    strength: float,
    alm_options: dict[str, Any] | None,
) -> tuple[Array, dict[str, Array] | None]:
    """Return √M Pᵀ, and the solver's history if it has one."""
    tau, kappa = spectral.split_strength(strength)
    if alm_options is None or strength == 0:  # at 0, β = ∞ and M = I
        return (P * np.sqrt(spectral.axis_weights(w, tau, kappa))).T, None
    X_tilde = spectral.frame_data(X, P, eps)
    solution = alm.solve_in_frame(X_tilde, w, tau, kappa, **alm_options)
    return proximal.psd_root(solution.M) @ P.T, solution.history
