"""Open the pickles of earlier formats, by turning each old state into the next one.

Those made before formats had numbers name classes in modules that are gone. Importing
this file puts stand-ins under those names.
"""

import sys
from collections import namedtuple
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from rdml import calibration, class_models, posterior
from rdml._typing import Array
from rdml.edges import EdgeFilter
from rdml.estimators import rdml, steps
from rdml.estimators._metric import LearnedDistance, MetricLearner
from rdml.estimators._storage import from_format_0, from_format_1
from rdml.estimators.classifier import RDMLClassifier
from rdml.estimators.denoiser import LowRankDenoiser
from rdml.estimators.rdstl import RDSTL
from rdml.linear import LinearMap
from rdml.moments import Moments
from rdml.outliers import Fences
from rdml.units import Units

State = dict[str, Any]
WideMap = namedtuple("WideMap", "rest Q g gains")
Repair = namedtuple("Repair", "denoiser guard alarm")
Choice = namedtuple("Choice", "shrinkage strength scale unseen table")


def _linear(mean: Array, L: Any) -> LinearMap:
    if isinstance(L, WideMap):
        return LinearMap(mean, L.Q.T, L.g, L.rest, L.gains)
    return LinearMap(mean, L)


def _distance(
    L: Any, u: Any, v: Any, squared: bool = False, centre: Array | None = None
) -> float:
    """Stand in for the function that `get_metric` returned a partial of."""
    mean = np.zeros(len(L.gains if isinstance(L, WideMap) else L.T))
    linear = _linear(mean if centre is None else centre, L)
    return LearnedDistance(linear, centre is not None)(u, v, squared)


@from_format_0.register
def _metric(model: MetricLearner, state: State) -> State:
    wide, choice = state.pop("_wide", None), state.pop("_choice", None)
    if "mean_" in state:
        linear = _linear(state["mean_"], wide or state["components_"])
        state["_distance"] = LearnedDistance(linear, state.get("distance_") == "cosine")
    if isinstance(model, rdml.RDML) and "n_features_in_" in state:
        state["_moments"] = state.pop("_sums", None)
        state["_choice"] = choice and dict(zip(rdml.CHOICES, choice, strict=True))
        state["_waiting"] = None
        state.setdefault("unseen_classes_", False)
    return state


@from_format_0.register
def _denoiser(model: LowRankDenoiser, state: State) -> State:
    fences = Fences(np.empty((0, 1)), [])
    added: State = {"keep": None, "_keep": []}
    if "model_" in state:
        added |= {"_gaussian": None, "_own": [], "_fences": fences, "_margin": []}
    return added | state


@from_format_0.register
def _self_taught(model: RDSTL, state: State) -> State:
    return {"class_weight": None, **state}


@from_format_0.register
def _classifier(model: RDMLClassifier, state: State) -> State:
    state = {"edges": None, "class_weight": None, **state}
    if "metric_" not in state:
        return state
    repair = state.pop("_repair")
    metric = state.pop("metric_")
    edges = state.pop("_edge_filter", None)
    Z, y = state.pop("_gallery"), state.pop("_labels")
    del state["_index"], state["denoiser_"]
    d, k = state["n_features_in_"], Z.shape[1]

    def fitted(step: Any, n_features: int, **attributes: Any) -> Any:
        vars(step).update(attributes, n_features_in_=n_features)
        return step

    chain = {"repair": repair.denoiser}
    if repair.guard:
        guarded = steps.GuardedRepair(repair.guard, repair.denoiser)
        chain["repair"] = fitted(
            guarded,
            d,
            denoiser_=repair.denoiser,
            guard_=repair.guard,
            alarm_=repair.alarm,
        )
    if state["power_"] != 1:
        chain["power"] = fitted(steps.SignedPower(state["power_"]), d)
    if edges:
        chain["edges"] = fitted(
            steps.EdgeFeatures(state["edges_"], edges.level), d, filter_=edges
        )
    chain["metric"] = metric
    if state["distance_"] == "cosine":
        chain["length"] = fitted(steps.UnitLength(), k)
    classes = state["classes_"]
    vote = steps.NeighbourVote(state["n_neighbors_"], state["vote_"])
    chain["vote"] = fitted(vote, k, classes_=classes, _priors=np.ones(len(classes)))
    vote._keep(posterior.Gallery.of(Z, y, np.ones(len(y))))
    return {
        "edges_": None,
        **state,
        "pipeline_": Pipeline([(name, step) for name, step in chain.items() if step]),
        "suspects_": np.zeros(len(y), bool),
        "label_noise_": 0.0,
        "_mapped": Z,
        "_training": None,
    }


@from_format_1.register
def _flat_classifier(model: RDMLClassifier, state: State) -> State:
    fitted = {"pixel_weight_": None} if "pipeline_" in state else {}
    return {"features": None, "pixel_weight": "auto", **fitted, **state}


OLD_MODULES = {
    "_class_models": {
        name: getattr(class_models, name) for name in ("Sphere", "Convex", "Paper")
    },
    "_decisions": {
        name: getattr(calibration, name) for name in ("OneOfMany", "AnyOfMany")
    },
    "_features": {"EdgeFilter": EdgeFilter},
    "_mahalanobis": {"_distance": _distance},
    "_moments": {"Moments": Moments},
    "_repair": {"Repair": Repair},
    "_solving": {"WideMap": WideMap},
    "_units": {"Units": Units},
    "rdml": {"_Choice": Choice},
}
for name, contents in OLD_MODULES.items():
    path = f"rdml.estimators.{name}"
    vars(sys.modules.setdefault(path, ModuleType(path))).update(contents)
