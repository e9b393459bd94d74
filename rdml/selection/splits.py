"""Split rows, classes or pairs into folds, so that no group is on both sides."""

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee
from sklearn.model_selection import check_cv

from rdml._typing import Array
from rdml._validation import Labelled
from rdml.selection.samples import Samples, graph, linked, places

N_FOLDS = 5  # scikit-learn's default
MAX_QUERIES, MAX_GALLERY = 1000, 4000  # a split's cost is their product
MAX_PAIRS = 5000  # held out, of each kind; bounds the time and memory of a trial
FEW_PAIRS = 20  # fewer strays, beside one large group, cannot set a threshold
LEAST_PEOPLE = 3.5  # counted by their fraction of the pairs, so that crumbs add little


class Split(NamedTuple):
    """The numbers of the rows or pairs to train on, and of those to score."""

    train: Array
    held: Array


def cut(items: Array, ends: Array, line: Array, sizes: Array, n: int) -> list[Split]:
    """Cut a line of groups into n folds of about equal size. All splits come from here.

    Parameters
    ----------
    items : ndarray of shape (m,)
        The numbers of the rows or pairs.
    ends : ndarray of shape (m, 1) or (m, 2)
        The group of each row, or of each end of a pair. An item is held out if all its
        ends are in the fold, and trained on if none is.
    line : ndarray of int
        The groups, in order. One that is not in the line is always trained on.
    sizes : ndarray of shape (n_groups,)
    n : int

    Returns
    -------
    list of Split
    """
    fold, before = np.full(len(sizes), -1), sizes[line].cumsum() - sizes[line]
    fold[line] = np.minimum(n * before // max(sizes[line].sum(), 1), n - 1)
    inside = (fold[ends] == each for each in range(n))
    return [Split(items[~each.any(axis=1)], items[each.all(axis=1)]) for each in inside]


def of_rows(samples: Samples, data: Labelled) -> list[Split]:
    """Hold out some groups of every class, or follow the user's `cv`."""
    y, order, cv, groups = samples.y, samples.order, data.cv, data.groups
    if isinstance(cv, str) or (isinstance(cv, Integral) and groups is not None):
        firsts = order[places(samples.groups[order]) == 0]
        counts = np.bincount(y[firsts])[y[firsts]]
        # Each class is spread evenly along the line, and starts at a place of its own.
        position = (places(y[firsts]) + y[firsts] * 0.618034 % 1) / counts
        line = samples.groups[firsts][position.argsort(kind="stable")]
        if groups is None:  # the only group of a class must stay in training
            line = line[np.isin(line, samples.groups[firsts[counts > 1]])]
        n_folds = N_FOLDS if isinstance(cv, str) else int(cv)
        ends = samples.groups[order]
        splits = cut(order, ends[:, None], line, np.ones(len(firsts), int), n_folds)
        splits = [Split(a, b[np.isin(b, samples.originals)]) for a, b in splits]
    else:
        splitter = check_cv(cv, data.labels, classifier=True)
        splits = _in_order(splitter.split(data.rows, data.labels, groups), order)
    return [split for split in splits if len(split.train) and len(split.held)]


def of_classes(samples: Samples) -> list[Split]:
    """Hold out a quarter of the classes at a time, and two at the least."""
    y, rows = samples.y, samples.distinct
    line = y[rows][places(y[rows]) == 1]
    if len(line) < 4:
        raise ValueError(
            'cv="classes" needs four classes with two different samples each, to '
            f"train on some and test on others; y has {len(line)}."
        )
    sizes, n_folds = np.ones(y.max() + 1, int), min(len(line) // 2, 4)
    splits = []
    for train, held in cut(samples.order, y[samples.order, None], line, sizes, n_folds):
        classes = line[np.isin(line, y[held])][: MAX_QUERIES // 5]
        held = rows[np.isin(y[rows], classes)]
        splits.append(Split(train, held[places(y[held]) < MAX_QUERIES // len(classes)]))
    return splits


def of_pairs(pairs: Array, similar: Array, cv: Any, seed: int) -> list[Split]:
    """Hold out people: the groups of samples that similar pairs link.

    Each split trains on similar pairs alone, and holds out both kinds.
    """
    rng = np.random.RandomState(seed)
    order = np.lexsort((similar, *np.sort(pairs).T))[rng.permutation(len(pairs))]
    if not isinstance(cv, str | Integral):
        return _usable(_in_order(check_cv(cv).split(pairs, similar), order), similar)
    n_folds = N_FOLDS if isinstance(cv, str) else int(cv)
    n_people, people = linked(pairs[similar], pairs.max() + 1)
    sizes = np.bincount(people[pairs[similar, 0]], minlength=n_people)
    # A person with most of the pairs stays in training, if the others can spare that.
    others = np.flatnonzero((sizes > 0) & (sizes < sizes.sum() / 2))
    total = sizes[others].sum()
    many = total**2 > LEAST_PEOPLE * sizes[others] @ sizes[others]
    if many and total >= min(FEW_PAIRS, int(sizes.sum())):
        n_parts = min(n_folds, len(others) // 2)  # two people or more to a fold
        splits = _cut_pairs(order, people[pairs], similar, others, n_parts, rng)
        if splits:
            return splits
    paired = np.unique(pairs[similar])
    if splits := _cut_pairs(order, pairs, similar, paired, n_folds, rng):
        warnings.warn(
            "The similar pairs link the samples into too few groups to hold any out. "
            "The threshold will suit new samples of these groups, but not new groups.",
            stacklevel=3,
        )
    return splits


def first_few(splits: list[Split], counts: Iterable[int], enough: float) -> list[Split]:
    """Return the first splits whose counts of held-out items add up to `enough`."""
    return splits[: np.sum(np.cumsum(list(counts)) < enough) + 1]


def gallery_of(train: Array, y: Array) -> Array:
    """Return the first training rows, with one of each class put at the front."""
    return train[np.argsort(places(y[train]) > 0, kind="stable")][:MAX_GALLERY]


def _in_order(splits: Iterable[tuple], order: Array) -> list[Split]:
    rows, place = np.arange(len(order)), order.argsort()
    return [
        Split(*(order[np.sort(place[rows[part]])] for part in split))
        for split in splits
    ]


def _cut_pairs(
    order: Array,
    ends: Array,
    similar: Array,
    groups: Array,
    n_folds: int,
    rng: np.random.RandomState,
) -> list[Split]:
    """Share these groups among folds, so that few pairs straddle two of them."""
    n = ends.max() + 1
    names, sizes = rng.permutation(n), np.bincount(ends[similar].ravel(), minlength=n)
    links = names[ends[np.isin(ends, groups).all(axis=1)]]
    line = names.argsort()[reverse_cuthill_mckee(graph(links, n))]
    line = line[np.isin(line, groups)]
    if not len(line):
        return []
    # An end that is in no similar pair is never trained on, so any fold will do for it.
    ends = np.where(sizes[ends] > 0, ends, ends[:, ::-1])[order]
    free = sizes[ends[:, 0]] == 0
    ends[free] = rng.choice(line, (free.sum(), 1))
    return _usable(cut(order, ends, line, sizes, n_folds), similar)


def _usable(splits: list[Split], similar: Array) -> list[Split]:
    return [
        Split(train[similar[train]], held[places(similar[held]) < MAX_PAIRS])
        for train, held in splits
        if similar[train].any() and 0 < similar[held].sum() < len(held)
    ]
