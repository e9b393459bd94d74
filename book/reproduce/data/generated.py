"""Generate data of any size, for timing."""

import numpy as np
from sklearn.utils import gen_batches

from data.splits import Split
from rdml import datasets
from rdml._typing import Array

NOISE = 0.1  # enough that the methods' accuracies differ


def lit_surfaces(n_classes: int, n_train: int, side: int, n_test: int) -> Split:
    """Return `n_train` training images a class, and `n_test` test images in all."""
    extra = -(-n_test // n_classes)
    X, y = datasets.make_lit_surfaces(
        n_classes, n_train + extra, size=side, noise=NOISE, random_state=0
    )
    train, test = datasets.split_per_class(y, n_train, random_state=0)
    test = np.random.RandomState(0).permutation(test)[:n_test]
    return Split(X[train], y[train], X[test], y[test])


def damaged(data: Split) -> Split:
    """Zero a fifth of the pixels of every image."""
    X, queries = (
        datasets.zero_pixels(images, 0.2, random_state=seed)
        for seed, images in enumerate((data.X_train, data.X_test))
    )
    return data._replace(X_train=X, X_test=queries)


def fill_with_classes(X: Array, n_classes: int) -> tuple[Array, Array]:
    """Fill (n, d) rows with Gaussian classes, a block at a time, and label them."""
    rng, y = np.random.default_rng(0), np.arange(len(X)) % n_classes
    means = rng.standard_normal((n_classes, X.shape[1]), np.float32) / 2
    for block in gen_batches(len(X), 1 + 2**22 // X.shape[1]):
        X[block] = means[y[block]] + rng.standard_normal(X[block].shape, np.float32)
    return X, y
