"""Measure the time and the memory that a call takes."""

import time
import tracemalloc
import warnings
from collections.abc import Callable
from statistics import median
from typing import Any

from sklearn.exceptions import ConvergenceWarning

PATIENCE = 1.0  # seconds, after which a call is not repeated


def timed(work: Callable[[], Any], patience: float = PATIENCE) -> tuple[float, Any]:
    """Return the median seconds of up to seven calls, and the last result."""
    time.sleep(0.15)  # let the last method's BLAS threads go idle
    runs: list[float] = []
    while len(runs) < 7 and sum(runs) <= patience:
        result = None  # so that two large results are never held at once
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            start = time.perf_counter()
            result = work()
            runs.append(time.perf_counter() - start)
    return float(f"{median(runs):.3g}"), result


def traced(work: Callable[[], Any]) -> tuple[float, float, Any]:
    """Return one call's seconds, the most megabytes that it held, and its result."""
    tracemalloc.start()
    try:
        seconds, result = timed(work, patience=0)
        return seconds, round(tracemalloc.get_traced_memory()[1] / 1e6, 1), result
    finally:
        tracemalloc.stop()
