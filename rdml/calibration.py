"""Turn RD-STL's (n_blocks, n) log residuals into decisions and probabilities.

The few numbers that this needs are fitted to held-out samples, by maximum likelihood.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import chdtrc, expit, log_softmax, softmax

from rdml._typing import Array

DEFAULT_SHARPNESS = 10.0


class HeldOut(NamedTuple):
    """Held-out samples. The last axis of each array runs over them."""

    L: Array
    """The log residual under each block."""
    own: Array
    """The blocks that a sample belongs to."""
    modelled: Array
    """The blocks that had a model while it was held out."""
    weights: Array


def leads(L: Array) -> Array:
    """Return by how much each block beats the best of the others."""
    best, second = np.partition(L, 1, axis=0)[:2]
    return np.where(best == L, second, best) - L


def own_over_rival(L: Array, own: Array) -> Array:
    """Return each sample's worst log residual among its blocks, less the best other."""
    return np.where(own, L, -np.inf).max(axis=0) - np.where(own, np.inf, L).min(axis=0)


def best_thresholds(scores: Array, truth: Array, weights: Array) -> tuple[Array, Array]:
    """Return the threshold with the highest F1 along the last axis, and that F1.

    It lies halfway between two scores, or below them all.
    """
    order = np.argsort(-scores, axis=-1)
    ranked = np.take_along_axis(scores, order, axis=-1)
    hits = np.take_along_axis(np.broadcast_to(truth, scores.shape), order, -1)
    hits = np.cumsum(hits * weights[order], axis=-1)
    next_down = np.concatenate([ranked[..., 1:], ranked[..., -1:] - 1], axis=-1)
    f1 = 2 * hits / (weights[order].cumsum(axis=-1) + hits[..., -1:])
    f1[ranked == next_down] = -1  # no threshold can split a tie
    best = f1.argmax(axis=-1, keepdims=True)
    return np.take_along_axis((ranked + next_down) / 2, best, -1)[..., 0], f1.max(-1)


def sizes_differ(sizes: Array) -> bool:
    """Tell whether class sizes differ by more than chance, in a χ² test at 1%.

    A class that is larger by chance, or by wrong labels, is no likelier in new data.
    """
    return bool(chdtrc(len(sizes) - 1, len(sizes) * sizes.var() / sizes.mean()) < 0.01)


class OneOfMany(NamedTuple):
    """Probabilities in proportion to a power of the residual, and one of the size.

    A larger class is likelier, but also leaves less residual on anything, so the
    second power may have either sign.
    """

    sharpness: float
    offsets: Array

    @classmethod
    def fit(cls, held: HeldOut, sizes: Array, class_weights: Array) -> OneOfMany:
        """Find the likeliest powers, then weigh the classes' priors by Bayes' rule."""
        logs = np.log(sizes / sizes.sum()) * sizes_differ(sizes)
        sharpness, power = DEFAULT_SHARPNESS, 0.0
        if (usable := (held.own & held.modelled).any(axis=0)).any():
            L, own, _, weights = (each[..., usable] for each in held)
            features = np.stack(np.broadcast_arrays(L.mean(0) - L, logs[:, None]), -1)
            sharpness, power = _likeliest(features, own, weights)
        priors = np.log(class_weights.clip(1e-300))
        return cls(sharpness, power * (logs - logs.mean()) + priors)

    def decide(self, L: Array) -> Array:
        """Return (n, n_classes) scores whose largest is the prediction."""
        return self.sharpness * (L.mean(axis=0) - L).T + self.offsets

    def probabilities(self, L: Array) -> Array:
        """Return (n, n_classes) probabilities."""
        return softmax(self.decide(L), axis=1)


class AnyOfMany(NamedTuple):
    """A logistic model and a threshold for each label.

    The last block holds the samples with no label. A label's evidence is its lead
    over the best other block, which suits labels that exclude each other, and over
    the mean block, which suits those that go together.
    """

    weights: Array
    thresholds: Array

    @classmethod
    def fit(cls, held: HeldOut, sizes: Array, n: float) -> AnyOfMany:
        """Fit to held-out samples, on whose scale new samples will be."""
        # A label with nothing to learn from is predicted where its block is the best.
        weights = np.tile([DEFAULT_SHARPNESS, 0, 0], (len(sizes) - 1, 1))
        thresholds = np.zeros(len(weights))
        for k, each in enumerate(evidence(held.L)):
            usable = held.modelled[k]
            each, truth, w = each[usable], held.own[k, usable], held.weights[usable]
            if sizes[k] == 0 or np.isclose(sizes[k], n):
                weights[k] = 0, 0, np.log((sizes[k] + 1) / (n - sizes[k] + 1))
            elif truth.any() and not truth.all():
                features = np.stack([each, np.zeros_like(each)])
                weights[k] = _likeliest(features, np.stack([truth, ~truth]), w)
                thresholds[k] = best_thresholds(each @ weights[k], truth, w)[0]
        return cls(weights, thresholds)

    def decide(self, L: Array) -> Array:
        """Return (n, n_labels) scores, positive where a label is predicted."""
        return self._logits(L) - self.thresholds

    def probabilities(self, L: Array) -> Array:
        """Return (n, n_labels) probabilities."""
        return expit(self._logits(L).clip(-30, 30))

    def _logits(self, L: Array) -> Array:
        return np.einsum("knf,kf->nk", evidence(L), self.weights)


def evidence(L: Array) -> Array:
    """Return each label's two leads and a 1, of shape (n_labels, n, 3)."""
    return np.stack([leads(L), L.mean(axis=0) - L, np.ones_like(L)], axis=-1)[:-1]


def _likeliest(features: Array, truth: Array, weights: Array) -> Array:
    """Fit a softmax of the weighted (n_outcomes, n, n_features) to (n_outcomes, n).

    All weights but the last are positive: more residual is never better evidence.
    """
    # Platt's targets, which keep the weights finite when nothing is misclassified.
    doubt = 1 / (weights.sum() + 2)
    targets = weights * ((1 - doubt) * truth + doubt / len(truth))
    variances = np.average(features.var(axis=0), axis=0, weights=weights)
    spread = np.r_[np.sqrt(variances[:-1]) + 1e-12, 1]

    def loss(theta: Array) -> tuple[float, Array]:
        logs = log_softmax(features @ (theta / spread), axis=0)
        gradient = np.tensordot(weights * np.exp(logs) - targets, features, 2) / spread
        gradient[-1] += theta[-1] / 10  # a ridge, as sizes may hardly differ
        return theta[-1] ** 2 / 20 - np.sum(targets * logs), gradient

    bounds = [*[(0.01, None)] * (len(spread) - 1), (None, None)]
    start = np.r_[np.ones(len(spread) - 1), 0]
    return minimize(loss, start, jac=True, bounds=bounds, tol=1e-12).x / spread
