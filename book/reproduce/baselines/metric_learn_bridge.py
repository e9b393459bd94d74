"""Reach metric-learn, which needs an older scikit-learn, in a Python of its own."""

import json
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from rdml._typing import Array

PYTHON_VARIABLE = "METRIC_LEARN_PYTHON"


@cache
def _worker() -> Any:
    """Start the other Python once; it ends when this one closes its input."""
    script = Path(__file__).with_name("metric_learn_worker.py")
    command = os.environ[PYTHON_VARIABLE], "-Wignore", script
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)


def fit_metric_learn(
    name: str, hyperparameters: dict[str, Any], X: Array, y: Array
) -> Array:
    """Return the components that a metric-learn class fits to labelled rows."""
    with tempfile.TemporaryDirectory() as folder:
        labels = np.unique(y, return_inverse=True)[1]
        np.savez(path := Path(folder, "data.npz"), X=X, y=labels)
        print(
            json.dumps([str(path), name, hyperparameters]),
            file=_worker().stdin,
            flush=True,
        )
        if not _worker().stdout.readline():
            _worker.cache_clear()
            raise RuntimeError(f"metric-learn's {name} failed; its error is above.")
        with np.load(path) as result:
            return result["components"]
