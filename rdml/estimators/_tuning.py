"""Choose shrinkage and strength by the margins of held-out nearest neighbours."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from scipy.special import expit

from rdml._typing import Array

SHRINKAGES = (1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
# New classes can need a metric much closer to Euclidean distance.
UNSEEN_SHRINKAGES = (1e-6, 1e-4, *SHRINKAGES[4:], 300.0, 1000.0)
STRENGTHS = (0.0, 0.5, 0.8, 0.9, 0.97, 1.0)


class Scored(Protocol):
    """A split that can tell how far each of its tests is from failing."""

    def margins(
        self, shrinkage: float, strengths: Sequence[float], k: int | None, cosine: bool
    ) -> Array:
        """Return an array of shape (n_strengths, n_tests), positive where right."""


def candidates(setting: float | str, grid: tuple[float, ...]) -> list[float]:
    """Return the grid for "auto", and otherwise the one value given."""
    return list(grid) if setting == "auto" else [float(setting)]


def usable_strengths(setting: float | str, k: int | None, b: int) -> list[float]:
    """Return the candidates that can give k columns, with b discriminant axes."""
    strengths = [t for t in candidates(setting, STRENGTHS) if t < 1 or (k or 1) <= b]
    if not strengths:
        raise ValueError(
            f"strength=1 keeps only the {b} axes along which the class means differ, "
            f'too few for n_components={k}. Use a lower strength, or "auto".'
        )
    return strengths


def best_first(tables: dict[Any, dict[str, Array]], *names: str) -> dict[str, Array]:
    """Join tables that are keyed by further settings; ties go to the earlier."""
    full = [
        table
        | {n: np.full(len(table["score"]), v) for n, v in zip(names, key, strict=True)}
        for key, table in tables.items()
    ]
    joined = {name: np.concatenate([table[name] for table in full]) for name in full[0]}
    order = np.argsort(-joined["score"], kind="stable")
    return {name: column[order] for name, column in joined.items()}


def smooth_hits(margins: Array) -> Array:
    """Return 1 for a positive margin and 0 for a negative one, with the step smoothed.

    The width follows each row's spread. A fixed width would favour metrics of low
    rank, whose margins are larger whether or not they are right more often.
    """
    width = np.maximum(margins.std(axis=-1, keepdims=True) / 3, 1e-6)
    return expit(margins / width)


def search(
    folds: Sequence[Scored],
    shrinkages: Sequence[float],
    strengths: Sequence[float],
    k: int | None,
    cosine: bool = False,
) -> dict[str, Array]:
    """Score every other shrinkage, then the two beside the best, at all strengths.

    Returns the columns of a table, best row first; ties go to the more shrinkage.
    """

    def rows(shrinkage: float) -> list[tuple[float, ...]]:
        margins = np.hstack([f.margins(shrinkage, strengths, k, cosine) for f in folds])
        # Rounded, so that floating-point noise does not decide a tie.
        scores, accuracies = (
            smooth_hits(margins).mean(1).round(6),
            (margins > 0).mean(1),
        )
        return [
            (score, shrinkage, strength, accuracy)
            for score, strength, accuracy in zip(
                scores, strengths, accuracies, strict=True
            )
        ]

    table = [row for shrinkage in shrinkages[::2] for row in rows(shrinkage)]
    best = shrinkages.index(max(table)[1])
    for beside in (best - 1, best + 1):
        if 0 <= beside < len(shrinkages):
            table += rows(shrinkages[beside])
    columns = np.array(sorted(table, reverse=True)).T
    return dict(
        zip(("score", "shrinkage", "strength", "accuracy"), columns, strict=True)
    )
