"""Choose a pair metric's hyperparameters, and find the distances of held-out pairs."""

from numbers import Integral
from typing import Any

import numpy as np

from rdml._typing import Array
from rdml.coordinates import Coordinates, standardise
from rdml.selection import metric
from rdml.selection.folds import PairTest, pair_trials
from rdml.selection.samples import linked
from rdml.selection.search import Settings, grid, options
from rdml.selection.splits import N_FOLDS, Split, first_few

DISTANCES = ("euclidean", "cosine")
UNTUNED = {
    "shrinkage": 1.0,
    "strength": 0.5,
    "distance": "euclidean",
    "scale_features": True,
}
ENOUGH_PAIRS = 500  # held out, of each kind
MAX_SEARCH_RANK = 1500  # each shrinkage costs the cube of this


class PairTuner:
    """Index pairs of (n, d) rows, with their splits, for a map of k columns."""

    def __init__(
        self,
        rows: Array,
        pairs: Array,
        similar: Array,
        splits: list[Split],
        cv: Any,
        k: int | None,
    ) -> None:
        self.rows, self.pairs, self.similar, self.k = rows, pairs, similar, k
        self.splits, self.automatic = splits, isinstance(cv, str)
        self._standardised: dict[bool, tuple[Array, Coordinates]] = {}
        self._tests: dict[tuple, list[PairTest]] = {}
        if not splits and not self.automatic:
            raise ValueError(
                "No split of cv trains on a similar pair and holds out both kinds."
            )

    def choose(
        self, wanted: Settings, all_folds: bool
    ) -> tuple[Settings, dict[str, Array] | None]:
        """Settle each "auto", and return the choices with the table of trials."""
        if self.automatic and not all_folds:
            counts = (np.bincount(self.similar[held]).min() for _, held in self.splits)
            self.splits = first_few(self.splits, counts, ENOUGH_PAIRS)
        if "auto" not in wanted.values() or not self.splits:
            return {
                k: UNTUNED[k] if v == "auto" else v for k, v in wanted.items()
            }, None

        def score(batch: list[Settings]) -> list:
            scale = batch[0]["scale_features"]
            wide = len(self.standardised(scale)[0]) > MAX_SEARCH_RANK
            tests = self._prepared(scale, MAX_SEARCH_RANK if wide else None)
            return pair_trials(tests, batch)

        scalings = options(wanted["scale_features"], (False, True))
        width = len(self.standardised(scalings[0])[0])
        n_midpoints = len(np.unique(self.pairs[self.similar], axis=0))
        # In one dimension an angle is only a sign, which cannot tell most pairs apart.
        angles = min(width, self.k or width) > 1
        distances = options(wanted["distance"], DISTANCES[: 1 + angles])
        search = metric.search_metric(
            score,
            grid({}, scale_features=scalings, distance=distances),
            options(wanted["shrinkage"], metric.UNSEEN_SHRINKAGES),
            metric.strengths_for(
                wanted["strength"], self.k, min(width, n_midpoints - 1)
            ),
            metric.TO_DISCARD,
        )
        table = search.table()
        table["roc_auc"] = table.pop("accuracy")
        return search.best.settings, table

    def held_out(self, chosen: Settings) -> tuple[Array, Array]:
        """Return the distances of the held-out pairs, and which of them are similar."""
        scale, cosine = bool(chosen["scale_features"]), chosen["distance"] == "cosine"
        tests = self._prepared(scale, None)
        arguments = chosen["shrinkage"], np.r_[chosen["strength"]], cosine
        distances = np.hstack([test.distances(*arguments) for test in tests])[0]
        return distances, np.concatenate([test.similar for test in tests])

    def standardised(self, scale: bool) -> tuple[Array, Coordinates]:
        """Return the samples as centred columns, and their coordinates."""
        if scale not in self._standardised:
            self._standardised[scale] = standardise(self.rows, scale)
        return self._standardised[scale]

    def _prepared(self, scale: bool, most: int | None) -> list[PairTest]:
        """Return the splits, factorised from at most so many training pairs each."""
        splits = [split._replace(train=split.train[:most]) for split in self.splits]
        if (key := (scale, *(len(split.train) for split in splits))) not in self._tests:
            X, coordinates = self.standardised(scale)
            data = X, coordinates.varies.sum(), self.pairs, self.similar
            self._tests[key] = [PairTest.of(*data, split, self.k) for split in splits]
        return self._tests[key]


def random_dissimilar(pairs: Array, cv: Any, seed: int) -> tuple[Array, Array]:
    """Add random pairs of samples that the similar pairs do not link.

    Most straddle two folds, so it takes several times as many to hold out enough.
    Returns all the index pairs, and which of them are similar.
    """
    _, people = linked(pairs, n := pairs.max() + 1)
    drawn = np.random.RandomState(seed).randint(n, size=(10 * len(pairs), 2))
    drawn = drawn[people[drawn[:, 0]] != people[drawn[:, 1]]][: N_FOLDS * len(pairs)]
    if not len(drawn) or not isinstance(cv, str | Integral):
        raise ValueError(
            "y must hold both similar and dissimilar pairs, if the similar pairs link "
            "nearly all the samples, or if cv is your own splits."
        )
    return np.r_[pairs, drawn], np.arange(len(pairs) + len(drawn)) < len(pairs)
