"""Put samples in an order of their own, and find the near-copies among them.

Every random choice in tuning is made in that order. So shuffling the rows, renaming the
classes or changing a feature's unit cannot change what is chosen.
"""

from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from rdml import neighbours
from rdml._blocks import by_blocks, evenly
from rdml._typing import Array
from rdml._validation import Labelled
from rdml.units import divisors, spans

TUNING_ROWS, LEAST_OF_A_CLASS = 20_000, 10
SKETCH_WIDTH = 32  # random sums of features, which give distances to about a fifth
MOST_COPIES = 32  # bounds the time: only this many neighbours are sorted
COPY_RATIO = 0.25  # a copy is this much nearer than the next sample
LEAST_COPIED = 0.2  # a smaller fraction of samples has such a neighbour by chance
LEAST_GROUPS = 10  # fewer tight groups are clusters, and not copies


class Samples(NamedTuple):
    """What tuning knows of n samples, apart from their features."""

    y: Array
    """Classes, numbered from 0 whatever their names."""
    weights: Array
    ranks: Array
    """Each row's place among the distinct rows; see :func:`fingerprint`."""
    copies: Array
    """Numbers from 0, which near-copies share."""
    groups: Array
    """The same, or the user's groups. Samples with one number stay in one fold."""
    order: Array
    """All the row numbers, with the groups shuffled."""
    originals: Array
    """The same, but with only the first of each set of near-copies."""

    @property
    def distinct(self) -> Array:
        """The originals, without those that repeat another by chance."""
        return self.originals[places(self.identities[self.originals]) == 0]

    @property
    def identities(self) -> Array:
        """A number that rows share if they are equal, and of one class."""
        return self.ranks * (self.y.max() + 1) + self.y

    def merged(self, some: Array) -> tuple[Array, Array]:
        """Return one of each set of equal rows among some, and the sets' weights."""
        _, first, inverse = np.unique(
            self.identities[some], return_index=True, return_inverse=True
        )
        return some[first], np.bincount(inverse, self.weights[some])


class TuningSet(NamedTuple):
    """The labelled rows to tune on, their description, and which of all they are."""

    data: Labelled
    samples: Samples
    which: Array | slice

    @classmethod
    def of(
        cls,
        data: Labelled,
        seed: int,
        count: int = TUNING_ROWS,
        limits: Array | None = None,
    ) -> TuningSet:
        """Take about `count` rows of many, unless the user's own splits need them all.

        The (2, d) `limits` of the features save a pass over the rows, if known.
        """
        y = np.unique(data.labels, return_inverse=True)[1]
        which: Array | slice = slice(None)
        count = max(count, LEAST_OF_A_CLASS * int(y.max() + 1))
        if len(y) >= 2 * count and isinstance(data.cv, str | Integral):
            which = thin(
                data.rows, y, count, spans(data.rows if limits is None else limits)
            )
        part = data.subset(which)
        return cls(
            part, describe(part.rows, seed, y[which], part.weights, part.groups), which
        )


def describe(
    rows: Array,
    seed: int,
    y: Array | None = None,
    weights: Array | None = None,
    groups: Array | None = None,
) -> Samples:
    """Order and group (n, d) rows. `y` holds classes, and `groups` are the user's."""
    ranks, sketch = fingerprint(rows)
    y = np.zeros_like(ranks) if y is None else _renumber(y, ranks)
    ranked = np.lexsort((y, ranks))
    copies = np.empty_like(ranks)
    copies[ranked] = near_copies(sketch[ranked], y[ranked])
    groups = copies if groups is None else _renumber(groups, ranks)
    shuffled = np.random.RandomState(seed).permutation(groups.max() + 1)[groups]
    order = ranked[np.argsort(shuffled[ranked], kind="stable")]
    originals = order[places(copies[order]) == 0]
    weights = np.ones(len(rows)) if weights is None else weights
    return Samples(y, weights, ranks, copies, groups, order, originals)


