"""The image sets as stacks, their splits, and the ways to damage only the queries."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_sample_images

from data import readers
from data.sets import load, locate
from data.splits import Split
from data.tasks import COIL, FEW, PIE, YALE, Task
from rdml import PatchFeatures, damage, datasets
from rdml._typing import Array
from rdml.selection.samples import places

TASKS = (
    replace(PIE, name="PIE"),
    replace(COIL, name="COIL-100"),
    Task("Fashion-MNIST", "Fashion-MNIST", 40, FEW),
    replace(YALE, name="Yale"),
    Task("Caltech-101", "Caltech-101", 15, FEW),
)


def _pasted(images: Array, random_state: np.random.RandomState) -> Array:
    others = random_state.permutation(images)[:, ::-1]
    return damage.covered(images, others, 0.25, random_state)


QUERY_DAMAGE: dict[str, Callable[..., Array]] = {
    "none": lambda images, random_state: images,
    "shifted up to 2 pixels": partial(datasets.shift, pixels=2),
    "turned up to 10°": partial(datasets.rotate, degrees=10),
    "25% gray block": partial(datasets.occlude, fraction=0.25, value=0.5),
    "25% block of another image": _pasted,
    "noise, σ = 10%": lambda X, random_state: damage.noisy(X, 0.1, random_state),
    "blur, σ = 1": lambda images, random_state: datasets.blur(images, 1),
    "70% brightness": lambda images, random_state: 0.7 * images,
    "20% salt and pepper": partial(datasets.salt_and_pepper, fraction=0.2),
    "50% zeroed": partial(datasets.zero_pixels, fraction=0.5),
}


@lru_cache(1)
def load_stack(data: str, folder: Path, size: int = 64) -> tuple[Array, Array]:
    """Return a set's images, from 0 to 1, and labels. `size` is for Caltech-101."""
    if data == "Caltech-101":
        found = readers.quietly(locate(data, folder), size=size, color=True)
        kept = found.target != "BACKGROUND_Google"
        return found.images[kept], found.target[kept]
    X, y = load(data, folder)
    side = round(X.shape[1] ** 0.5)
    return (X / X.max()).reshape(-1, side, side), y


def stack_split(task: Task, folder: Path, trial: int, n_test: int = 300) -> Split:
    """Draw a trial's training images, and up to `n_test` others of each class."""
    images, y = load_stack(task.data, folder)
    return drawn(images, y, task.n_train, n_test, np.random.RandomState(trial))


def drawn(
    images: Array, y: Array, n_train: int, n_test: int, rng: np.random.RandomState
) -> Split:
    """Draw `n_train` images of each class, and up to `n_test` others."""
    train, test = datasets.split_per_class(y, n_train, random_state=rng)
    test = rng.permutation(test)
    test = test[places(y[test]) < n_test]
    return Split(images[train], y[train], images[test], y[test])


def from_photographs(features: PatchFeatures, colour: bool = False) -> PatchFeatures:
    """Learn the atoms from the two photographs that come with scikit-learn."""
    photographs = np.array(load_sample_images().images)
    return features.fit(photographs if colour else photographs.mean(axis=3))
