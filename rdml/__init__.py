"""Robust discriminative metric learning.

Estimators take samples as rows, as scikit-learn does. The modules of mathematics take
samples as columns, as the equations do, unless they say otherwise.
`rdml.plotting` loads matplotlib, and so is imported on first use.
"""

from importlib import import_module
from types import ModuleType

from rdml import (
    alm,
    damage,
    datasets,
    edges,
    evaluation,
    imputation,
    irls,
    kriging,
    losses,
    lowrank,
    mixture,
    outliers,
    overreach,
    patches,
    posterior,
    proximal,
    pursuit,
    residuals,
    scatter,
    spectral,
)
from rdml.estimators import _migrations  # noqa: F401
from rdml.estimators.classifier import RDMLClassifier
from rdml.estimators.denoiser import LowRankDenoiser
from rdml.estimators.dictionary import RobustDictionaryLearning
from rdml.estimators.pairs import RDMLPairs
from rdml.estimators.patch_features import PatchFeatures
from rdml.estimators.rdml import RDML
from rdml.estimators.rdstl import RDSTL

__version__ = "0.1.0"
__all__ = [
    "RDML",
    "RDSTL",
    "LowRankDenoiser",
    "PatchFeatures",
    "RDMLClassifier",
    "RDMLPairs",
    "RobustDictionaryLearning",
    "alm",
    "damage",
    "datasets",
    "edges",
    "evaluation",
    "imputation",
    "irls",
    "kriging",
    "losses",
    "lowrank",
    "mixture",
    "outliers",
    "overreach",
    "patches",
    "posterior",
    "proximal",
    "pursuit",
    "residuals",
    "scatter",
    "spectral",
]


def __getattr__(name: str) -> ModuleType:
    if name == "plotting":
        return import_module("rdml.plotting")
    raise AttributeError(f"module 'rdml' has no attribute {name!r}")
