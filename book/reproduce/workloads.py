"""Time particular jobs: races against named peers, and fits that strain the memory."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA, DictionaryLearning
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.utils import gen_batches
from tqdm import tqdm

import benchmarks
import clock
import outside
from benchmarks import PAPER_TASKS, Rows, with_neighbour
from rdml import RDML, RDSTL, RDMLClassifier, RDMLPairs, datasets
from rdml._typing import Array
from rivals import Linear

Race = dict[str, Callable[[], Any]]
FIXED = RDML(shrinkage=1, strength=1)
LDA = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5)


def fill(X: Array, n_classes: int) -> tuple[Array, Array]:
    """Fill (n, d) rows with Gaussian classes, a block at a time, and label them."""
    rng, y = np.random.default_rng(0), np.arange(len(X)) % n_classes
    means = rng.standard_normal((n_classes, X.shape[1]), np.float32) / 2
    for block in gen_batches(len(X), 1 + 2**22 // X.shape[1]):
        X[block] = means[y[block]] + rng.standard_normal(X[block].shape, np.float32)
    return X, y


def fitting(model: Any, *data: Array) -> Callable[[], Any]:
    """Return a call that fits a fresh copy of a model."""
    return lambda: clone(model).fit(*data)


def races() -> Iterator[tuple[str, Race]]:
    """Yield each job, with our way first."""
    for n, d in (1000, 1024), (10_000, 1024), (60_000, 784), (600_000, 784):
        X, y = fill(np.empty((n, d)), 10)
        race = {"RDML, fixed": fitting(FIXED, X, y), "LDA": fitting(LDA, X, y)}
        yield f"{n:,}×{d:,}", race | {"XᵀX alone": partial(np.matmul, X.T, X)}
    for n in 2000, 20_000:
        X, y = datasets.make_lit_surfaces(50, n // 50, size=28, random_state=0)
        race = {"RDSTL": fitting(RDSTL(), X, y)}
        for solver in ("cd", "lars")[: 2 if n == 2000 else 1]:
            atoms = DictionaryLearning(
                256, max_iter=10, tol=0, fit_algorithm=solver, random_state=0
            )
            race[f"DictionaryLearning, {solver}"] = fitting(atoms, X)
        yield f"{n:,}×784", race
    X, y = load_iris(return_X_y=True)
    jitter = np.random.default_rng(0).normal(0, 0.1, (1500, 4))
    for job, data in (
        ("iris", (X, y)),
        ("iris × 10", (X.repeat(10, 0) + jitter, y.repeat(10))),
    ):
        nca = NeighborhoodComponentsAnalysis(random_state=0)
        yield job, {"RDML": fitting(RDML(), *data), "NCA": fitting(nca, *data)}
    yield (
        "import",
        {
            name: partial(
                subprocess.check_call, [sys.executable, "-c", f"import {name}"]
            )
            for name in ("rdml", "sklearn.neighbors")
        },
    )
    with tempfile.TemporaryDirectory() as folder:
        X, y = datasets.make_lit_surfaces(20, 100, size=128, random_state=0)
        paths = [Path(folder, str(label), f"{i}.jpg") for i, label in enumerate(y)]
        for path, pixels in zip(paths, (255 * X).astype(np.uint8), strict=True):
            path.parent.mkdir(exist_ok=True)
            Image.fromarray(pixels.reshape(128, 128)).save(path)
        yield (
            "2,000 JPEG files",
            {
                "load_images": partial(
                    datasets.load_images, folder, size=32, progress=False
                ),
                "a Pillow loop": lambda: np.array(
                    [Image.open(path).convert("L").resize((32, 32)) for path in paths]
                ),
            },
        )


def race_table() -> Rows:
    """Time each way of doing each job."""
    return [
        {"job": job, "method": name, "seconds": clock.timed(work, patience=3)[0]}
        for job, race in tqdm(races(), "races", delay=2)
        for name, work in race.items()
    ]


def streamed(X: Array, y: Array) -> RDML:
    """Fit batches of 10,000 rows, in a random order."""
    model, batches = clone(FIXED), list(gen_batches(len(X), 10_000))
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
            X, y = fill(np.memmap(file, np.float32, "w+", shape=(n, 256)), 10)
            whole = None
            if n == 10**6:
                whole = clone(FIXED).fit(np.array(X), y)
            run("memory map, fixed settings", X, fitting(FIXED, X, y), whole)
            run("partial_fit, fixed settings", X, partial(streamed, X, y), whole)
            run("memory map, self-tuned", X, fitting(RDML(), X, y))
            del X
    for n_classes in 5000, 50_000:
        X, y = fill(np.empty((3 * n_classes, 256), np.float32), n_classes)
        run("classes of 3, self-tuned", X, fitting(RDML(), X, y))
    X, y = fill(np.empty((2000, 127_440), np.float32), 100)
    run("self-tuned", X, fitting(RDML(), X, y))
    run("every axis kept", X, fitting(RDML(shrinkage=1, strength=0.5), X, y))
    pairs = np.c_[np.arange(2000), (np.arange(2000) + [100, 1] * 1000) % 2000]
    model = RDMLPairs(preprocessor=X)
    run("RDMLPairs, self-tuned", X, lambda: model.fit(pairs, np.tile([1, -1], 1000)))
    return rows


def coil_table(folder: Path) -> Rows:
    """Time fits and predictions on five splits of COIL-100, methods taking turns."""
    grid = {"lda__shrinkage": [0.01, 0.1, 0.5, 0.9, 0.97]}
    nca = partial(NeighborhoodComponentsAnalysis, random_state=0)
    models = {
        "RDML()": with_neighbour(("map", RDML())),
        "RDMLClassifier()": RDMLClassifier(),
        "LDA, 5 shrinkages × 3 folds": GridSearchCV(
            with_neighbour(("lda", LDA)), grid, cv=3
        ),
        "NCA()": with_neighbour(("map", nca())),
        'NCA(99, init="pca")': with_neighbour(("map", nca(99, init="pca"))),
    }
    if outside.PEER_PYTHON in os.environ:
        outside.metric_learn("LMNN", {}, *load_iris(return_X_y=True))  # to start it
        lmnn = Linear(partial(outside.metric_learn, "LMNN", {"random_state": 0}))
        reduced = make_pipeline(PCA(100, random_state=0), lmnn)
        models["PCA(100), LMNN()"] = with_neighbour(("map", reduced))
    runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in models}
    for trial in tqdm(range(5), "COIL-100", delay=2):
        X, y, *test = benchmarks.split(PAPER_TASKS[0], folder, trial)
        for name, model in models.items():
            seconds, fitted = clock.timed(fitting(model, X, y))
            scoring, score = clock.timed(partial(fitted.score, *test), patience=0.2)
            runs[name].append((seconds, len(test[0]) / scoring, 100 * score))
    return [
        {
            "method": name,
            "seconds": np.median(seconds),
            "queries a second": round(np.median(rates), -2),
            "accuracy": round(np.mean(scores), 2),
        }
        for name, each in runs.items()
        for seconds, rates, scores in [np.transpose(each)]
    ]
