"""Choose the samples on which settings are tried and scored."""

from collections.abc import Iterable, Iterator

import numpy as np

from rdml._typing import Array
from rdml.estimators._blocks import by_blocks
from rdml.estimators._units import spans

N_FOLDS = 5
# More queries than this change the choice little, and each fold costs a fit.
ENOUGH_QUERIES = 200
MAX_QUERIES, MAX_GALLERY = 1000, 4000
TUNING_ROWS = 20_000


def first_copies(rows: Iterable[Array], y: Array) -> Array:
    """Return, for each row, the first with the same values and label."""
    keys = np.fromiter((hash(row.tobytes()) for row in rows), np.int64, len(y))
    _, first, inverse = np.unique(keys + y, return_index=True, return_inverse=True)
    return first[inverse]


def dealt_splits(
    y: Array, first: Array, rng: np.random.RandomState
) -> Iterator[tuple[Array, Array]]:
    """Deal each class round the folds; a class of one always stays in training.

    Copies of a sample leave training with it, or any setting would find it a
    perfect neighbour.
    """
    distinct = np.unique(first)
    if np.bincount(y[distinct]).max() == 1:  # each class is one repeated sample
        first = distinct = np.arange(len(y))
    order = rng.permutation(distinct[np.bincount(y[distinct])[y[distinct]] > 1])
    order = order[np.argsort(y[order], kind="stable")]
    for fold in range(N_FOLDS):
        held_out = order[fold::N_FOLDS]
        yield np.flatnonzero(~np.isin(first, held_out)), held_out


def draw_gallery(train: Array, y: Array, rng: np.random.RandomState) -> Array:
    """Sample the training set, keeping a quarter of the room for one of each class."""
    shuffled = rng.permutation(train)
    _, one_of_each = np.unique(y[shuffled], return_index=True)
    reserved = one_of_each[: MAX_GALLERY // 4]
    return np.r_[shuffled[reserved], np.delete(shuffled, reserved)][:MAX_GALLERY]


def draw_rows(y: Array, count: int, rng: np.random.RandomState) -> Array | None:
    """Sample about this many rows, or ten a class, with some of even the rarest.

    Returns None if that would be more than half of them.
    """
    count = max(count, 2 * N_FOLDS * len(np.unique(y)))
    if len(y) < 2 * count:
        return None
    chances = np.maximum(count / len(y), 2 * N_FOLDS / np.bincount(y)[y])
    return np.flatnonzero(rng.random_sample(len(y)) < chances)


def spread(rows: Array, most: int | None = None) -> Array:
    """Return row numbers in an order that neither shuffling nor units can change.

    The (n, d) rows are ranked along one direction, and thinned evenly to `most`.
    """
    low, ranges = np.fmin.reduce(rows).astype(float), spans(rows)
    direction = np.random.RandomState(0).randn(len(low))
    direction /= np.where(ranges, ranges, np.inf)

    def heights(block: Array) -> Array:  # einsum, unlike BLAS, rounds all rows alike
        return np.einsum("ij,j->i", np.fmax(block - low, 0, order="C"), direction)

    n, count = len(rows), min(len(rows), most or len(rows))
    return by_blocks(heights, rows).argsort()[np.arange(count) * n // count]
