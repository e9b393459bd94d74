"""Split pairs so that no person is on both sides, and score the held-out ones."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from sklearn.model_selection import check_cv
from sklearn.utils import gen_batches

from rdml import scatter
from rdml._typing import Array
from rdml.estimators._columns import Standardised
from rdml.estimators._folds import Basis
from rdml.estimators._sampling import N_FOLDS

ENOUGH_PAIRS, MAX_PAIRS = 500, 5000  # held out, of each kind
FEW_PAIRS = 20
N_CONTESTS = 10_000

Split = tuple[Array, Array]


def make_splits(
    pairs: Array, similar: Array, cv: Any, rng: np.random.RandomState
) -> list[Split]:
    """Return the similar pairs to train on, and pairs of both kinds to score."""
    if not isinstance(cv, str | int | np.integer):
        index, given = np.arange(len(pairs)), check_cv(cv).split(pairs, similar)
        return _usable([(index[a], index[b]) for a, b in given], similar, rng)
    n_folds, n = N_FOLDS if isinstance(cv, str) else int(cv), pairs.max() + 1
    _, people = connected_components(_graph(pairs[similar], n), directed=False)
    sizes = np.bincount(people[pairs[similar, 0]])
    # A group with most of the pairs stays in training, if the others can spare it.
    giant = sizes.argmax() if sizes.max() >= sizes.sum() / 2 else -1
    others = sizes[(sizes > 0) & (np.arange(len(sizes)) != giant)]
    # Crumbs beside three large groups do not make four.
    if others.sum() ** 2 > 3.5 * others @ others and (
        giant < 0 or others.sum() >= FEW_PAIRS
    ):
        n_parts = min(n_folds, len(others) // 2)  # two groups or more to a fold
        found = _node_splits(people[pairs], similar, n_parts, giant, rng)
        if splits := _usable(found, similar, rng):
            return splits
    if splits := _usable(_node_splits(pairs, similar, n_folds, -1, rng), similar, rng):
        warnings.warn(
            "The similar pairs link the samples into too few groups to hold any out. "
            "The threshold will suit new samples of these groups, but not new groups.",
            stacklevel=4,
        )
    return splits


def enough(splits: list[Split], similar: Array) -> list[Split]:
    """Return the first splits that hold out enough pairs of each kind."""
    counts = np.cumsum([np.bincount(similar[held]).min() for _, held in splits])
    return splits[: np.searchsorted(counts, ENOUGH_PAIRS) + 1]


def _graph(edges: Array, n: int) -> csr_array:
    return csr_array((np.ones(len(edges)), tuple(edges.T.astype(np.int32))), (n, n))


def _node_splits(
    edges: Array, similar: Array, n_folds: int, giant: Any, rng: np.random.RandomState
) -> list[Split]:
    """Hold out nodes, and score the pairs of which training has seen neither end."""
    n = edges.max() + 1
    stays, edges = edges == giant, rng.permutation(n)[edges]
    weights = np.bincount(edges[similar[:, None] & ~stays], minlength=n)
    trained = weights[edges] > 0
    # This order keeps neighbours together, so that few pairs straddle two folds.
    order = reverse_cuthill_mckee(_graph(edges[trained.all(axis=1)], n))
    before = np.cumsum(weights[order]) - weights[order]
    fold = np.empty(n, int)
    fold[order] = n_folds * before // weights.sum()
    # An end that is never trained on can follow its partner to any fold.
    ends = np.where(trained, fold[edges], fold[edges[:, ::-1]])
    free = ~trained.any(axis=1)
    ends[free] = rng.randint(n_folds, size=(free.sum(), 1))
    ends[stays] = -1
    return [
        (
            np.flatnonzero((ends != f).all(axis=1)),
            np.flatnonzero((ends == f).all(axis=1)),
        )
        for f in range(n_folds)
    ]


def _usable(
    splits: list[Split], similar: Array, rng: np.random.RandomState
) -> list[Split]:
    kept = []
    for train, held in splits:
        kinds = [rng.permutation(held[similar[held] == kind]) for kind in (True, False)]
        if similar[train].any() and all(map(len, kinds)):
            held = np.concatenate([kind[:MAX_PAIRS] for kind in kinds])
            kept.append((rng.permutation(train[similar[train]]), held))
    return kept


class PairFold(Basis):
    """One split: similar pairs to train on, and held-out pairs with their labels."""

    def __init__(
        self, data: Standardised, train: Array, held: Array, similar: Array
    ) -> None:
        points, ends = np.unique(held, return_inverse=True)
        R, H = scatter.pair_factors(data.columns, train)
        super().__init__(R, H, data, [points], whole=True)
        self.ends, self.similar = ends.reshape(-1, 2).T, similar
        self._products: dict[float, Array] = {}

    def distances(
        self, shrinkage: float, strengths: Sequence[float], k: int | None, cosine: bool
    ) -> Array:
        """Return the (n_strengths, n_pairs) distances."""
        if shrinkage not in self._products:
            self._products[shrinkage] = np.array(
                [self._squares(Z) for (Z,) in self.extremes(shrinkage, k)]
            )
        # The weights are linear in the strength, and so is each of these terms.
        blends = np.c_[1 - np.array(strengths), strengths]
        aa, bb, ab = np.einsum("se,etn->tsn", blends, self._products[shrinkage])
        squares = (
            2 - 2 * ab / np.sqrt(aa * bb).clip(1e-300) if cosine else aa + bb - 2 * ab
        )
        return np.sqrt(squares.clip(0))

    def margins(
        self, shrinkage: float, strengths: Sequence[float], k: int | None, cosine: bool
    ) -> Array:
        """Return by how much a dissimilar pair is farther than a similar one.

        The share of these contests that is won is the area under the ROC curve.
        """
        D = self.distances(shrinkage, strengths, k, cosine)
        near, far = D[:, self.similar], D[:, ~self.similar]
        m, n = near.shape[1], far.shape[1]
        turns = np.arange(min(m * n, N_CONTESTS))
        margins = far[:, (turns + turns // np.lcm(m, n)) % n] - near[:, turns % m]
        return margins / D.std(axis=1, keepdims=True).clip(1e-300)

    def _squares(self, Z: Array) -> Array:
        squares, (a, b), rows = np.einsum("ij,ij->j", Z, Z), self.ends, Z.T.copy()
        products = np.concatenate(
            [
                np.einsum("ij,ij->i", rows[a[i]], rows[b[i]])
                for i in gen_batches(len(a), 256)
            ]
        )
        return np.array([squares[a], squares[b], products])
