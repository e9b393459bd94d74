"""Pickle small fitted models with their outputs, for later versions to open.

Run this with the version that is to be kept, and name the file after its format.
"""

import gzip
import pickle
import sys

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

from rdml import (
    RDML,
    RDSTL,
    LowRankDenoiser,
    PatchFeatures,
    RDMLClassifier,
    RDMLPairs,
    RobustDictionaryLearning,
    datasets,
)
from rdml.losses import LOSSES

ON_ROWS = (
    *("transform", "predict", "predict_proba"),
    *("decision_function", "weights", "kneighbors"),
    *("score_samples", "is_known"),
)
ON_PAIRS = ("pair_distance", "predict", "decision_function")


def answers(model, queries):
    """Yield (model, method, its arguments..., its output) for every public method."""
    calls = {name: [queries] for name in ON_ROWS}
    if hasattr(model, "pair_distance"):
        pairs = np.stack([queries, queries[::-1]], axis=1)
        calls |= {name: [pairs] for name in ON_PAIRS}
        u, v = np.asarray(queries)[:2]
        yield model.get_metric(), "__call__", u, v, model.get_metric()(u, v)
    for name, arguments in calls.items():
        if hasattr(model, name):
            yield model, name, *arguments, getattr(model, name)(*arguments)
    for name, value in vars(model).items():
        if name.endswith("_") and isinstance(value, np.ndarray | float | int | str):
            yield model, "__getattribute__", name, value


def fitted_forms(X, y):
    """Yield every form that a fitted model can take, with queries for it."""
    clean = X[::4] * 0.9
    damaged = datasets.salt_and_pepper(clean, 0.2, random_state=0)
    damaged[0, :3], damaged[-3:] = np.nan, clean[-3:]
    pairs, labels = datasets.draw_pairs(y, 40, random_state=0), np.eye(10)[y][:, :3]

    for loss in LOSSES:
        yield LowRankDenoiser(loss).fit(X), damaged
    yield LowRankDenoiser().fit((X - 0.6).clip(0)), (damaged - 0.6).clip(0)
    for settings in [
        *({"repair": repair} for repair in ("auto", *LOSSES)),
        {"edges": 3, "distance": "cosine", "power": 0.5, "vote": "kriging"},
        {"edges": 10, "distance": "euclidean", "n_neighbors": 3},
        {"edges": None, "distance": "cosine", "n_neighbors": 1},
    ]:
        yield RDMLClassifier(**settings).fit(X, y), damaged
    yield RDMLClassifier(repair=None).fit(X, y), clean

    wine, cultivar = load_wine(return_X_y=True, as_frame=True)
    wine, names = wine[::3], np.array(["a", "b", "c"])[cultivar[::3]]
    mistyped = wine[::6].copy()
    mistyped.iloc[0, 2], mistyped.iloc[1, 4] = np.nan, 1e5
    yield LowRankDenoiser().fit(wine), mistyped
    yield RDMLClassifier().fit(wine, names), mistyped
    yield RDML().fit(wine, names), wine[::6]
    counted = wine.assign(rare=np.arange(len(wine)) % 9 == 0).astype(float)
    yield LowRankDenoiser(keep=[0]).fit(counted), counted[::6].mask(counted > 1000)
    weighted = RDMLClassifier(class_weight="balanced")
    wrong = datasets.wrong_labels(names, 0.2, random_state=0)
    yield weighted.fit(wine, wrong, sample_weight=1 + np.arange(60) % 2), mistyped
    yield RDMLClassifier().fit(X[:15], y[:15]).partial_fit(X[15:], y[15:]), damaged

    small, glyphs = PatchFeatures(4, grid=2), datasets.load_omniglot(size=12).images
    colour = np.stack([X, X**2, X[::-1]], axis=2).reshape(-1, 6, 6, 3)
    yield PatchFeatures(8).fit(glyphs[:100]), glyphs[100:104]
    yield PatchFeatures(4, max_size=4).fit(colour), colour[:4]
    stacks = X.reshape(-1, 6, 6), damaged.reshape(-1, 6, 6)
    yield RDMLClassifier(features=small).fit(stacks[0], y), stacks[1]

    for model in [
        *(
            RDMLPairs(k, distance=distance, preprocessor=X).fit(*pairs)
            for k in (None, 4)
            for distance in ("euclidean", "cosine")
        ),
        RobustDictionaryLearning(4).fit(X),
        RobustDictionaryLearning(10, class_blocks=True).fit(X, y),
        *(
            RDSTL(solver=solver, centre=centre).fit(X, targets, X)
            for solver in ("convex", "irls")
            for centre, targets in [(False, y), (True, labels)]
        ),
        RDSTL().fit(X, pd.Series(y < 5)),
        RDML().fit(X, y),
        RDML(3, solver="alm", strength=0.5).fit(X, y),
        RDML(cv="classes", strength=0.5).fit(X, y),
        RDML().partial_fit(X, y),  # last, as a test continues it
    ]:
        yield model, clean


if __name__ == "__main__":
    X, y = datasets.make_lit_surfaces(10, 3, size=6, random_state=0)
    stored = [row for form in fitted_forms(X, y) for row in answers(*form)]
    with gzip.open(sys.argv[1], "wb") as file:
        pickle.dump((X, y, None, stored), file)
