"""Choose the distance at or below which a pair is called similar."""

import warnings
from typing import Any

import numpy as np
from scipy.special import ndtri

from rdml import _validation
from rdml._typing import Array

STRATEGIES = ("accuracy", "f_beta", "max_tpr", "max_tnr")
BLUR = 1.0  # times the width that Scott's rule gives a kernel density estimate


def check_strategy(
    strategy: str = "accuracy", min_rate: float | None = None, beta: float = 1.0
) -> None:
    """Require a known strategy, and the number that it needs."""
    _validation.check_choice("strategy", strategy, STRATEGIES)
    if strategy.startswith("max"):
        _validation.check_number("min_rate", min_rate, 1)
    if strategy == "f_beta":
        _validation.check_number("beta", beta)


def best_threshold(
    distances: Array,
    similar: Array,
    share: float,
    strategy: str = "accuracy",
    min_rate: float | None = None,
    beta: float = 1.0,
) -> float:
    """Return the best cut for a population in which this `share` of pairs is similar.

    It lies halfway between two distances, or beyond them all. Of cuts that are equally
    good, it is the middle one.
    """
    if strategy.startswith("max"):
        _check_support(similar, strategy, min_rate or 0)
    order = np.argsort(distances)
    ranked, similar = distances[order], similar[order]
    cuts = np.r_[-1e-12, (ranked[1:] + ranked[:-1]) / 2, ranked[-1] * (1 + 1e-6)]
    # No cut may split a tie, even one that rounding has blurred.
    possible = np.r_[True, np.diff(ranked) > 1e-10 * ranked[1:], True]
    tpr = np.r_[0, similar.cumsum()] / similar.sum()
    tnr = np.r_[(~similar)[::-1].cumsum()[::-1], 0] / np.sum(~similar)
    hits, false_alarms = share * tpr, (1 - share) * (1 - tnr)

    if strategy == "accuracy":
        merit = hits - false_alarms
    elif strategy == "f_beta":
        merit = hits / (hits + false_alarms + beta**2 * share + 1e-300)
    else:
        sought, held = (tpr, tnr) if strategy == "max_tpr" else (tnr, tpr)
        merit = sought + held / (2 * len(ranked))  # the other rate only breaks ties
        possible &= held >= (min_rate or 0)
    merit = np.where(possible, merit, -np.inf)
    best = np.flatnonzero(merit >= merit.max() - 1e-12)
    return float(cuts[best[(len(best) - 1) // 2]])


def steady_threshold(
    distances: Array, similar: Array, share: float, **calibration: Any
) -> float:
    """Return :func:`best_threshold`, but blur the distances before seeking a peak.

    On few pairs, the exact peak of accuracy follows single pairs. A promised rate is
    not blurred.
    """
    if "max" not in calibration.get("strategy", ""):
        spread = min(distances[similar].std(), distances[~similar].std())
        width = BLUR * spread * np.bincount(similar).min() ** -0.2
        blur = width * ndtri(np.arange(0.5, 25) / 25)
        distances = np.add.outer(distances, blur).ravel().clip(0)
        similar = similar.repeat(25)
    return best_threshold(distances, similar, share, **calibration)


def _check_support(similar: Array, strategy: str, min_rate: float) -> None:
    """Warn of a rate that the pairs are too few to show.

    A cut beyond all of n pairs is still crossed by 1 in n + 1 new ones, on average.
    """
    kind = "similar" if strategy == "max_tnr" else "dissimilar"
    n = np.sum(similar == (kind == "similar"))
    if n / (n + 1) < min_rate:
        needed = (
            f"needs {min_rate / (1 - min_rate):,.0f} or more"
            if min_rate < 1
            else "can never be shown"
        )
        warnings.warn(
            f"The {n:,} {kind} pairs that set the threshold support a rate of at most "
            f"{n / (n + 1):.6g}. On new pairs, min_rate={min_rate:g} will not be met; "
            f"it {needed}.",
            stacklevel=4,
        )
