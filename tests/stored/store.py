"""Pickle small fitted models with their outputs, for later versions to open.

Run this with the version that is to be kept, and name the file after its commit.
"""

import gzip
import pickle
import sys

import numpy as np

import rdml


def store(path):
    X, y = rdml.datasets.make_lit_surfaces(10, 3, size=6, random_state=0)
    fits = {
        "RDML": lambda new: [new().fit(X, y), new(3, solver="alm").fit(X, y)],
        "RDMLPairs": lambda new: [
            new(preprocessor=X).fit(*rdml.datasets.draw_pairs(y, 40, random_state=0))
        ],
        "LowRankDenoiser": lambda new: [new().fit(X)],
        "RDMLClassifier": lambda new: [new().fit(X, y), new(vote="kriging").fit(X, y)],
        "RobustDictionaryLearning": lambda new: [new(4).fit(X)],
        "RDSTL": lambda new: [
            new().fit(X, y, X),
            new(solver="irls").fit(X, np.eye(10)[y][:, :3]),
        ],
    }
    models = [
        m for k, fit in fits.items() if k in dir(rdml) for m in fit(getattr(rdml, k))
    ]
    if hasattr(rdml.RDML, "partial_fit"):
        models += [rdml.RDML(cv="classes").fit(X, y), rdml.RDML().partial_fit(X, y)]
    queries, methods = X[::6] * 0.9, ("transform", "predict", "predict_proba")
    stored = [
        (model, method, getattr(model, method)(queries))
        for model in models
        for method in methods[: 1 if "Pairs" in repr(type(model)) else 3]
        if hasattr(model, method)
    ]
    with gzip.open(path, "wb") as file:
        pickle.dump((X, y, queries, stored), file)


if __name__ == "__main__":
    store(sys.argv[1])
