"""Choose the classifier's features and metric, and then calibrate its probabilities."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from rdml import neighbours, posterior
from rdml._typing import Array
from rdml.coordinates import standardise
from rdml.scatter import class_means
from rdml.selection import metric
from rdml.selection.folds import JoinedTest, NeighbourTest, neighbour_trials
from rdml.selection.samples import Samples, TuningSet
from rdml.selection.search import (
    ANY_GAIN,
    CLEARLY,
    Bar,
    Search,
    Settings,
    Trial,
    grid,
    options,
)
from rdml.selection.splits import Split, first_few

PIXEL_WEIGHT = 0.45  # if they are as accurate as the features, which withstand shifts
TO_DROP_A_VIEW = Bar(0.975, 0.05)  # clean folds cannot show what damage each withstands
DEFAULTS = {
    "distance": "euclidean",
    "power": 1.0,
    "edges": None,
    "pixel_weight": PIXEL_WEIGHT,
    "n_neighbors": 1,
}
PROBABLY = Bar(0.84, 0.005)  # one standard error, for a choice that erases nothing
NEIGHBOURS = (1, 3, 5, 9, 15, 25)
ENOUGH_COMPARISONS = 2000  # of a sample with a class, to calibrate on
MAX_SCORES = 500_000
NOISY = 0.05  # the rate of label noise from which it pays to look for wrong labels
MARKED = 0.25  # of a class's samples
ROUNDS = 2
GRID = {"shrinkage": metric.SHRINKAGES, "strength": metric.STRENGTHS}
# For trials that are slow: those of a stack, and those scored by the likelihood.
COARSE = {"shrinkage": (0.01, 0.3, 3.0, 30.0), "strength": (0.0, 0.9, 1.0)}


class Calibration(NamedTuple):
    """The arguments of :func:`rdml.posterior.probabilities`, and the rows set aside."""

    coef: Array | None
    noise: float
    suspects: Array


class _Fit(NamedTuple):
    coef: Array
    noise: float
    doubted: Array
    """The held-out rows whose label is more likely wrong than right."""
    trial: Trial
    """With each held-out label's log likelihood as its score."""


class _Prepared(NamedTuple):
    scale: bool
    views: list[tuple[Array, int]]
    """Each view's standardised columns, and its number of features that vary."""
    tests: list[NeighbourTest]
    """On the splits that the search uses."""


