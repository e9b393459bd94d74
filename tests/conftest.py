import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def classes(rng):
    """Make rows from Gaussian classes of unequal size that share a skewed scatter."""

    def make(n=60, d=8, c=3):
        y = np.r_[np.arange(2 * c) % c, rng.integers(c, size=n - 2 * c)]
        mixing = rng.normal(size=(d, d)) / np.sqrt(d)
        return rng.normal(size=(n, d)) @ mixing + 0.7 * rng.normal(size=(c, d))[y], y

    return make
