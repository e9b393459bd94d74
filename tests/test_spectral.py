import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh

from rdml import scatter, spectral

SHAPES = [(60, 8, 3), (12, 30, 4), (40, 3, 9), (12, 12, 3)]


def dense_scatters(X, y):
    S = sum(np.mean(y == k) * np.cov(X[y == k].T, bias=True) for k in set(y))
    return S, np.cov(X.T, bias=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_factors_give_the_covariances(classes, shape):
    X, y = classes(*shape)
    S, T = dense_scatters(X, y)
    R, H = scatter.scatter_factors(X.T, y)
    assert_allclose(R @ R.T, S, atol=1e-12)
    assert_allclose(H @ H.T, T - S, atol=1e-12)
    assert H.shape[1] == min(shape[1], shape[2] - 1)


def test_factors_accept_integer_pixels(rng):
    X, y = rng.integers(256, size=(4, 20), dtype=np.uint8), np.arange(20) % 2
    R, _ = scatter.scatter_factors(X, y)
    assert_allclose(R @ R.T, dense_scatters(X.T.astype(float), y)[0])


@pytest.mark.parametrize("k", [None, 1, 2, 5])
@pytest.mark.parametrize("shape", SHAPES)
def test_frame_solves_the_generalised_eigenproblem(classes, shape, k):
    X, y = classes(*shape)
    S, T = (C + 0.3 * np.eye(shape[1]) for C in dense_scatters(X, y))
    w, P = spectral.frame(*scatter.scatter_factors(X.T, y), 0.3, k)
    assert len(w) == min(k or np.inf, shape[0] - 1, shape[1])
    assert_allclose(w, eigh(T, S, eigvals_only=True)[::-1][: len(w)])
    assert_allclose(T @ P, S @ P * w, atol=1e-10)
    assert_allclose(P.T @ S @ P, np.eye(len(w)), atol=1e-10)
    X_tilde = spectral.frame_data((X - X.mean(axis=0)).T, P, 0.3)
    assert_allclose(X_tilde @ X_tilde.T, np.diag(w), atol=1e-10)


@pytest.mark.parametrize("shape", SHAPES)
def test_shorter_frames_are_the_start_of_the_full_one(classes, shape):
    X, y = classes(*shape)
    R, H = scatter.scatter_factors(X.T, y)
    _, full = spectral.frame(R, H, 0.1)
    for k in range(1, full.shape[1]):
        assert_allclose(spectral.frame(R, H, 0.1, k)[1], full[:, :k], atol=1e-8)


def test_axis_weights_have_known_values():
    weights = spectral.axis_weights(np.array([4.0, 1.0]), tau=1, kappa=4)
    assert_allclose(weights, [0.25, 0])
