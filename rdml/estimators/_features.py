"""The classifier's second step: what becomes of repaired samples before the metric."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from rdml import edges, scatter
from rdml._typing import Array
from rdml.estimators._blocks import by_blocks
from rdml.estimators._sampling import spread

EDGE_PIXELS = 256
SAMPLES_TO_TRUST = 500  # with fewer, edges help no more often than they harm
EDGE_AXES, EDGE_SAMPLES = 100, 4000  # the filter hardly touches later axes


def powered(rows: Array, power: float) -> Array:
    """Raise the size of each entry to a power, and keep its sign."""
    return rows if power == 1 else np.copysign(np.abs(rows) ** power, rows)


def ridge_for(shrinkage: float) -> float:
    """Return a ridge that trusts fine detail about as far as the metric did."""
    return float(np.clip(round(10 * shrinkage**0.5), 3, 30))


class EdgeFilter(NamedTuple):
    """The arguments of :func:`rdml.edges.sharpen`, and whether to level samples.

    Where the cosine wins, overall strength is a nuisance. Levelling gives a sample
    length 1, and its features a mean of 0, which noise would otherwise raise.
    """

    level: bool
    unit: float
    mean: Array
    c: Array
    Q: Array
    eps: float

    @classmethod
    def fit(cls, rows: Array, ridge: float, level: bool) -> "EdgeFilter":
        """Learn from (n, d) rows; `ridge` is ε over the mean variance."""
        X = rows[spread(rows, EDGE_SAMPLES)].astype(float, copy=False)
        X /= (unit := float(np.abs(X).max()) or 1)  # so that no square overflows
        X = normalize(X, copy=False) if level else X
        X -= (mean := X.mean(axis=0))
        _, s, Qt = randomized_svd(X, EDGE_AXES, n_iter=2, random_state=0)
        eps = ridge * scatter.variance(X) / X.size or 1
        return cls(level, unit, mean, s**2 / len(X), Qt.T, eps)

    def __call__(self, rows: Array) -> Array:
        """Return the (n, 2d) features of (n, d) rows."""
        return by_blocks(self._features, rows)

    def _features(self, rows: Array) -> Array:
        X = np.divide(rows, self.unit, dtype=float)
        X = normalize(X, copy=False) if self.level else X
        X -= self.mean
        features = edges.rectify(edges.sharpen(X.T, self.c, self.Q, self.eps))
        if self.level:
            features -= features.mean(axis=0)
        return features.T


class Features:
    """The features that each setting makes of repaired (n, d) rows."""

    def __init__(self, repaired: dict[str | None, Array]) -> None:
        self.repaired = repaired
        self._filters: dict[tuple, EdgeFilter] = {}

    def of(
        self, settings: Any, which: Array | slice
    ) -> tuple[EdgeFilter | None, Array]:
        """Return the filter, if there is one, and the features of some of the rows."""
        repaired, power = self.repaired[settings.repair], settings.power
        if settings.edges is None:
            return None, powered(repaired[which], power)
        key = settings.repair, power, settings.edges, settings.distance == "cosine"
        if key not in self._filters:
            self._filters[key] = EdgeFilter.fit(powered(repaired, power), *key[2:])
        return self._filters[key], self._filters[key](powered(repaired[which], power))
