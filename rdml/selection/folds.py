"""Factorise a split's scatter once, and score many metrics from it.

The weight of every axis is linear in the strength. So are all inner products, and two
maps, at strengths 0 and 1, give the distances at every strength between.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rdml import scatter, spectral
from rdml._blocks import batches
from rdml._typing import Array
from rdml.neighbours import joined, squared_distances, squared_lengths, unit_rows
from rdml.selection.samples import Samples
from rdml.selection.search import Settings, Trial, smooth_hits, spread
from rdml.selection.splits import MAX_QUERIES, Split, gallery_of

N_QUANTILES = 16
PAIR_WIDTH = 0.4  # of the smoothed step, in standard deviations of the distances


class Fold:
    """Samples in the basis where a training scatter is diagonal.

    Parameters
    ----------
    factors : rdml.scatter.Scatter
        Of the training part.
    X : ndarray of shape (r, m)
        The samples to be mapped.
    d : int
        The number of features that vary.
    k : int or None
        The number of axes.
    whole : bool
        Whether the metric also sees what lies outside the training span.
    """

    def __init__(
        self, factors: scatter.Scatter, X: Array, d: int, k: int | None, whole: bool
    ) -> None:
        s, Q = scatter.span_basis(*factors)
        self.s, self.H, self.inside, self.d, self.k = s, Q.T @ factors.H, X.T @ Q, d, k
        outside = whole and k is None and Q.shape[1] < len(Q)
        self.outside = X.T - self.inside @ Q.T if outside else X.T[:, :0]
        # Held-out rows set the floor on ε too, in case the training rows are all alike.
        self.traces = scatter.variance(factors.R), scatter.variance(X) / X.shape[1] or 1

    def extremes(self, shrinkage: float) -> tuple[Array, Array]:
        """Return the samples as rows, mapped at strength 0 and at strength 1."""
        eps = scatter.noise_variance(shrinkage, *self.traces, self.d)
        w, P = spectral.diagonal_frame(self.s, self.H, eps, self.k or self.H.shape[1])
        weakest = self.inside @ P
        m = spectral.axis_weights(w, *spectral.split_strength(1))
        strongest = weakest * np.sqrt(m)
        if self.k is None:  # all the axes at weight 1 are a rotation of plain whitening
            weakest = self.inside / np.sqrt(self.s + eps)
            if self.outside.size:
                weakest = np.hstack([weakest, self.outside / eps**0.5])
        return weakest, strongest


@dataclass
class NeighbourTest:
    """Held-out queries, which look for their own class in a gallery."""

    fold: Fold
    queries: Array
    gallery: Array
    """Row numbers. The fold holds the queries, and then the gallery."""
    samples: Samples
    unseen: bool

    @classmethod
    def of(
        cls,
        X: Array,
        d: int,
        samples: Samples,
        split: Split,
        k: int | None,
        unseen: bool,
    ) -> NeighbourTest:
        """Prepare a split of (r, n) samples. Unseen classes search among themselves."""
        (train, held), y = split, samples.y
        gallery = held if unseen else gallery_of(train, y)
        queries = held[np.isin(y[held], y[gallery])][:MAX_QUERIES]
        factors = scatter.scatter_factors(
            X.T[train].T, y[train], samples.weights[train]
        )
        fold = Fold(factors, X.T[np.r_[queries, gallery]].T, d, k, unseen)
        return cls(fold, queries, gallery, samples, unseen)

    def mapped(self, settings: Settings) -> tuple[Array, Array]:
        """Return the queries and the gallery as rows, mapped by one metric."""
        t, extremes = settings["strength"], self.fold.extremes(settings["shrinkage"])
        Z = np.hstack(
            [s**0.5 * Z for s, Z in zip((1 - t, t), extremes, strict=True) if s]
        )
        Z = unit_rows(Z) if settings["distance"] == "cosine" else Z
        return Z[: len(self.queries)], Z[len(self.queries) :]

    def margins(self, batch: list[Settings]) -> Array:
        """Return (other − own)/(other + own), of shape (n_strengths, n_queries).

        These are the squared or cosine distances from a query to the nearest sample
        of its own class and of any other, so a positive margin is a correct neighbour.
        """
        shrinkage, strengths, cosine = _arguments(batch)
        y, q = self.samples.y, len(self.queries)
        same = np.nonzero(y[self.queries, None] == y[self.gallery])
        apart = self.queries[same[0]] != self.gallery[same[1]] if self.unseen else ...
        own = same[0][apart], same[1][apart]
        starts = np.searchsorted(own[0], np.arange(q))
        owns, others, squares = [], [], []
        for Z in self.fold.extremes(shrinkage):
            D = -Z[:q] @ Z[q:].T if cosine else squared_distances(Z[:q], Z[q:])
            D = D.astype(np.float32)  # safe now that the subtraction is done
            owns.append(D[own])
            D[same] = 1e30
            others.append(D)
            squares.append(squared_lengths(Z) + 1e-12)
        t = strengths[:, None]
        lengths = np.sqrt(_blend(squares, t)) if cosine else np.ones((len(t), len(Z)))
        scales = 1 / lengths[:, q:]
        a = np.minimum.reduceat(_blend(owns, t) * scales[:, own[1]], starts, axis=1)
        b = _least_blends(others[0], others[1], (1 - t) * scales, t * scales)
        a, b = ((cosine + each / lengths[:, :q]).clip(1e-30) for each in (a, b))
        return (b - a) / (b + a)


@dataclass
class JoinedTest(NeighbourTest):
    """The test of an image's features, joined to the same test of its pixels."""

    pixels: NeighbourTest

    def mapped(self, settings: Settings) -> tuple[Array, Array]:
        """Return the queries and the gallery as rows, mapped by both metrics."""
        views = zip(super().mapped(settings), self.pixels.mapped(settings), strict=True)
        queries, gallery = (joined(*two, settings["pixel_weight"]) for two in views)
        return queries, gallery

    def margins(self, batch: list[Settings]) -> Array:
        """Return the margins as above, one setting at a time."""
        y = self.samples.y
        same, margins = y[self.queries, None] == y[self.gallery], []
        for settings in batch:
            D = squared_distances(*self.mapped(settings)).clip(1e-30)
            a, b = (D.min(axis=1, where=each, initial=4) for each in (same, ~same))
            margins.append((b - a) / (b + a))
        return np.array(margins)


