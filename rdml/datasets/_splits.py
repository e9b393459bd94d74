"""The splits and pairs that face and object benchmarks use."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, column_or_1d

from rdml._typing import Array, Seed
from rdml._validation import check_count, encode_labels
from rdml.selection.samples import places


def split_per_class(
    y: ArrayLike, n_train: int, *, random_state: Seed = None
) -> tuple[Array, Array]:
    """Draw `n_train` samples of every class for training, and test on the rest.

    Parameters
    ----------
    y : array-like of shape (n,)
    n_train : int
        No more than the size of the smallest class.
    random_state : int, RandomState or None

    Returns
    -------
    train, test : ndarray of int
        Row numbers, in increasing order.
    """
    check_count("n_train", n_train)
    classes, codes, sizes = np.unique(
        column_or_1d(y), return_inverse=True, return_counts=True
    )
    if sizes.min() < n_train:
        raise ValueError(
            f"Class {classes[sizes.argmin()]} has {sizes.min()} samples, "
            f"fewer than n_train={n_train}."
        )
    if sizes.max() == n_train:
        raise ValueError(f"n_train={n_train} leaves no sample to test on.")
    order = check_random_state(random_state).permutation(len(codes))
    chosen = places(codes[order]) < n_train
    return np.sort(order[chosen]), np.sort(order[~chosen])


def draw_pairs(
    y: ArrayLike, n_pairs: int, *, random_state: Seed = None
) -> tuple[Array, Array]:
    """Draw similar and dissimilar pairs of samples, with replacement.

    Each pair is a random sample, and a random other one of its class or of another.

    Parameters
    ----------
    y : array-like of shape (n,)
        Labels of at least two classes, one of which has two samples or more.
    n_pairs : int
        The number of each kind.
    random_state : int, RandomState or None

    Returns
    -------
    pairs : ndarray of shape (2 · n_pairs, 2)
        Row numbers, in random order.
    labels : ndarray of shape (2 · n_pairs,)
        1 for a similar pair, and -1 for a dissimilar one.
    """
    check_count("n_pairs", n_pairs)
    codes, rng = encode_labels(column_or_1d(y)), check_random_state(random_state)
    order, n = np.argsort(codes, kind="stable"), len(codes)
    start = np.searchsorted(codes[order], codes[order])
    size = np.bincount(codes)[codes[order]]
    a, c = rng.choice(np.flatnonzero(size > 1), n_pairs), rng.randint(n, size=n_pairs)
    b = start[a] + (a - start[a] + rng.randint(1, size[a])) % size[a]
    d = (start[c] + rng.randint(size[c], n)) % n
    shuffle = rng.permutation(2 * n_pairs)
    pairs = order[np.r_[np.c_[a, b], np.c_[c, d]]]
    return pairs[shuffle], np.repeat([1, -1], n_pairs)[shuffle]


def pairs_from_triplets(triplets: ArrayLike) -> tuple[Array, Array]:
    """Turn each (anchor, positive, negative) into a similar and a dissimilar pair.

    That asks more than a triplet does, which says only that the positive is the nearer.
    It suits triplets whose positive is of the anchor's class, and negative is not.

    Parameters
    ----------
    triplets : array-like of shape (n, 3, n_features), or (n, 3) indices

    Returns
    -------
    pairs : ndarray of shape (2n, 2, n_features), or (2n, 2)
        Each triplet's two pairs, in turn.
    labels : ndarray of shape (2n,)
        1 for a similar pair, and -1 for a dissimilar one.

    Examples
    --------
    >>> from rdml.datasets import pairs_from_triplets
    >>> pairs, labels = pairs_from_triplets([[0, 1, 2]])
    >>> pairs.tolist(), labels.tolist()
    ([[0, 1], [0, 2]], [1, -1])
    """
    given = np.asanyarray(triplets)
    if given.ndim not in (2, 3) or given.shape[1] != 3:
        raise ValueError(
            f"triplets must have shape (n, 3) or (n, 3, n_features); got {given.shape}."
        )
    pairs = given[:, [0, 1, 0, 2]].reshape(2 * len(given), 2, *given.shape[2:])
    return pairs, np.tile([1, -1], len(given))
