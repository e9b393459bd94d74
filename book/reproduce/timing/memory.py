"""Trace the memory of fits to tall data, wide data and many classes."""

import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import gen_batches

from data.generated import fill_with_classes
from harness import Rows
from rdml import RDML, RDMLPairs
from rdml._typing import Array
from timing import clock
from timing.models import FIXED_RDML, fitting


def streamed(X: Array, y: Array) -> RDML:
    """Fit batches of 10,000 rows, in a random order."""
    model, batches = clone(FIXED_RDML), list(gen_batches(len(X), 10_000))
    for i in np.random.default_rng(0).permutation(len(batches)):
        model.partial_fit(X[batches[i]], y[batches[i]])
    return model


def memory_table() -> Rows:
    """Trace fits to large float32 data."""
    rows: Rows = []

    def run(job: str, X: Array, work: Callable[[], Any], like: Any = None) -> Any:
        seconds, megabytes, model = clock.traced(work)
        size = {"n": len(X), "d": X.shape[1], "input": round(X.nbytes / 1e6)}
        rows.append({"job": job, **size, "seconds": seconds, "megabytes": megabytes})
        if like is not None:
            M, N = (each.get_mahalanobis_matrix() for each in (model, like))
            rows[-1]["difference"] = float(f"{np.abs(M - N).max() / N.max():.0e}")
        return model if len(X) > X.shape[1] else None  # a wide model is large

    for n in 10**6, 10**7:
        with tempfile.TemporaryFile() as file:
            X, y = fill_with_classes(
                np.memmap(file, np.float32, "w+", shape=(n, 256)), 10
            )
            whole = None
            if n == 10**6:
                whole = clone(FIXED_RDML).fit(np.array(X), y)
            run("memory map, fixed", X, fitting(FIXED_RDML, X, y), whole)
            run("partial_fit, fixed", X, partial(streamed, X, y), whole)
            run("memory map, self-tuned", X, fitting(RDML(), X, y))
            del X
    for n_classes in 5000, 50_000:
        X, y = fill_with_classes(np.empty((3 * n_classes, 256), np.float32), n_classes)
        run("classes of 3, self-tuned", X, fitting(RDML(), X, y))
    X, y = fill_with_classes(np.empty((2000, 127_440), np.float32), 100)
    run("self-tuned", X, fitting(RDML(), X, y))
    run("every axis kept", X, fitting(RDML(shrinkage=1, strength=0.5), X, y))
    pairs = np.c_[np.arange(2000), (np.arange(2000) + [100, 1] * 1000) % 2000]
    model = RDMLPairs(preprocessor=X)
    run("RDMLPairs, self-tuned", X, lambda: model.fit(pairs, np.tile([1, -1], 1000)))
    return rows