class PairTest(NamedTuple):
    """Held-out pairs, of which the similar ones should be the nearer."""

    fold: Fold
    ends: Array
    similar: Array
    products: dict[float, Array]
    """At each shrinkage so far, the inner products aᵀa, bᵀb and aᵀb of the pairs."""

    @classmethod
    def of(
        cls, X: Array, d: int, pairs: Array, similar: Array, split: Split, k: int | None
    ) -> PairTest:
        """Prepare a split of index pairs of (r, n) samples."""
        points, ends = np.unique(pairs[split.held], return_inverse=True)
        fold = Fold(
            scatter.pair_factors(X, pairs[split.train]), X[:, points], d, k, True
        )
        return cls(fold, ends.reshape(-1, 2), similar[split.held], {})

    def distances(self, shrinkage: float, strengths: Array, cosine: bool) -> Array:
        """Return the distances, of shape (n_strengths, n_pairs)."""
        if shrinkage not in self.products:
            extremes = self.fold.extremes(shrinkage)
            self.products[shrinkage] = np.array(list(map(self._products, extremes)))
        aa, bb, ab = _blend(self.products[shrinkage][:, :, None], strengths[:, None])
        if cosine:
            return np.sqrt((2 - 2 * ab / np.sqrt(aa * bb).clip(1e-300)).clip(0))
        return np.sqrt((aa + bb - 2 * ab).clip(0))

    def _products(self, Z: Array) -> Array:
        squares, (a, b) = squared_lengths(Z), self.ends.T
        parts = batches(len(a), 256)
        products = [np.einsum("ij,ij->i", Z[a[i]], Z[b[i]]) for i in parts]
        return np.array([squares[a], squares[b], np.concatenate(products)])


def neighbour_trials(tests: list[NeighbourTest], batch: list[Settings]) -> list[Trial]:
    """Score settings that differ only in strength by smoothed 1-NN accuracy."""
    margins = np.hstack([test.margins(batch) for test in tests])
    queries = np.concatenate([test.queries for test in tests])
    samples = tests[0].samples
    weights = samples.weights[queries]
    scores = smooth_hits(margins, spread(margins, weights))
    accuracies = np.average(margins > 0, axis=1, weights=weights)
    if tests[0].unseen:  # it is then the classes that will vary, so each counts once
        y = np.unique(samples.y[queries], return_inverse=True)[1]
        scores = scatter.class_means(scores, y, weights).T
        weights = np.ones(y.max() + 1)
    each = zip(batch, scores, accuracies, strict=True)
    return [Trial(settings, s, weights, accuracy) for settings, s, accuracy in each]


def pair_trials(tests: list[PairTest], batch: list[Settings]) -> list[Trial]:
    """Score settings that differ only in strength by a smoothed ROC area.

    Each similar pair is compared with evenly spaced quantiles of the dissimilar ones.
    """
    hits, areas = [], []
    for test in tests:
        D = test.distances(*_arguments(batch))
        D /= D.std(axis=1, keepdims=True).clip(1e-300)
        near, far = D[:, test.similar], np.sort(D[:, ~test.similar])
        places = (np.arange(N_QUANTILES) + 0.5) * far.shape[1] // N_QUANTILES
        margins = far[:, None, places.astype(int)] - near[..., None]
        hits.append(expit(margins / PAIR_WIDTH).mean(axis=2))
        nearer = [
            np.searchsorted(b, a) + np.searchsorted(b, a, "right")
            for a, b in zip(near, far, strict=True)
        ]
        areas.append(1 - np.array(nearer) / (2 * far.shape[1]))
    each = zip(batch, np.hstack(hits), np.hstack(areas).mean(axis=1), strict=True)
    return [Trial(settings, s, np.ones_like(s), area) for settings, s, area in each]


def _arguments(batch: list[Settings]) -> tuple[float, Array, bool]:
    strengths = np.array([settings["strength"] for settings in batch])
    return batch[0]["shrinkage"], strengths, batch[0].get("distance") == "cosine"


def _blend(extremes: Sequence[Array] | Array, t: Array) -> Array:
    return (1 - t) * extremes[0] + t * extremes[1]


def _least_blends(A: Array, B: Array, a: Array, b: Array) -> Array:
    """Return the least of aₛA + bₛB in each row, for each s, a cacheful at a time."""
    a, b = (each[:, None].astype(np.float32) for each in (a, b))
    blocks = batches(len(A), 1 + 2**16 // a.size)
    return np.hstack([(A[i] * a + B[i] * b).min(axis=2) for i in blocks])
