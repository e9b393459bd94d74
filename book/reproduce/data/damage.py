"""The ways to damage 32×32 images, by name; each takes rows and a `random_state`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rdml import datasets
from rdml._typing import Array, Seed


def _block(X: Array, fraction: float, shade: float, random_state: Seed) -> Array:
    value = shade * X.max()
    return datasets.occlude(
        X, fraction, (32, 32), value=value, random_state=random_state
    )


def _other_image(X: Array, random_state: np.random.RandomState) -> Array:
    covered = _block(np.ones_like(X), 0.1, 0, random_state) == 0
    return np.where(covered, random_state.permutation(X)[:, ::-1], X)


def _gaussian(X: Array, random_state: np.random.RandomState) -> Array:
    return (X + 0.1 * X.max() * random_state.randn(*X.shape)).clip(0, X.max())


DAMAGE: dict[str, Callable[..., Array]] = {
    "none": partial(datasets.zero_pixels, fraction=0),
    **{
        f"{percent}% zeroed": partial(datasets.zero_pixels, fraction=percent / 100)
        for percent in (0, 5, 10, 20, 30, 50)
    },
    "20% salt and pepper": partial(datasets.salt_and_pepper, fraction=0.2),
    "20% uniform noise": partial(datasets.uniform_noise, fraction=0.2),
    "10% black block": partial(_block, fraction=0.1, shade=0),
    "10% white block": partial(_block, fraction=0.1, shade=1),
    "25% gray block": partial(_block, fraction=0.25, shade=0.5),
    "10% block of another image": _other_image,
    "Gaussian noise, 10% of white": _gaussian,
}
