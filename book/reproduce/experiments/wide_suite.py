"""Score every estimator's defaults on the wide suite, with or without a tuning rule."""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import harness
import rdml
from data.wide_suite import CONDITIONS, IMAGES, WRONG, Case, draw, set_names
from experiments.rules import switched_off
from experiments.scores import DEFAULT_RDML
from harness import Rows
from rdml import datasets, evaluation
from rdml._typing import Array

LEAST_CLASSES = 10  # to learn from half of them, and test on the others


def classify(model: Any, case: Case) -> float:
    """Return the accuracy."""
    fitted = clone(model).fit(case.X[case.train], case.given_y[case.train])
    return fitted.score(case.X[case.test], case.y[case.test])


def classify_stack(case: Case) -> float:
    """Return the classifier's accuracy, given square images as a stack."""
    side = round(case.X.shape[1] ** 0.5)
    return classify(
        rdml.RDMLClassifier(), case._replace(X=case.X.reshape(-1, side, side))
    )


def halves(case: Case) -> tuple[Array, Array]:
    """Return training rows of half of the classes, and test rows of the others."""
    known = np.unique(case.y)[::2]
    train = case.train[np.isin(case.y[case.train], known)]
    train = train[np.isin(case.given_y[train], known)]
    return train, case.test[~np.isin(case.y[case.test], known)]


def retrieve(case: Case) -> float:
    """Return Recall@1 among classes never seen."""
    train, test = halves(case)
    model = rdml.RDML(cv="classes").fit(case.X[train], case.given_y[train])
    return evaluation.recall_at_k(model.transform(case.X[test]), case.y[test])


def verify(case: Case) -> float:
    """Return the accuracy on pairs of classes never seen."""
    train, test = halves(case)
    pairs, y = datasets.draw_pairs(case.given_y[train], len(train), random_state=0)
    new, truth = datasets.draw_pairs(case.y[test], 1000, random_state=0)
    model = rdml.RDMLPairs(preprocessor=case.X).fit(train[pairs], y)
    return np.mean(model.predict(test[new]) == truth)


def repair(case: Case) -> float:
    """Return 1 less the repair's mean error, over that of the mean sample."""
    model, clean = rdml.LowRankDenoiser().fit(case.X[case.train]), case.clean[case.test]
    units = np.ptp(case.clean, axis=0).clip(1e-9)
    error = np.abs(model.transform(case.X[case.test]) - clean) / units
    return 1 - error.mean() / np.mean(np.abs(clean - clean.mean(axis=0)) / units)


def rebuild(case: Case) -> float:
    """Return the fraction of the clean variance that the atoms rebuild."""
    model = rdml.RobustDictionaryLearning().fit(case.X[case.train])
    clean = case.clean[case.test]
    error = model.inverse_transform(model.transform(clean)) - clean
    return 1 - np.mean(error**2) / clean.var(axis=0).mean()


SCORERS: dict[str, Callable[[Case], float]] = {
    "RDML": partial(classify, DEFAULT_RDML),
    "unseen": retrieve,
    "RDMLPairs": verify,
    "RDMLClassifier": partial(classify, rdml.RDMLClassifier()),
    "stack": classify_stack,
    "RDSTL": partial(classify, rdml.RDSTL()),
    "LowRankDenoiser": repair,
    "RobustDictionaryLearning": rebuild,
}


def score_case(
    estimators: Sequence[str], rule: str | None, folder: Path, *place: Any
) -> Rows:
    """Score the estimators that suit one set, condition and trial."""
    case, rows = draw(*place, folder), []  # type: ignore[call-arg]
    for name in estimators:
        if SCORERS[name] in (retrieve, verify) and len(set(case.y)) < LEAST_CLASSES:
            continue
        if SCORERS[name] in (repair, rebuild) and place[1] in WRONG:
            continue
        if SCORERS[name] is classify_stack and place[0] not in IMAGES:
            continue
        with switched_off(rule), warnings.catch_warnings(action="ignore"):
            start = time.process_time()
            score = 100 * SCORERS[name](case)
        found = {
            "estimator": name,
            "score": score,
            "seconds": time.process_time() - start,
        }
        rows.append(
            dict(zip(("set", "condition", "trial"), place, strict=True)) | found
        )
    return rows


def run(
    folder: Path,
    estimators: Sequence[str],
    trials: int,
    rule: str | None = None,
    conditions: Sequence[str] = CONDITIONS,
) -> pd.DataFrame:
    """Return a row for each estimator, set, condition and trial."""
    places = product(set_names(folder), conditions, range(trials))
    calls = [(estimators, rule, folder, *place) for place in places]
    found = harness.gather(score_case, calls, rule or "defaults")
    return pd.DataFrame([row for rows in found for row in rows])


def compare(runs: pd.DataFrame, defaults: pd.DataFrame) -> Rows:
    """Return each estimator's change from the defaults, on average and at the worst."""
    keys = ["estimator", "set", "condition", "trial"]
    both = runs.merge(defaults, on=keys, suffixes=("", " before"))
    both["change"] = both["score"] - both["score before"]
    rows: Rows = []
    for name, group in both.groupby("estimator", sort=False):
        by_set = group.groupby(["set", "condition"]).change.mean()
        rows.append(
            {
                "estimator": name,
                "score": round(group.score.mean(), 2),
                "change": round(group.change.mean(), 2),
                "standard error": round(group.change.sem(), 2),
                "worst": round(by_set.min(), 1),
                "on": ", ".join(by_set.idxmin()),
                "time": round(
                    group["seconds"].sum() / group["seconds before"].sum(), 2
                ),
            }
        )
    return rows
