"""Choose shrinkage and strength by the margins of held-out nearest neighbours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.model_selection import check_cv

from rdml import scatter, spectral
from rdml._typing import Array
from rdml.estimators._sampling import (
    ENOUGH_QUERIES,
    MAX_QUERIES,
    dealt_splits,
    draw_gallery,
    first_copies,
)

SHRINKAGES = (1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
STRENGTHS = (0.0, 0.5, 0.8, 0.9, 0.97, 1.0)


def squared_distances(queries: Array, gallery: Array) -> Array:
    """Return the (q, g) squared distances between the columns of two arrays."""
    D = queries.T @ gallery
    D *= -2
    D += np.einsum("ij,ij->j", queries, queries)[:, None]
    D += np.einsum("ij,ij->j", gallery, gallery)
    return D


def smooth_accuracy(margins: Array) -> Array:
    """Return the share of positive margins in each row, with the step at 0 smoothed.

    The width follows the margins' spread. A fixed width would favour metrics of low
    rank, whose margins are larger whether or not they are right more often.
    """
    width = np.maximum(margins.std(axis=1, keepdims=True) / 3, 1e-6)
    return expit(margins / width).mean(axis=1)


class Fold:
    """One split, in the basis where its training part's scatter is diagonal.

    X holds centred columns that came from d features; the rest are column numbers.
    """

    def __init__(
        self, X: Array, y: Array, train: Array, gallery: Array, queries: Array, d: int
    ) -> None:
        R, H = scatter.scatter_factors(X.T[train].T, y[train])
        self.s, Q = scatter.span_basis(R, H)
        self.H = Q.T @ H
        self.gallery, self.queries = Q.T @ X[:, gallery], Q.T @ X[:, queries]
        self.same = np.nonzero(y[queries, None] == y[gallery])
        self.own_starts = np.searchsorted(self.same[0], np.arange(len(queries)))
        # All rows set the floor on ε, in case those of this fold are all alike.
        self.traces = scatter.variance(R), scatter.variance(X) / len(y)
        self.d = d

    def margins(
        self, shrinkage: float, strengths: Sequence[float], k: int | None
    ) -> Array:
        """Return (other − own)/(other + own), of shape (n_strengths, n_queries).

        These are the squared distances from a query to the nearest sample of its
        own class and of any other, so a positive margin is a correct neighbour.
        """
        eps = scatter.noise_variance(shrinkage, *self.traces, self.d)
        w, P = spectral.diagonal_frame(self.s, self.H, eps, k or self.H.shape[1])
        queries, gallery = P.T @ self.queries, P.T @ self.gallery
        root = np.sqrt(spectral.axis_weights(w, *spectral.split_strength(1)))[:, None]
        strongest = squared_distances(root * queries, root * gallery)
        if k is None:  # all axes at weight 1 are a rotation of plain whitening
            whiten = 1 / np.sqrt(self.s + eps)[:, None]
            queries, gallery = whiten * self.queries, whiten * self.gallery
        weakest = squared_distances(queries, gallery)

        # The weights, and so the squared distances, are linear in the strength.
        (own_0, other_0), (own_1, other_1) = map(self._by_class, (weakest, strongest))
        margins = []
        for t in strengths:
            own = np.minimum.reduceat((1 - t) * own_0 + t * own_1, self.own_starts)
            other = ((1 - t) * other_0 + t * other_1).min(axis=1)
            own, other = own.clip(1e-30), other.clip(1e-30)
            margins.append((other - own) / (other + own))
        return np.array(margins, dtype=float)

    def _by_class(self, D: Array) -> tuple[Array, Array]:
        """Split distances into those within a class, end to end, and the rest."""
        D = D.astype(np.float32)  # safe now that the subtraction is done
        own = D[self.same]
        D[self.same] = 1e30
        return own, D


def make_folds(X: Array, y: Array, cv: Any, rng: np.random.RandomState) -> list[Fold]:
    """Prepare the splits of the columns of X that have something to score."""
    auto, (d, n) = isinstance(cv, str), X.shape
    if auto:
        splits = dealt_splits(y, first_copies(X, y), rng)
    else:
        splits = check_cv(cv, y, classifier=True).split(X.T, y)
    if d > 2 * n:  # rotate into the span once, rather than in every fold
        s, V = scatter.principal_axes(X.T, scatter.NEGLIGIBLE * scatter.variance(X))
        X = (V * np.sqrt(s)).T
    folds, rows = [], np.arange(n)
    for train, held_out in splits:
        train, held_out = rows[train], rows[held_out]
        gallery = draw_gallery(train, y, rng)
        queries = held_out[np.isin(y[held_out], y[gallery])]
        if len(queries) and np.ptp(y[gallery]):
            queries = rng.permutation(queries)[:MAX_QUERIES]
            folds.append(Fold(X, y, train, gallery, queries, d))
        if auto and sum(len(fold.own_starts) for fold in folds) >= ENOUGH_QUERIES:
            break
    if not folds:
        raise ValueError(
            "No split of cv trains on two classes and holds out a sample of one of "
            "them. Pass another cv, or set both shrinkage and strength."
        )
    return folds


def search(
    folds: list[Fold],
    shrinkages: Sequence[float],
    strengths: Sequence[float],
    k: int | None,
) -> dict[str, Array]:
    """Score every other shrinkage, then the two beside the best, at all strengths.

    Returns the columns of a table, best row first; ties go to the more shrinkage.
    """

    def rows(shrinkage: float) -> list[tuple[float, ...]]:
        margins = np.hstack([fold.margins(shrinkage, strengths, k) for fold in folds])
        # Rounded, so that floating-point noise does not decide a tie.
        scores, accuracies = smooth_accuracy(margins).round(6), (margins > 0).mean(1)
        return [
            (score, shrinkage, strength, accuracy)
            for score, strength, accuracy in zip(
                scores, strengths, accuracies, strict=True
            )
        ]

    table = [row for shrinkage in shrinkages[::2] for row in rows(shrinkage)]
    best = shrinkages.index(max(table)[1])
    for beside in (best - 1, best + 1):
        if 0 <= beside < len(shrinkages):
            table += rows(shrinkages[beside])
    columns = np.array(sorted(table, reverse=True)).T
    return dict(
        zip(("score", "shrinkage", "strength", "accuracy"), columns, strict=True)
    )
