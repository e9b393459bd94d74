"""The split that face and object benchmarks use."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, column_or_1d

from rdml._typing import Array, Seed
from rdml._validation import check_count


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
    order = order[np.argsort(codes[order], kind="stable")]
    place_in_class = np.arange(len(codes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    chosen = place_in_class < n_train
    return np.sort(order[chosen]), np.sort(order[~chosen])
