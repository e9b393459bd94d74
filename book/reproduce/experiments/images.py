"""The classifier on stacks of images: its parts, its baselines, and damaged queries."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import harness
from baselines.classification import shrinkage_lda
from data.descriptors import hog_features
from data.stacks import QUERY_DAMAGE, TASKS, from_photographs, stack_split
from data.tasks import Task
from experiments.scores import summarise
from harness import Rows
from rdml import RDML, PatchFeatures, RDMLClassifier, datasets
from rdml._typing import Array

CALTECH_TESTS = 30  # of each class, as a few classes have hundreds
N_QUERIES = 2000


def flat(images: Array) -> Array:
    """Return a row for each image."""
    return images.reshape(len(images), -1)


FLAT = FunctionTransformer(flat)
PATCHES = PatchFeatures(verbose=False)
COSINE = KNeighborsClassifier(1, metric="cosine")
HOGS = {n: FunctionTransformer(partial(hog_features, cells=n)) for n in (5, 8)}
ROUTES = {
    "flat rows": make_pipeline(FLAT, RDMLClassifier()),
    "patches, RDML, 1-NN": make_pipeline(PATCHES, RDML(), COSINE),
    "stack": RDMLClassifier(),
}


def methods(task: Task) -> dict[str, Any]:
    """Return the default for a stack, each of its variants, and the baselines."""
    colour = task.data == "Caltech-101"
    borrowed = (
        PatchFeatures(verbose=False) if colour else PatchFeatures(64, patch_size=6)
    )
    atoms = {
        "random atoms": clone(PATCHES).set_params(atoms="random"),
        "atoms of two photographs": FrozenEstimator(from_photographs(borrowed, colour)),
    }
    return {
        "flat rows": ROUTES["flat rows"],
        **{
            f"HOG, {n}×{n} cells, LDA": make_pipeline(hog, PCA(), shrinkage_lda())
            for n, hog in HOGS.items()
        },
        "patches, 1-NN": make_pipeline(PATCHES, StandardScaler(with_std=False), COSINE),
        "patches, LDA": make_pipeline(PATCHES, PCA(), shrinkage_lda()),
        "patches, RDML, 1-NN": ROUTES["patches, RDML, 1-NN"],
        **{f"stack, {name}": RDMLClassifier(features=f) for name, f in atoms.items()},
        "stack": ROUTES["stack"],
    }


def image_accuracy(method: str, task: Task, folder: Path, trial: int) -> float:
    """Return the accuracy in percent; for Caltech-101, its mean over the classes."""
    uneven = task.data == "Caltech-101"
    X, y, X_test, y_test = stack_split(
        task, folder, trial, CALTECH_TESTS if uneven else 300
    )
    with warnings.catch_warnings(action="ignore"):
        found = clone(methods(task)[method]).fit(X, y).predict(X_test)
    return 100 * (
        balanced_accuracy_score(y_test, found) if uneven else np.mean(found == y_test)
    )


def image_table(folder: Path, trials: int | None) -> Rows:
    """Score every method on the same splits of the clean sets."""
    rows: Rows = []
    for task in TASKS:
        names, n = list(methods(task)), trials or task.trials
        calls = [(name, task, folder, t) for t in range(n) for name in names]
        rows += summarise(
            task.name, names, harness.gather(image_accuracy, calls, task.name)
        )
    return rows


def damaged_accuracies(route: str, task: Task, folder: Path, trial: int) -> list[float]:
    """Fit to clean images, and return the accuracy under each kind of damage."""
    X, y, X_test, y_test = stack_split(task, folder, trial)
    model, rng = clone(ROUTES[route]).fit(X, y), np.random.RandomState(trial)
    queries = (
        spoil(X_test[:N_QUERIES], random_state=rng) for spoil in QUERY_DAMAGE.values()
    )
    with warnings.catch_warnings(action="ignore"):
        return [100 * model.score(each, y_test[:N_QUERIES]) for each in queries]


def query_table(folder: Path, trials: int | None) -> Rows:
    """Damage only the queries, for flat rows, plain patch features and a stack."""
    rows: Rows = []
    for task in TASKS[:3]:
        calls = [
            (route, task, folder, t)
            for t in range(trials or task.trials)
            for route in ROUTES
        ]
        scores = np.transpose(harness.gather(damaged_accuracies, calls, task.name))
        for name, each in zip(QUERY_DAMAGE, scores, strict=True):
            found = summarise(name, list(ROUTES), list(each))
            rows += [{"data": task.name, **row} for row in found]
    return rows


def one_shot_accuracies(model: Any) -> list[float]:
    """Learn a space from five alphabets, and score each of Omniglot's 20 runs in it."""
    glyphs: Any = datasets.load_omniglot()
    space = clone(model).fit(glyphs.images, glyphs.target).transform
    return [
        100
        * clone(COSINE)
        .fit(space(run.train_images), np.arange(20))
        .score(space(run.test_images), run.test_target)
        for run in glyphs.runs
    ]


def one_shot_table(folder: Path, trials: int | None) -> Rows:
    """Score pixels and patch features, with and without RDML."""
    centred, unseen = StandardScaler(with_std=False), RDML(cv="classes")
    spaces = {
        "pixels, RDML": make_pipeline(FLAT, unseen),
        "patches, not centred, RDML": make_pipeline(
            PatchFeatures(centre=False), unseen
        ),
        "patches": make_pipeline(PATCHES, centred),
        "patches, RDML": make_pipeline(PATCHES, unseen),
    }
    scores = harness.gather(
        one_shot_accuracies, [(s,) for s in spaces.values()], "runs"
    )
    return summarise("Omniglot", list(spaces), list(np.transpose(scores).ravel()))
