"""For each of the denoiser's rules, an error is small with it and large without."""

import warnings
from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

from experiments.denoiser_rules import UNDONE
from experiments.rules import switched_off
from rdml import LowRankDenoiser, datasets

SURFACES = datasets.make_lit_surfaces(random_state=0)[0][::2]
SHADOWS = np.maximum(SURFACES - 0.25, 0)
DIGITS = load_digits().data[:600] / 16
GLYPHS = datasets.load_omniglot().data[::15]


def seeded():
    return np.random.default_rng(0)


def error(given, truth=None, training=None, **settings):
    """Return the repair's RMS error, over the spread of the truth."""
    truth = given if truth is None else truth
    model = LowRankDenoiser(**settings).fit(given if training is None else training)
    return np.sqrt(np.mean((model.transform(given) - truth) ** 2) / truth.var(0).mean())


def low_rank(d, n=400):
    rng = seeded()
    signal = rng.normal(size=(n, 4)) @ rng.normal(size=(4, d)) / 2
    return signal + 0.05 * rng.normal(size=(n, d))


def spikes(shape, rate=0.05):
    rng = np.random.default_rng(1)
    return (rng.random(shape) < rate) * rng.normal(size=shape)


def excess_rank():
    X = low_rank(60) + 5 * (spikes((400, 60)) != 0)
    return abs(LowRankDenoiser("huber").fit(X).rank_ - 4)


def spiked(d, size, rate=0.05):
    X = low_rank(d)
    return error(X + size * spikes(X.shape, rate), X)


def discs(noise):
    rng, grid = seeded(), np.arange(16)
    x, y = rng.uniform(3, 13, (2, 400, 1, 1))
    inside = ((grid - x) ** 2 + (grid[:, None] - y) ** 2 < 12).reshape(400, -1)
    return error(
        inside * rng.uniform(0.5, 1, (400, 1)) + noise * rng.normal(size=inside.shape)
    )


def damaged(damage, clean=SURFACES, **settings):
    return error(damage(clean, random_state=0), clean, clean, **settings)


def weight_of_noise():
    X = np.vstack([datasets.load_orl().data[:100, ::4], seeded().random((5, 644))])
    return LowRankDenoiser("l21").fit(X).weights(X)[100:].max()


def black_and_white(clean, random_state):
    blocked = datasets.occlude(clean, 0.2, (20, 20), value=1, random_state=random_state)
    return datasets.zero_pixels(blocked, 0.3, random_state=random_state)


def changed(X):
    return np.sum(LowRankDenoiser().fit(X[::2]).transform(X) != X)


def word_counts():
    rng = seeded()
    return changed(
        rng.poisson(rng.gamma(0.3, 1, (400, 5)) @ rng.gamma(0.3, 0.5, (5, 200)))
    )


def last_column_changed(others, column):
    X = np.c_[others, column]
    return np.sum(LowRankDenoiser().fit_transform(X)[:, -1] != column)


def parabola():
    x = seeded().uniform(-1, 1, 400)
    X = np.c_[x, x**2]
    return error(np.where(spikes(X.shape) * [0, 1], np.nan, X), X)


def codes():
    return seeded().choice([1, 2, 3, 99], 400, p=[0.35, 0.3, 0.32, 0.03])


def wine_in_wrong_units():
    X = load_wine().data
    X /= X.std(axis=0)
    return error(X * np.where(spikes(X.shape), 1000, 1), X)


def with_holes(X, rate):
    return error(np.where(spikes(X.shape, rate) > 0, np.nan, X), X)


def spikes_among_weak_features():
    X = low_rank(300, 100) * (np.arange(300) < 150)
    X += np.random.default_rng(2).normal(size=X.shape) ** 2 / 10
    return error(X + 6 * spikes(X.shape, 0.02), X)


def peaked_but_bounded():
    X = seeded().normal(size=(400, 10)) ** 5
    X /= 1 + np.abs(X)
    return error(X + 8 * np.sign(spikes(X.shape, 0.02)), X)


def passes_in_silence(factor):
    with warnings.catch_warnings(record=True, action="always") as caught:
        LowRankDenoiser().fit(SURFACES).transform(factor * SURFACES)
    return not caught


RARE = seeded().random(400) < 0.05
NOISE = partial(datasets.uniform_noise, fraction=0.3)
CHECKS = {
    "cooling": (partial(spiked, 100, 3), 0.06),
    "capped residuals": (partial(spiked, 64, 3), 0.06),
    "margin above the noise": (excess_rank, 5),
    "light thresholding": (partial(error, SHADOWS), 0.1),
    "momentum": (
        partial(damaged, partial(datasets.zero_pixels, fraction=0.6), max_iter=3),
        0.425,
    ),
    "leave-one-out samples": (weight_of_noise, 0.6),
    "offset": (lambda: with_holes(low_rank(20) + 1e8, 0.05), 0.1),
    "doubtful start": (partial(damaged, NOISE), 0.2),
    "pooled scale": (partial(error, SHADOWS), 0.07),
    "pooled rate": (partial(spiked, 64, 3, 0.03), 0.04),
    "feature scales": (partial(error, DIGITS), 0.005),
    "forgiven share": (partial(error, datasets.load_orl().data[::4]), 0.048),
    "forgiven count": (partial(error, DIGITS), 0.01),
    "several suspects": (partial(damaged, black_and_white), 0.5),
    "shadows": (partial(error, SHADOWS), 0.05),
    "far by the scale": (
        partial(
            damaged,
            partial(datasets.occlude, fraction=0.1, image_shape=(20, 20), value=1),
        ),
        0.2,
    ),
    "background": (partial(error, DIGITS), 0.01),
    "ink": (partial(error, GLYPHS), 0.3),
    "patterned outliers": (partial(discs, 0.01), 0.05),
    "room for strokes": (partial(discs, 0.01), 0.05),
    "flat shapes": (partial(discs, 0), 0.05),
    "few features": (partial(with_holes, low_rank(6), 0.2), 0.16),
    "counts": (word_counts, 200),
    "foreign features": (partial(last_column_changed, low_rank(100), RARE), 0.5),
    "chance damage": (spikes_among_weak_features, 0.15),
    "several EM steps": (partial(with_holes, low_rank(10, 60), 0.3), 0.04),
    "neighbours' residuals": (parabola, 0.05),
    "levels": (partial(last_column_changed, low_rank(10), codes()), 0.5),
    "tails leave out the outliers": (partial(spiked, 5, 10), 0.5),
    "short tails": (peaked_but_bounded, 0.5),
    "at least a Gaussian tail": (
        lambda: changed(seeded().poisson(0.05, (400, 10))),
        0.5,
    ),
    "fences close in": (partial(spiked, 5, 10), 0.5),
    "gross errors first": (wine_in_wrong_units, 1),
    "refitting": (partial(spiked, 30, 3), 0.1),
    "far queries": (partial(passes_in_silence, 255), 0.5),
    "faint queries": (partial(passes_in_silence, 1 / 255), 0.5),
}


def test_every_rule_has_a_check():
    assert set(CHECKS) == set(UNDONE)


@pytest.mark.parametrize("rule", UNDONE)
def test_a_check_passes_with_its_rule_and_fails_without(rule):
    measure, bound = CHECKS[rule]
    assert measure() < bound
    with switched_off(rule):
        assert measure() > bound
