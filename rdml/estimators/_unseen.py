"""Choose a metric for new classes, by retrieval among classes that are held out."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import t as student

from rdml._typing import Array
from rdml.estimators import _columns, _tuning
from rdml.estimators._folds import Fold
from rdml.estimators._sampling import MAX_QUERIES, N_FOLDS, first_copies

EUCLIDEAN = 1e9  # a shrinkage that leaves nothing of the scatter
ENOUGH_CLASSES = 200
MANY_CLASSES = 100
RISK = 0.01  # what the highest strengths must gain, as they discard the most
LEAST_GAIN = 0.002


def too_small(rows: Array, y: Array) -> bool:
    """Tell whether the classes are many, and mostly too small to split."""
    sizes = np.bincount(y)
    if np.median(sizes[y]) > 2:
        return False
    return bool(np.sum(np.bincount(y[np.unique(first_copies(rows, y))]) > 1) >= 10)


def class_splits(
    y: Array, first: Array, rng: np.random.RandomState
) -> Iterator[tuple[Array, Array]]:
    """Yield the rows of most classes, and up to 1,000 distinct rows of the others."""
    distinct = rng.permutation(np.unique(first))
    classes = rng.permutation(np.flatnonzero(np.bincount(y[distinct]) > 1))
    if len(classes) < 4:
        raise ValueError(
            'cv="classes" needs four classes with two different samples each, to '
            f"train on some and test on others; y has {len(classes)}."
        )
    size = min(max(len(classes) // 4, 2), ENOUGH_CLASSES)
    n_folds = min(N_FOLDS if size == 2 else 4, -(-ENOUGH_CLASSES // size))
    for fold in range(n_folds):
        held = np.roll(classes, -(fold * len(classes) // n_folds))[:size]
        rows = [distinct[y[distinct] == k][: MAX_QUERIES // size] for k in held]
        yield np.flatnonzero(~np.isin(y, held)), np.concatenate(rows)


def search(
    rows: Array,
    y: Array,
    scale: bool | str,
    shrinkage: float | str,
    strength: float | str,
    k: int | None,
    rng: np.random.RandomState,
) -> dict[str, Array]:
    """Return the table of settings tried on (n, d) rows, with the chosen one first."""
    shrinkages = _tuning.candidates(shrinkage, _tuning.UNSEEN_SHRINKAGES)
    n_classes = len(np.unique(y))
    strengths = _tuning.usable_strengths(strength, k, min(n_classes - 1, rows.shape[1]))
    if strength == "auto" and n_classes < MANY_CLASSES:
        # A few axes can separate the few classes held out, but not the many to come.
        strengths = [t for t in strengths if t <= 1 - 1 / n_classes]
    splits = list(class_splits(y, first_copies(rows, y), rng))
    folds, tables = {}, {}
    for scaled, data in _columns.scalings(rows, scale).items():
        folds[scaled] = [
            Fold(data, y, train, held, held, unseen=True) for train, held in splits
        ]
        tables[scaled,] = _tuning.search(folds[scaled], shrinkages, strengths, k)
    table = _tuning.best_first(tables, "scale_features")
    merit = table["score"] - RISK * (table["strength"] > 0.9)
    table = {name: table[name][np.argsort(-merit, kind="stable")] for name in table}
    if not shrinkage == strength == "auto":
        return table

    def margins(scaled: bool, shrinkage: float, strength: float) -> Array:
        each = [fold.margins(shrinkage, [strength], k, False) for fold in folds[scaled]]
        return np.hstack(each)[0]

    best = margins(
        *(table[name][0] for name in ("scale_features", "shrinkage", "strength"))
    )
    plain = margins(min(folds), EUCLIDEAN, 0)
    if _clearly_better(best, plain, np.concatenate([y[held] for _, held in splits])):
        return table
    row = (
        _tuning.smooth_hits(plain).mean(),
        EUCLIDEAN,
        0,
        np.mean(plain > 0),
        min(folds),
    )
    return {
        name: np.r_[value, table[name]] for name, value in zip(table, row, strict=True)
    }


def _clearly_better(margins: Array, plain: Array, y: Array) -> bool:
    """Compare class by class, since a new class is the thing that varies."""
    _, classes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    gains = _tuning.smooth_hits(margins) - _tuning.smooth_hits(plain)
    gains = np.bincount(classes, gains) / sizes
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    # A strict level, since these same classes picked the winner among many.
    needed = max(student.ppf(0.995, len(gains) - 1) * error, LEAST_GAIN)
    return bool(
        gains.mean() > needed and np.mean(margins > 0) > np.mean(plain > 0) - 0.005
    )
