"""A search in stages, and the test of whether one setting is clearly better."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, stdtrit

from rdml._typing import Array

Settings = dict[str, Any]


class Trial(NamedTuple):
    """How some hyperparameters did on held-out samples."""

    settings: Settings
    scores: Array
    """One for each held-out sample, class or label. Higher is better."""
    weights: Array
    accuracy: float = np.nan

    @property
    def score(self) -> float:
        """The mean score, rounded so that floating-point noise decides no tie."""
        return round(float(self.scores @ self.weights / self.weights.sum()), 6)


class Bar(NamedTuple):
    """What a gain must pass to be clear: a paired, one-sided t-test, and a minimum."""

    confidence: float = 0.5
    least: float = 0.0
    samples: float = 0.0
    """A minimum too, as a number of held-out samples put right."""

    def needed(self, trial: Trial, other: Trial) -> float:
        """Return the least clear difference between two trials on the same samples."""
        n = trial.weights.sum()
        least, freedom = max(self.least, self.samples / n), max(n - 1, 1)
        if self.confidence == 0.5:
            return least
        error = spread(trial.scores - other.scores, trial.weights) / np.sqrt(freedom)
        return max(float(stdtrit(freedom, self.confidence) * error), least)


ANY_GAIN = Bar()
CLEARLY = Bar(0.975, 0.01)  # two standard errors, or small sets would choose by luck


def choose(trials: Sequence[Trial], bar: Bar) -> Trial:
    """Return the first trial that the best does not clearly beat."""
    best = max(trials, key=lambda trial: trial.score)
    return next(t for t in trials if best.score - t.score <= bar.needed(best, t))


class Search:
    """Improve hyperparameters a few at a time, and remember every trial.

    Parameters
    ----------
    run : callable
        Takes a list of settings, and returns a Trial for each. It gets them together so
        that it can share work among them.
    """

    def __init__(self, run: Callable[[list[Settings]], list[Trial]]) -> None:
        self.run = run
        self.trials: list[Trial] = []
        self.best: Trial

    def stage(self, candidates: list[Settings], bar: Bar = ANY_GAIN) -> list[Trial]:
        """Try candidates against the best so far, and return all that competed."""
        new = self.run(candidates) if candidates else []
        competitors = [self.best, *new] if self.trials else new
        self.trials += new
        self.best = choose(competitors, bar)
        return competitors

    def table(self) -> dict[str, Array]:
        """Return the columns of `cv_results_`: the choice, then the rest by score."""
        ranked = sorted(self.trials, key=lambda t: (t is not self.best, -t.score))
        return columns([t.settings | {"score": t.score} | _accuracy(t) for t in ranked])


def options(setting: Any, automatic: Iterable[Any]) -> list[Any]:
    """Return the values to try: these for "auto", and otherwise the one given."""
    return list(automatic) if setting == "auto" else [setting]


def grid(start: Settings, **values: Iterable[Any]) -> list[Settings]:
    """Return `start` with every combination of some values put in."""
    each = product(*values.values())
    return [start | dict(zip(values, chosen, strict=True)) for chosen in each]


def columns(rows: list[dict[str, Any]]) -> dict[str, Array]:
    """Turn the rows of a table into its columns."""
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def spread(values: Array, weights: Array) -> Array:
    """Return the weighted standard deviation along the last axis."""
    fractions = weights / weights.sum()
    return np.sqrt((values - (values @ fractions)[..., None]) ** 2 @ fractions)


def median(values: Array, weights: Array) -> Array:
    """Return the weighted median of n values."""
    order = values.argsort()
    return values[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]]


def smooth_hits(margins: Array, sizes: Array) -> Array:
    """Return 1 for a positive margin and 0 for a negative one, with the step smoothed.

    `sizes` has a typical size for each row of margins. A fixed width would favour
    metrics of low rank, whose margins are larger whether or not they are right more
    often.
    """
    return expit(margins / np.maximum(sizes / 3, 1e-6)[..., None])


def _accuracy(trial: Trial) -> dict[str, float]:
    return {} if np.isnan(trial.accuracy) else {"accuracy": trial.accuracy}
