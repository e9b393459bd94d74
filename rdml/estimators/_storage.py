"""Pickle a model as a format number, arrays and plain values.

A file then names no class but the model's own, so the code is free to move. A change to
what is stored raises `FORMAT`, and adds a migration to `_migrations.py`.
"""

from functools import singledispatch
from typing import Any

from sklearn.pipeline import Pipeline

from rdml import (
    calibration,
    class_models,
    edges,
    extent,
    imputation,
    linear,
    losses,
    lowrank,
    moments,
    outliers,
    posterior,
    residuals,
    units,
)
from rdml._validation import Labelled

FORMAT = 2
KIND = "rdml kind"
RECORDS = (
    *(Labelled, extent.Extent),
    *(linear.LinearMap, moments.Moments, edges.EdgeFilter, posterior.Gallery),
    *(lowrank.Model, losses.Noise, units.Units),
    *(imputation.Gaussian, outliers.Fences),
    *(class_models.Sphere, class_models.Convex, class_models.Paper),
    *(residuals.Energies, residuals.Metric),
    *(calibration.OneOfMany, calibration.AnyOfMany),
)
KINDS: dict[str, Any] = {kind.__name__: kind for kind in (*RECORDS, Pipeline)}


class Stored:
    """Base of everything that a user can pickle."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("rdml."):
            KINDS[cls.__name__] = cls

    def __getstate__(self) -> dict[str, Any]:
        return {"rdml format": FORMAT, "state": _plain(self._to_store())}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if (found := stored.get("rdml format", 0)) > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {found}, by a newer "
                f"rdml than this one, which reads up to format {FORMAT}. Upgrade rdml."
            )
        state = _rebuilt(stored["state"]) if found else stored
        for migrate in (from_format_0, from_format_1)[found:]:
            state = migrate(self, state)
        vars(self).update(state)

    def _to_store(self) -> dict[str, Any]:
        return dict(vars(self))


@singledispatch
def from_format_0(model: Stored, state: dict[str, Any]) -> dict[str, Any]:
    """Bring the attributes of a model from before numbered formats to format 1."""
    return state


@singledispatch
def from_format_1(model: Stored, state: dict[str, Any]) -> dict[str, Any]:
    """Bring a model's attributes from format 1 to format 2."""
    return state


def _plain(value: Any) -> Any:
    if KINDS.get(name := type(value).__name__) is type(value):
        if isinstance(value, Stored):
            return {KIND: name, **value.__getstate__()}
        fields = {"steps": value.steps} if name == "Pipeline" else value._asdict()
        return {KIND: name, **_plain(fields)}
    return _each(_plain, value)


def _rebuilt(value: Any) -> Any:
    if type(value) is not dict or KIND not in value:
        return _each(_rebuilt, value)
    fields = dict(value)
    if issubclass(kind := KINDS[fields.pop(KIND)], Stored):
        model = kind.__new__(kind)
        model.__setstate__(fields)
        return model
    return kind(**_rebuilt(fields))


def _each(convert: Any, value: Any) -> Any:
    if type(value) is dict:
        return {key: convert(item) for key, item in value.items()}
    return type(value)(map(convert, value)) if type(value) in (list, tuple) else value
