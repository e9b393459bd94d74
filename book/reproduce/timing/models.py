"""What the timings share: an RDML that does no tuning, and a fit to be called."""

from collections.abc import Callable
from typing import Any

from sklearn.base import clone

from rdml import RDML
from rdml._typing import Array

FIXED_RDML = RDML(shrinkage=1, strength=1)


def fitting(model: Any, *data: Array) -> Callable[[], Any]:
    """Return a call that fits a fresh copy of a model."""
    return lambda: clone(model).fit(*data)
