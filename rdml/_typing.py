"""Names for the types that recur in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Seed = int | np.random.RandomState | None
