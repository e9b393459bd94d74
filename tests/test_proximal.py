import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import sqrtm

from rdml import proximal


def test_psd_projection_meets_the_conditions_of_a_cone_projection(rng):
    K = rng.normal(size=(6, 6))
    M = proximal.project_psd(K)
    removed = (K + K.T) / 2 - M
    assert np.linalg.eigvalsh(M).min() > -1e-12
    assert np.linalg.eigvalsh(removed).max() < 1e-12
    assert abs(np.sum(M * removed)) < 1e-12


def test_psd_root_matches_scipy(rng):
    F = rng.normal(size=(4, 9))
    assert_allclose(proximal.psd_root(F @ F.T), sqrtm(F @ F.T), atol=1e-10)


def test_thresholding_leaves_a_subgradient_of_the_nuclear_norm(rng):
    Z = rng.normal(size=(5, 8))
    D = proximal.threshold_singular_values(Z, 2.0)
    G = (Z - D) / 2.0
    assert 0 < np.linalg.matrix_rank(D) < 5
    assert np.linalg.norm(G, 2) == pytest.approx(1)
    assert np.sum(G * D) == pytest.approx(np.linalg.norm(D, "nuc"))


@pytest.mark.parametrize("rank", [None, 2])
def test_balanced_factors_cost_the_nuclear_norm(rng, rank):
    D = rng.normal(size=(5, 2)) @ rng.normal(size=(2, 7))
    U, V = proximal.balanced_factors(D, rank)
    assert U.shape == (5, rank or 5)
    assert_allclose(U @ V, D, atol=1e-12)
    assert (np.sum(U**2) + np.sum(V**2)) / 2 == pytest.approx(np.linalg.norm(D, "nuc"))
