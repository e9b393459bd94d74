"""Robust discriminative metric learning.

Estimators take samples as rows, as scikit-learn does. The functions in `alm`,
`proximal`, `scatter` and `spectral` take samples as columns, as the equations do.
"""

from rdml import alm, datasets, proximal, scatter, spectral
from rdml.estimators.rdml import RDML

__version__ = "0.1.0"
__all__ = ["RDML", "alm", "datasets", "proximal", "scatter", "spectral"]
