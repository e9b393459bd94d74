"""Choose RD-STL's settings on held-out samples."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import gen_batches

from rdml import residuals, scatter
from rdml._typing import Array
from rdml.estimators import _class_models as models
from rdml.estimators._blocks import side_by_side
from rdml.estimators._decisions import HeldOut, own_over_rival
from rdml.estimators._sampling import (
    MAX_QUERIES,
    dealt_splits,
    draw_gallery,
    first_copies,
)
from rdml.estimators._tuning import candidates

ALPHAS = (0.15, 0.05, 0.25, 0.35, 0.45)
BACKGROUNDS = (1e3, 0.0, 1e2, 1e4)
FOCUSES = (3.0, 0.0, 30.0)
RHOS = (0.01, 0.001, 0.1, 1.0)
LASSO_PENALTIES = (0.01, 0.003, 0.03, 0.1)
ENOUGH_QUERIES = 400
MAX_CALIBRATION_ENTRIES = 2_000_000


class Settings(NamedTuple):
    """What RDSTL can choose. Before it has, any of them may be "auto"."""

    centre: Any
    alpha: Any
    background: Any
    focus: Any
    rho: Any


class View(NamedTuple):
    """The samples on one sphere, and the factor of the unlabelled ones."""

    sphere: models.Sphere
    X: Array
    others: Array | None

    @classmethod
    def of(cls, rows: Array, unlabelled: Array, centre: bool) -> "View":
        """Map labelled and unlabelled (n, d) rows."""
        sphere = models.Sphere.fit(rows, centre)
        if not len(unlabelled):
            return cls(sphere, sphere.columns(rows), None)
        others = residuals.signal_factor(
            sphere.columns(unlabelled), models.BACKGROUND_RANK
        )
        return cls(sphere, sphere.columns(rows), others)

    def in_span(self) -> "View":
        """Rotate wide samples into their span, which changes no residual among them."""
        parts = [self.X] if self.others is None else [self.X, self.others]
        if len(self.X) <= 2 * sum(part.shape[1] for part in parts):
            return self
        gram = np.block([[a.T @ b for b in parts] for a in parts])
        X, others = np.hsplit(scatter.span_coordinates(gram)[0], [self.X.shape[1]])
        return View(self.sphere, X, None if self.others is None else others)

    def training(self, members: Array, train: Array, tol: float) -> models.Training:
        """Return some of the labelled samples, ready to learn from."""
        return models.Training(self.X[:, train], members[train], self.others, tol)


def make_splits(
    rows: Array, y: Array, members: Array, cv: Any, rng: np.random.RandomState
) -> list[tuple[Array, Array]]:
    """Return training and held-out rows; a large training part is thinned."""
    if not isinstance(cv, str):
        splits = check_cv(cv, y, classifier=True).split(rows, y)
    elif y.ndim == 1 and members.sum(axis=0).max() == 1:
        return []
    else:  # rows with several labels are too varied to stratify
        strata = members.argmax(axis=1) * (y.ndim == 1)
        splits = dealt_splits(strata, first_copies(rows, strata), rng)
    index, by_size = np.arange(len(rows)), np.argsort(members.sum(0), kind="stable")
    rarest = members[:, by_size].argmax(axis=1)
    return [
        (draw_gallery(index[train], rarest, rng), rng.permutation(index[held_out]))
        for train, held_out in splits
        if len(index[train]) and len(index[held_out])
    ]


def search(
    views: dict[bool, View],
    members: Array,
    splits: list[tuple[Array, Array]],
    wanted: Settings,
    score: Callable[[Array, Array], float],
    lasso: bool,
    tol: float,
    verbose: bool,
) -> dict[str, Array]:
    """Try every metric at one alpha, and then every alpha in the best metric.

    With `lasso` the convex atoms are judged by the paper's rule, which has no metric.
    Returns the columns of a table, best row first.
    """
    counts = np.cumsum([len(held_out) for _, held_out in splits])
    splits = splits[: np.searchsorted(counts, ENOUGH_QUERIES) + 1]
    queries = [held_out[:MAX_QUERIES] for _, held_out in splits]
    truth = members[np.concatenate(queries)].T
    rhos = candidates(wanted.rho, LASSO_PENALTIES if lasso else RHOS)
    folds = {
        centre: [view.training(members, train, tol) for train, _ in splits]
        for centre, view in views.items()
    }
    scores: dict[Settings, float] = {}

    def try_metrics(
        metrics: list[tuple], start: tuple[bool, float]
    ) -> dict[Settings, float]:
        (centre, alpha), found = start, {}
        for metric in metrics:
            L = []
            for fold, part in zip(folds[centre], queries, strict=True):
                model = fold.atoms(alpha) if lasso else fold.model(alpha, *metric)
                L.append(model.log_residuals(views[centre].X[:, part], rhos))
            for rho, each in zip(rhos, np.dstack(L), strict=True):
                # Rounded, so that floating-point noise does not decide a tie.
                settings = Settings._make((centre, alpha, *metric, rho))
                found[settings] = round(score(each, truth), 6)
        return found

    def best_after(
        starts: Iterable[tuple], metrics: list[tuple], name: str
    ) -> Settings:
        work, title = partial(try_metrics, metrics), name if verbose else None
        size = next(iter(views.values())).X.size
        for found in side_by_side(work, list(starts), size, title):
            scores.update(found)
        return max(scores, key=scores.__getitem__)

    first, *alphas = candidates(wanted.alpha, ALPHAS)
    backgrounds = candidates(wanted.background, BACKGROUNDS)
    metrics = list(product(backgrounds, candidates(wanted.focus, FOCUSES)))
    if lasso:
        best_after(product(views, [first, *alphas]), metrics, "alpha")
    else:  # the background and the focus interact, so neither can be chosen first
        best = best_after(product(views, [first]), metrics, "metric")
        best_after(product([best.centre], alphas), [best[2:4]], "alpha")
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    columns = zip(Settings._fields, zip(*ranked, strict=True), strict=True)
    table = {name: np.array(column) for name, column in columns}
    return {**table, "score": np.array([scores[key] for key in ranked])}


def hold_out(
    learn: Callable[[Array], models.Convex | models.Paper],
    X: Array,
    members: Array,
    splits: list[tuple[Array, Array]],
    rho: float,
    verbose: bool,
) -> tuple[HeldOut, Array]:
    """Return some held-out samples to calibrate on, and every residual ratio."""
    share = MAX_CALIBRATION_ENTRIES / members.size

    def score(split: tuple[Array, Array]) -> list[tuple[Array, Array, HeldOut]]:
        train, held_out = split
        model, modelled, found = learn(train), np.c_[members[train].any(axis=0)], []
        for batch in gen_batches(len(held_out), MAX_QUERIES):
            part, own = held_out[batch], members[held_out[batch]].T
            (L,) = model.log_residuals(X[:, part], [rho])
            some = np.arange(len(part)) < share * len(part)
            held = HeldOut(L[:, some], own[:, some], modelled & some[some])
            found.append((part, np.exp(own_over_rival(L, own) / 2), held))
        return found

    ratios, none = np.full(len(members), np.nan), members[:0].T
    kept = [HeldOut(none.astype(float), none, none)]
    title = "calibrating" if verbose else None
    for part, ratio, held in chain(*side_by_side(score, splits, X.size, title)):
        ratios[part] = ratio
        kept.append(held)
    return HeldOut._make(map(np.hstack, zip(*kept, strict=True))), ratios
