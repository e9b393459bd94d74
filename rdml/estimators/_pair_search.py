"""Choose a pair metric's settings, and find the distances that new pairs will have."""

from typing import NamedTuple

import numpy as np

from rdml._typing import Array
from rdml.estimators import _tuning
from rdml.estimators._columns import Standardised
from rdml.estimators._pair_folds import PairFold, Split

MAX_SEARCH_RANK = 1500  # each shrinkage costs the cube of this


class Trials(NamedTuple):
    """Index pairs, their labels and splits, and the number of output columns."""

    pairs: Array
    similar: Array
    splits: list[Split]
    k: int | None

    def search(
        self,
        scalings: dict[bool, Standardised],
        shrinkages: list[float],
        strengths: list[float],
        distances: list[str],
    ) -> dict[str, Array]:
        """Return the columns of a table of every setting tried, best row first."""
        tables = {}
        for scaled, data in scalings.items():
            most = MAX_SEARCH_RANK if len(data.columns) > MAX_SEARCH_RANK else None
            folds = [
                self._fold(data, train[:most], held) for train, held in self.splits
            ]
            for distance in distances:
                tables[scaled, distance] = _tuning.search(
                    folds, shrinkages, strengths, self.k, distance == "cosine"
                )
        table = _tuning.best_first(tables, "scale_features", "distance")
        table["roc_auc"] = table.pop("accuracy")
        return table

    def held_out(
        self, data: Standardised, shrinkage: float, strength: float, cosine: bool
    ) -> tuple[Array, Array]:
        """Return held-out distances on the scale of a fit to all pairs, and labels.

        On wide data a Euclidean distance drifts with the number of training pairs. The
        drift from a fold to the whole is taken to be that from a like part of the fold.
        """

        def distances(train: Array, held: Array) -> Array:
            fold = self._fold(data, train, held)
            return fold.distances(shrinkage, [strength], self.k, cosine)[0]

        found, drifts = [], []
        for train, held in self.splits:
            found.append(full := distances(train, held))
            fewer = train[: max(round(len(train) ** 2 / self.similar.sum()), 1)]
            part = full if cosine else distances(fewer, held)
            drifts.append(full.sum() / part.sum() if part.any() else 1)
        labels = np.concatenate([self.similar[held] for _, held in self.splits])
        return np.concatenate(found) * np.median(drifts), labels

    def _fold(self, data: Standardised, train: Array, held: Array) -> PairFold:
        return PairFold(data, self.pairs[train], self.pairs[held], self.similar[held])