class ClassifierTuner:
    """Labelled samples, the hyperparameters `wanted`, and the features of each.

    `features` gives a list of views: the rows, or for images their features and pixels.
    """

    def __init__(
        self,
        tuning: TuningSet,
        wanted: Settings,
        features: Callable[[Settings], list[Array]],
        verbose: bool,
    ) -> None:
        self.samples, self.wanted, self.features = tuning.samples, wanted, features
        self.splits, self.n_few = metric.scorable(tuning.samples, tuning.data)
        self.verbose = verbose
        self.table: list[dict[str, Any]] = []
        self._prepared: dict[tuple, _Prepared] = {}
        self.grid: Settings = GRID if wanted["pixel_weight"] is None else COARSE

    def choose(self, repairs: list[str | None]) -> Settings:
        """Settle each "auto" in turn, given the repairs to try, the default first."""
        wanted, search = self.wanted, Search(self._with_best_metrics)
        start = wanted | {k: v for k, v in DEFAULTS.items() if wanted[k] == "auto"}
        best = self._stage(search, start, CLEARLY, repair=repairs)
        if wanted["distance"] == "auto":
            best = self._stage(search, best, CLEARLY, distance=["cosine"])
        if wanted["power"] == "auto":
            best = self._stage(search, best, PROBABLY, power=[0.5])
        if wanted["edges"] == "auto":
            best = self._stage(
                search, best, ANY_GAIN, edges=[edge_ridge(best["shrinkage"])]
            )
        if wanted["pixel_weight"] == "auto":
            alone = self._as_given(grid(best, pixel_weight=[0.0, np.inf]))
            weights = [pixel_weight(*(trial.score for trial in alone)), 0.0, np.inf]
            search = Search(self._as_given)
            best = self._stage(search, best, TO_DROP_A_VIEW, pixel_weight=weights)
        if wanted["n_neighbors"] == "auto":
            best = self._stage(
                Search(self._votes), best, ANY_GAIN, n_neighbors=NEIGHBOURS
            )
        return best

    def calibrate(self, chosen: Settings) -> tuple[Settings, Calibration]:
        """Fit the probabilities out of fold, and set aside labels that seem wrong."""
        c, (_, views, tests) = self.samples.y.max() + 1, self._prepare(chosen)
        # A held-out sample gives one comparison with each other class.
        counts = (len(split.held) * (c - 1) for split in self.splits)
        more = first_few(self.splits, counts, ENOUGH_COMPARISONS)[len(tests) :]
        tests = tests + self._factorise(views, more)
        fit = self._fit_posterior(chosen, tests)
        suspects = np.zeros(len(self.samples.y), bool)
        if fit.noise >= NOISY:
            tests += self._factorise(views, self.splits[len(tests) :])
            chosen = self._likeliest_metric(chosen, tests[: self.n_few])
            for _ in range(ROUNDS):
                suspects = self._with_copies(self._fit_posterior(chosen, tests).doubted)
                trusted = [
                    Split(train[~suspects[train]], held) for train, held in self.splits
                ]
                tests = self._factorise(views, trusted)
            chosen = self._likeliest_metric(chosen, tests[: self.n_few])
            fit = self._fit_posterior(chosen, tests)
        return chosen, Calibration(fit.coef, fit.noise, suspects)

    def _likeliest_metric(
        self, start: Settings, tests: list[NeighbourTest]
    ) -> Settings:
        """Choose the metric again, by the likelihood, which allows for wrong labels.

        The nearest neighbour that chose it at first does not.
        """
        search = Search(
            lambda each: [self._fit_posterior(s, tests).trial for s in each]
        )
        search.stage([start])
        for name, values in COARSE.items():
            others = [v for v in options(self.wanted[name], values) if v != start[name]]
            search.stage(grid(search.best.settings, **{name: others}))
        return search.best.settings

    def _fit_posterior(self, settings: Settings, tests: list[NeighbourTest]) -> _Fit:
        y, weights = self.samples.y, self.samples.weights
        most = 1 + MAX_SCORES // (len(tests) * (y.max() + 1))
        held = np.concatenate([test.queries[:most] for test in tests])
        scores = np.concatenate([class_scores(test, settings, most) for test in tests])
        coef, noise = posterior.likeliest(scores, y[held], weights[held])
        wrong = posterior.chance_of_wrong_label(scores, y[held], coef, noise)
        q = posterior.probabilities(scores, coef, noise)[np.arange(len(held)), y[held]]
        return _Fit(
            coef, noise, held[wrong > 0.5], Trial(settings, np.log(q), weights[held])
        )

    def _with_copies(self, doubted: Array) -> Array:
        """Mark these rows and their copies, unless a fold would then lose a class."""
        y, copies = self.samples.y, self.samples.copies
        marked = np.isin(copies, copies[doubted])
        left = [np.bincount(y[a], ~marked[a], y.max() + 1) for a, _ in self.splits]
        return marked & np.all(left, axis=0)[y]

    def _stage(
        self, search: Search, start: Settings, bar: Bar, **values: Any
    ) -> Settings:
        """Try some values of one hyperparameter, and add their rows to the table."""
        trials = search.stage(grid(start, **values), bar)
        self.table += [
            {
                "choosing": next(iter(values)),
                **trial.settings,
                "accuracy": trial.accuracy,
                "gain": trial.score - trials[0].score,
                "needed": bar.needed(trial, trials[0]) if i else 0.0,
                "chosen": trial is search.best,
            }
            for i, trial in enumerate(trials)
        ]
        key = features_key(search.best.settings)
        self._prepared = {key: self._prepared[key]}  # the losers' folds are large
        return search.best.settings

    def _with_best_metrics(self, candidates: list[Settings]) -> list[Trial]:
        trials = []
        for settings in tqdm(candidates, "tuning") if self.verbose else candidates:
            scale, _, tests = self._prepare(settings)
            trials.append(
                self._tune_metric(settings | {"scale_features": scale}, tests)
            )
        return trials

    def _tune_metric(self, settings: Settings, tests: list[NeighbourTest]) -> Trial:
        b = min(test.fold.H.shape[1] for test in tests)
        return metric.search_metric(
            lambda batch: neighbour_trials(tests, batch),
            [settings],
            options(self.wanted["shrinkage"], self.grid["shrinkage"]),
            metric.strengths_for(
                self.wanted["strength"], None, b, self.grid["strength"]
            ),
            ANY_GAIN,
        ).best

    def _as_given(self, candidates: list[Settings]) -> list[Trial]:
        return [neighbour_trials(self._prepare(s).tests, [s])[0] for s in candidates]

    def _prepare(self, settings: Settings) -> _Prepared:
        """Standardise the features for some settings, and factorise the first folds."""
        if (key := features_key(settings)) not in self._prepared:
            rows, scale = self.features(settings), self.wanted["scale_features"]
            if scale == "auto":  # edge features already share a unit
                scale = not settings["edges"] and metric.should_scale(
                    rows[0], self.samples
                )
            each = (standardise(view, scale, self.samples.weights) for view in rows)
            views = [(X, coordinates.varies.sum()) for X, coordinates in each]
            tests = self._factorise(views, self.splits[: self.n_few])
            self._prepared[key] = _Prepared(scale, views, tests)
        return self._prepared[key]

    def _factorise(
        self, views: list[tuple[Array, int]], splits: list[Split]
    ) -> list[NeighbourTest]:
        def test(split: Split) -> NeighbourTest:
            first, *pixels = (
                NeighbourTest.of(X, d, self.samples, split, None, False)
                for X, d in views
            )
            return JoinedTest(**vars(first), pixels=pixels[0]) if pixels else first

        return list(map(test, splits))

    def _votes(self, candidates: list[Settings]) -> list[Trial]:
        """Score numbers of neighbours by the accuracy of a plain vote."""
        y, weights, right = self.samples.y, self.samples.weights, []
        tests = self._prepare(candidates[0]).tests
        for test in tests:
            distances, found = neighbours.search(
                *test.mapped(candidates[0]), NEIGHBOURS[-1]
            )
            for k in NEIGHBOURS:
                voters = test.gallery[found[:, :k]]
                votes = weights[voters] * neighbours.vote_weights(distances[:, :k])
                totals = neighbours.class_totals(votes, y[voters], y.max() + 1)
                right.append(totals.argmax(axis=1) == y[test.queries])
        w = weights[np.concatenate([test.queries for test in tests])]
        n = len(NEIGHBOURS)
        hits = (1.0 * np.concatenate(right[i::n]) for i in range(n))
        each = zip(candidates, hits, strict=True)
        return [Trial(settings, s, w, np.average(s, weights=w)) for settings, s in each]


