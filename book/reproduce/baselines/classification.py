"""The tuned classifiers that RDML is compared with; most are a linear map and 1-NN."""

from functools import partial
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from baselines import algorithm_1
from baselines.lda import lda_map
from baselines.metric_learn_bridge import fit_metric_learn
from baselines.pairs import kissme_map
from baselines.steps import NCA, LinearMap, Rescale
from baselines.svm import reduced_svm
from baselines.tuning import HOLD_OUT, BestMap, after_pca, by_whitening, grid_search
from rdml import datasets
from rdml._typing import Array


def tuned_neighbours() -> GridSearchCV:
    """Return k-NN that chooses k, its weights and the scaling of the features."""
    grid: dict[str, list] = {
        "nn__n_neighbors": [1, 3, 5, 9, 15, 25],
        "nn__weights": ["uniform", "distance"],
    }
    return grid_search(grid)


def small_set_baselines() -> dict[str, GridSearchCV]:
    """Return the baselines that are tuned by a full five-fold search."""
    # A full PCA only rotates into the data's span, which makes wide data affordable.
    span = ("span", PCA(svd_solver="full"))
    return {
        "Euclidean": grid_search({}),
        "PCA": grid_search({"span__n_components": [0.7, 0.8, 0.9, 0.95, 0.99]}, span),
        "NCA": grid_search(
            {"rescale__variance": [1, 10, 100]},
            span,
            ("rescale", Rescale()),
            ("nca", NCA(random_state=0)),
        ),
        "shrinkage LDA": grid_search(
            {"lda__shrinkage": [1e-4, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99]},
            span,
            ("lda", LinearDiscriminantAnalysis(solver="eigen")),
        ),
    }


def shrinkage_lda() -> BestMap:
    """Return LDA that chooses its shrinkage."""
    centre = StandardScaler(with_std=False)  # which cosines need
    maps = (LinearMap(partial(lda_map, s)) for s in (0.01, 0.1, 0.3, 0.6, 0.9, 0.97))
    return BestMap([make_pipeline(centre, lda) for lda in maps])


def kissme_from_labels(X: Array, y: Array) -> Array:
    """Return KISSME's map, from 20,000 pairs of each kind."""
    return kissme_map(X, *datasets.draw_pairs(y, 20_000, random_state=0))


def image_set_baselines() -> dict[str, BaseEstimator]:
    """Return the baselines for COIL-100 and PIE, but for LDA and metric-learn's."""
    nca = NCA(max_iter=30)
    return {
        "PCA": after_pca([20, 50, 100, 200]),
        "KISSME": after_pca(
            [20, 50, 100, 200], [LinearMap(kissme_from_labels)], whiten=(False,)
        ),
        "RBF SVM": reduced_svm(),
        "NCA": by_whitening([100, 200], [Rescale(0.3), nca], [Rescale(30), nca]),
        "Algorithm 1": make_pipeline(
            Normalizer(), LinearMap(algorithm_1.tuned_map), KNeighborsClassifier(1)
        ),
    }


def metric_learn_baselines() -> dict[str, BestMap]:
    """Return LFDA, ITML and LMNN, each after a PCA."""

    def steps(name: str, variance: float, **options: Any) -> list[Any]:
        return [Rescale(variance), LinearMap(partial(fit_metric_learn, name, options))]

    lfda = (
        steps("LFDA", 1, k=5, embedding_type=kind) for kind in ("weighted", "plain")
    )
    itml = steps("ITML_Supervised", 10, n_constraints=3000, max_iter=30, random_state=0)
    lmnn = partial(steps, "LMNN", init="identity", max_iter=60, min_iter=10)
    return {
        # LFDA scores more with one held-out fifth than with five folds.
        "LFDA": after_pca([30, 60, 120, 240], *lfda, whiten=(False,), cv=HOLD_OUT),
        "ITML": after_pca([100], itml, whiten=(True, False), cv=HOLD_OUT),
        "LMNN": by_whitening(
            [100, 200], lmnn(1, learn_rate=0.01), lmnn(10, learn_rate=0.001)
        ),
    }