def fingerprint(rows: Array) -> tuple[Array, Array]:
    """Return a rank that (n, d) rows share if equal to rounding, and a narrow sketch.

    Rows are ranked by their distance from the middle of the data, in units of each
    feature's range. A projection breaks ties. NaN counts as the middle.
    """
    ranges, d = spans(rows), rows.shape[1]
    units, rng = divisors(ranges), np.random.RandomState(0)
    middle = np.fmin.reduce(rows) + ranges / 2
    direction, signs = rng.rand(d) - 0.5, rng.choice([-1, 1], d)
    # A blank pixel's range is only noise, which must not count as much as a picture.
    signs = signs * ranges / np.maximum(units, np.sort(units)[(d - 1) // 2])
    starts = np.unique(np.arange(SKETCH_WIDTH) * d // SKETCH_WIDTH)

    def measure(block: Array) -> Array:
        block = block - middle
        block /= units
        block[np.isnan(block)] = 0
        keys = neighbours.squared_lengths(block).round(6), block @ direction
        block *= signs
        return np.c_[*keys, np.add.reduceat(block, starts, axis=1)]

    measures = by_blocks(measure, rows, width=8 * d)
    order = np.lexsort((measures[:, 1], measures[:, 0]))
    # The projection sums every feature, and BLAS may round equal rows differently.
    rounding = np.r_[1e-9, 1e-9, np.full(len(starts), 1e-13)]
    new = np.any(np.abs(np.diff(measures[order], axis=0)) > rounding, axis=1)
    return np.r_[0, new.cumsum()][order.argsort()], measures[:, 2:]


def shuffled_distinct(rows: Array, rng: np.random.RandomState) -> Array:
    """Return the numbers of the distinct (n, d) rows, shuffled whatever their order."""
    return rng.permutation(np.unique(fingerprint(rows)[0], return_index=True)[1])


def near_copies(sketch: Array, y: Array) -> Array:
    """Give the (n, k) samples numbers from 0, which their near-copies share.

    Frames of a video are far nearer to each other than to the rest of their class, or
    to any other class. Split over two folds, they would make every setting look good.
    """
    n = len(y)

    def links(asked: Array) -> Array:
        """Return the (q, MOST_COPIES) copies of samples, padded with themselves."""
        D = neighbours.squared_distances(sketch[asked[:, 0]], sketch)
        own = y[asked] == y
        stranger = np.where(own, np.inf, D).min(axis=1, keepdims=True)
        D = np.where(own, D, np.inf)
        found = neighbours.nearest(D, MOST_COPIES + 1)
        D = np.take_along_axis(D, found, 1) + 1e-12
        gaps = D[:, :-1] < COPY_RATIO**2 * np.minimum(D[:, 1:], stranger)
        gaps &= np.isfinite(D[:, 1:])  # a whole class is not a set of copies
        inside = np.logical_or.accumulate(gaps[:, ::-1], axis=1)[:, ::-1]
        return np.where(inside, found[:, :-1], asked)

    everyone = np.arange(n)[:, None]
    some = evenly(everyone, 64)
    if np.mean(np.any(links(some) != some, axis=1)) < LEAST_COPIED:
        return np.arange(n)
    ends = by_blocks(links, everyone, width=n)
    count, copies = linked(np.c_[everyone.repeat(ends.shape[1]), ends.ravel()], n)
    return copies if count >= LEAST_GROUPS else np.arange(n)


def thin(rows: Array, y: Array, count: int, ranges: Array) -> Array:
    """Choose about `count` of (n, d) rows, evenly along a line through each class."""
    sizes = np.bincount(y)
    direction = np.random.RandomState(0).randn(len(ranges))
    direction /= divisors(ranges)
    heights = by_blocks(lambda block: block @ direction, rows, width=8 * len(ranges))
    gaps = np.isnan(heights)
    heights[gaps] = np.nan_to_num(rows[gaps]) @ direction
    shares = np.maximum(count * sizes // len(y), sizes.clip(max=LEAST_OF_A_CLASS))
    chosen = np.repeat(np.arange(len(sizes)), shares)
    steps = (places(chosen) + 0.5) * sizes[chosen] // shares[chosen]
    return np.lexsort((heights, y))[
        (sizes.cumsum() - sizes)[chosen] + steps.astype(int)
    ]


def places(labels: Array) -> Array:
    """Return how many earlier entries have each entry's label."""
    order, result = np.argsort(labels, kind="stable"), np.empty(len(labels), int)
    ranked = labels[order]
    result[order] = np.arange(len(labels)) - np.searchsorted(ranked, ranked)
    return result


def graph(edges: Array, n: int) -> csr_array:
    """Return the adjacency matrix of (m, 2) edges among n nodes."""
    return csr_array((np.ones(len(edges)), tuple(edges.T.astype(np.int32))), (n, n))


def linked(edges: Array, n: int) -> tuple[int, Array]:
    """Return the number of connected components, and that of each node."""
    return connected_components(graph(edges, n), directed=False)


def _renumber(labels: Array, ranks: Array) -> Array:
    """Number labels by the first rank at which each occurs, and then by the sum."""
    labels = np.unique(labels, return_inverse=True)[1]
    first = np.full(labels.max() + 1, ranks.max())
    np.minimum.at(first, labels, ranks)
    return np.lexsort((np.bincount(labels, ranks), first)).argsort()[labels]
