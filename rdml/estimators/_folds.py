"""Splits of labelled samples, prepared so that each metric is cheap to score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import gen_batches

from rdml import scatter, spectral
from rdml._typing import Array
from rdml.estimators._columns import Standardised
from rdml.estimators._sampling import (
    ENOUGH_QUERIES,
    MAX_QUERIES,
    dealt_splits,
    draw_gallery,
    first_copies,
)


class Basis:
    """Parts of the data, in the basis where a training scatter RRᵀ is diagonal.

    If `whole`, the metric also sees what lies outside the training span.
    """

    def __init__(
        self,
        R: Array,
        H: Array,
        data: Standardised,
        parts: Sequence[Array],
        whole: bool,
    ) -> None:
        X, self.d = data.columns, data.d
        self.s, Q = scatter.span_basis(R, H)
        self.H, self.inside = Q.T @ H, [Q.T @ X[:, part] for part in parts]
        self.outside = [Z[:0] for Z in self.inside]
        if whole and Q.shape[1] < len(Q):
            self.outside = [
                X[:, part] - Q @ Z for part, Z in zip(parts, self.inside, strict=True)
            ]
        # All rows set the floor on ε, in case those of this fold are all alike.
        self.traces = scatter.variance(R), scatter.variance(X) / X.shape[1]

    def extremes(self, shrinkage: float, k: int | None) -> list[list[Array]]:
        """Return the mapped parts at strength 0, and at strength 1."""
        eps = scatter.noise_variance(shrinkage, *self.traces, self.d)
        w, P = spectral.diagonal_frame(self.s, self.H, eps, k or self.H.shape[1])
        weakest = [P.T @ Z for Z in self.inside]
        root = np.sqrt(spectral.axis_weights(w, *spectral.split_strength(1)))[:, None]
        strongest = [root * Z for Z in weakest]
        if k is None:  # all axes at weight 1 are a rotation of plain whitening
            whiten = 1 / np.sqrt(self.s + eps)[:, None]
            weakest = [
                np.vstack([whiten * Z, rest / eps**0.5]) if len(rest) else whiten * Z
                for Z, rest in zip(self.inside, self.outside, strict=True)
            ]
        return [weakest, strongest]


class Fold(Basis):
    """One split, scored by each query's nearest neighbours in a gallery.

    `train`, `gallery` and `queries` are column numbers. For `unseen` classes the
    queries are in the gallery, but cannot match themselves.
    """

    def __init__(
        self,
        data: Standardised,
        y: Array,
        train: Array,
        gallery: Array,
        queries: Array,
        unseen: bool = False,
    ) -> None:
        R, H = scatter.scatter_factors(data.columns.T[train].T, y[train])
        super().__init__(R, H, data, (queries, gallery), whole=unseen)
        self.same = self.own = np.nonzero(y[queries, None] == y[gallery])
        if unseen:
            apart = queries[self.same[0]] != gallery[self.same[1]]
            self.own = self.same[0][apart], self.same[1][apart]
        self.own_starts = np.searchsorted(self.own[0], np.arange(len(queries)))
        self.gallery_labels, self.query_labels = y[gallery], y[queries]

    def mapped(self, shrinkage: float, strength: float) -> list[Array]:
        """Return the queries and gallery as rows, with the distances of one metric."""
        shares = 1 - strength, strength
        return [
            np.vstack([t**0.5 * Z for t, Z in zip(shares, ends, strict=True) if t]).T
            for ends in zip(*self.extremes(shrinkage, None), strict=True)
        ]

    def margins(
        self, shrinkage: float, strengths: Sequence[float], k: int | None, cosine: bool
    ) -> Array:
        """Return (other − own)/(other + own), of shape (n_strengths, n_queries).

        These are the squared or cosine distances from a query to the nearest sample
        of its own class and of any other, so a positive margin is a correct neighbour.
        """
        # The weights are linear in the strength, and so is each of these terms.
        ends, others = [], []
        for queries, gallery in self.extremes(shrinkage, k):
            D = -queries.T @ gallery if cosine else _squared_distances(queries, gallery)
            squares = (np.einsum("ij,ij->j", Z, Z) + 1e-12 for Z in (queries, gallery))
            D = D.astype(np.float32)  # safe now that the subtraction is done
            ends.append((D[self.own], *squares))
            D[self.same] = 1e30
            others.append(D)
        margins = []
        for t in strengths:
            own, qq, gg = ((1 - t) * a + t * b for a, b in zip(*ends, strict=True))
            lengths = np.sqrt(gg) if cosine else np.ones_like(gg)
            own = np.minimum.reduceat(own / lengths[self.own[1]], self.own_starts)
            other = _least_blend(others[0], others[1], t, lengths)
            if cosine:
                own, other = 1 + own / np.sqrt(qq), 1 + other / np.sqrt(qq)
            own, other = own.clip(1e-30), other.clip(1e-30)
            margins.append((other - own) / (other + own))
        return np.array(margins, dtype=float)


def _least_blend(A: Array, B: Array, t: float, lengths: Array) -> Array:
    """Return the least of ((1 − t)A + tB)/lengths in each row, a cacheful at a time."""
    a, b = ((share / lengths).astype(np.float32) for share in (1 - t, t))
    blocks = gen_batches(len(A), 1 + 2**16 // len(a))
    return np.concatenate([(A[i] * a + B[i] * b).min(axis=1) for i in blocks])


class Folds(list[Fold]):
    """The splits that have something to score, of which "auto" prepares only a few.

    They are drawn from the user's own `rows`, so all features of those get the same.
    """

    def __init__(
        self,
        data: Standardised,
        rows: Array,
        y: Array,
        cv: Any,
        rng: np.random.RandomState,
    ) -> None:
        if auto := isinstance(cv, str):
            self._splits = dealt_splits(y, first_copies(rows, y), rng)
        else:
            self._splits = iter(check_cv(cv, y, classifier=True).split(rows, y))
        self._inputs = data, y, rng
        self.grow(ENOUGH_QUERIES if auto else np.inf)
        if not self:
            raise ValueError(
                "No split of cv trains on two classes and holds out a sample of one of "
                "them. Pass a stratified cv, or leave no setting at 'auto'."
            )

    def grow(self, enough: float) -> bool:
        """Add splits until this many samples are held out; tell whether any were."""
        (data, y, rng), before = self._inputs, len(self)
        while sum(len(fold.query_labels) for fold in self) < enough:
            if (split := next(self._splits, None)) is None:
                break
            train, held_out = (np.arange(len(y))[part] for part in split)
            gallery = draw_gallery(train, y, rng)
            queries = held_out[np.isin(y[held_out], y[gallery])]
            if len(queries) and np.ptp(y[gallery]):
                queries = rng.permutation(queries)[:MAX_QUERIES]
                self.append(Fold(data, y, train, gallery, queries))
        return len(self) > before


def nearest(queries: Array, gallery: Array, k: int) -> tuple[Array, Array]:
    """Return the distances and numbers of each row's k nearest gallery rows.

    scikit-learn's search has threads of its own, which stall between NumPy's products.
    """
    D = _squared_distances(queries.T, gallery.T)
    found = np.argpartition(D, k - 1)[:, :k]
    found = np.take_along_axis(found, np.take_along_axis(D, found, 1).argsort(), 1)
    return np.sqrt(np.take_along_axis(D, found, 1).clip(0)), found


def _squared_distances(queries: Array, gallery: Array) -> Array:
    """Return the (q, g) squared distances between the columns of two arrays."""
    # Two more rows put the squared lengths into the one product.
    qq, gg = (np.einsum("ij,ij->j", Z, Z) for Z in (queries, gallery))
    left = np.vstack([-2 * queries, qq, np.ones_like(qq)])
    return left.T @ np.vstack([gallery, np.ones_like(gg), gg])
