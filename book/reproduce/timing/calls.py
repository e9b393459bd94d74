"""Time each of the classifier's calls, on flat rows and on stacks, at two sizes."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

import numpy as np

from data.generated import lit_surfaces
from harness import Rows
from rdml import RDMLClassifier
from rdml._typing import Array
from timing import clock
from timing.models import fitting

N_CLASSES, N_NEW_CLASSES, SIDE, N_QUERIES = 50, 5, 32, 1000
SIZES = 1000, 10_000


def seconds_by_call(X: Array, y: Array, queries: Array) -> dict[str, float]:
    """Time the calls. Those that change a model get a copy, whose time they include."""
    old = y < N_CLASSES
    seconds, model = clock.timed(fitting(RDMLClassifier(), X[old], y[old]))
    weights = np.random.RandomState(0).uniform(0.5, 2, old.sum())
    calls: dict[str, Callable[[], object]] = {
        "fit, with weights": fitting(RDMLClassifier(), X[old], y[old], weights),
        "partial_fit": lambda: deepcopy(model).partial_fit(X[~old], y[~old]),
        "is_known, first call": lambda: deepcopy(model).is_known(queries),
        "predict_proba": partial(model.predict_proba, queries),
        "score_samples": partial(model.score_samples, queries),
    }
    return {"fit": seconds} | {k: clock.timed(work)[0] for k, work in calls.items()}


def call_table() -> Rows:
    """Return the seconds of each call, for each form and number of images."""
    rows: Rows = []
    for form, shape in ("flat rows", (-1, SIDE**2)), ("stack", (-1, SIDE, SIDE)):
        for n in SIZES:
            X, y, queries, _ = lit_surfaces(
                N_CLASSES + N_NEW_CLASSES, n // N_CLASSES, SIDE, N_QUERIES
            )
            found = seconds_by_call(X.reshape(shape), y, queries.reshape(shape))
            rows += [
                {"call": call, "form": form, "n": n, "seconds": seconds}
                for call, seconds in found.items()
            ]
    return rows
