"""The denoiser's rules: for each, values that undo it, by dotted name below `rdml`.

tests/test_denoiser_rules.py holds a check for each, which fails without it.
"""

from typing import Any

import numpy as np

from rdml.losses import pooled_noise
from rdml.units import robust_units

UNDONE: dict[str, dict[str, Any]] = {
    # The low-rank fit
    "cooling": {"lowrank.COOLING": 0.0},
    "capped residuals": {"lowrank.CAP": np.inf},
    "margin above the noise": {"lowrank.MARGIN": 1.0},
    "light thresholding": {"lowrank.SHRINK": 1.0},
    "momentum": {"lowrank.MOMENTUM": 0.0},
    "leave-one-out samples": {"lowrank.leave_one_out": lambda Z, M, *_: M},
    "offset": {"units.FAR_OFFSET": np.inf},
    # The mixture
    "doubtful start": {"losses.START": 1.0},
    "pooled scale": {"losses.PRIOR_ENTRIES": 1e-6},
    "pooled rate": {
        "lowrank.pooled_noise": lambda *a: pooled_noise(*a)._replace(wild=0)
    },
    "feature scales": {
        "lowrank.pooled_noise": lambda *a: pooled_noise(*a)._replace(
            widths=np.ones((len(a[-1]), 1))
        )
    },
    "forgiven share": {"mixture.FORGIVEN_SHARE": 0.0},
    "forgiven count": {"mixture.FORGIVEN_COUNT": 0},
    "several suspects": {"mixture.N_SUSPECTS": 1},
    "shadows": {"mixture.SHADOW": np.inf},
    "far by the scale": {"mixture.FAR": np.inf},
    "background": {"mixture.background_value": lambda X: np.nan},
    "ink": {"losses.INK": 0.0},
    "patterned outliers": {"overreach.PATTERNED": np.inf},
    "room for strokes": {
        "estimators.denoiser.robust_units": lambda X, s, _: robust_units(X, s, True)
    },
    "flat shapes": {"overreach.FLAT": np.inf},
    # Tables
    "few features": {"estimators.denoiser.LEAST_PIXELS": 0},
    "counts": {"overreach.is_counts": lambda X, background: False},
    "foreign features": {"overreach.foreign_features": lambda samples, fit: False},
    "chance damage": {"overreach.CHANCE": 0},
    "several EM steps": {"imputation.EM_STEPS": 1},
    "neighbours' residuals": {"imputation.N_NEIGHBOURS": 0},
    "levels": {"outliers.OFTEN": 10**9},
    "tails leave out the outliers": {"outliers.TAIL": 0.99},
    "short tails": {"outliers.SHORT": 100},
    "at least a Gaussian tail": {"outliers.NORMAL_RATIO": 1.0},
    "fences close in": {"outliers.RATES": (0.001, 0.001)},
    "gross errors first": {"outliers.GROSS": np.inf},
    "refitting": {"outliers.ROUNDS": 1},
    # The warning about units
    "far queries": {"extent.FAR": np.inf},
    "faint queries": {"extent.FAINT": np.inf},
}
