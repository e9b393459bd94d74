"""Fit metric-learn's estimators on request, in an environment where they run.

Each line of input is a JSON list: an .npz file of X and y, the class's name, and its
hyperparameters. The file is replaced by one that holds the components, and its name
printed. metric_learn_bridge.py starts this script by its path, so it can import nothing
from the project.
"""

import json
import sys

import metric_learn
import numpy as np

for line in sys.stdin:
    path, name, hyperparameters = json.loads(line)
    with np.load(path) as data:
        model = getattr(metric_learn, name)(**hyperparameters).fit(data["X"], data["y"])
    np.savez(path, components=model.components_.real)
    print(path, flush=True)