def class_marks(unusual: Array, samples: Samples) -> Array:
    """Return the features whose (n, d) unusual entries mark a class.

    Damage falls on all classes alike, and on few samples of each. A value that sets
    apart a rare class looks like damage too, but recurs within that class.
    """
    y = samples.y[samples.distinct]
    fractions = class_means(unusual[samples.distinct].T, y)
    recurs = fractions * np.bincount(y)[:, None] > 1.5
    return np.flatnonzero(np.any(recurs & (fractions > MARKED), axis=0))


def pixel_weight(features: float, pixels: float) -> float:
    """Weigh each view of an image by the square of its own held-out accuracy."""
    return round(PIXEL_WEIGHT * (pixels / max(features, 0.01)) ** 2, 2)


def edge_ridge(shrinkage: float) -> float:
    """Return a ridge that trusts fine detail about as far as the metric did."""
    return float(np.clip(round(10 * shrinkage**0.5), 3, 30))


def class_scores(test: NeighbourTest, settings: Settings, most: int) -> Array:
    """Return the (n_queries, n_classes, n_scores) scores of a fold's first queries."""
    y, (queries, Z) = test.samples.y, test.mapped(settings)
    queries = queries[:most]
    some, weights = test.samples.merged(test.gallery)
    classes, codes = np.unique(y[some], return_inverse=True)
    order = test.gallery.argsort()
    Z = Z[order[np.searchsorted(test.gallery, some, sorter=order)]]
    found = neighbours.search(queries, Z, posterior.N_NEIGHBOURS)[1]
    known = posterior.class_scores(
        queries, posterior.Gallery.of(Z, codes, weights), found
    )
    # A class that the fold's gallery lacks scores as low as any.
    scores = np.repeat(known.min(axis=1, keepdims=True), y.max() + 1, axis=1)
    scores[:, classes] = known
    return scores


def explained(table: dict[str, Array]) -> list[str]:
    """Put the classifier's `cv_results_` into words, one line for each trial."""
    lines = []
    for i, name in enumerate(table["choosing"]):
        if np.sum(table["choosing"] == name) == 1:
            continue  # there was no choice
        mark = "*" if table["chosen"][i] else " "
        line = f"  {mark} {table[name][i]!s:10} accuracy {table['accuracy'][i]:6.1%}"
        if name not in table["choosing"][:i]:
            lines += [f"{name}:", f"{line}, the default"]
            continue
        gain, needed = 100 * table["gain"][i], 100 * table["needed"][i]
        bar = f" where {needed:.1f} is needed" if needed else ""
        lines.append(f"{line}, gain {gain:+.1f}{bar}")
    return lines


def features_key(settings: Settings) -> tuple:
    """Return those settings on which the steps before the metric depend."""
    level = settings["edges"] and settings["distance"]
    return settings["repair"], settings["power"], settings["edges"], level
