import numpy as np
import pytest
from scipy.integrate import quad

from rdml import imputation, lowrank, mixture, outliers, proximal, units
from rdml.overreach import pattern_share


def test_subspace_iteration_reaches_singular_value_thresholding(rng):
    Z = rng.normal(size=(30, 3)) @ rng.normal(size=(3, 40)) + rng.random((30, 40)) - 0.5
    V = rng.normal(size=(6, 40))
    for _ in range(10):
        Q, s, V = lowrank.refine_axes(Z, V)
    assert s[:3] == pytest.approx(np.linalg.svd(Z, compute_uv=False)[:3])
    M = lowrank.predict(np.zeros((30, 1)), Q, s, V, 6)
    np.testing.assert_allclose(M, proximal.threshold_singular_values(Z, 6), atol=1e-8)


def test_noise_edge_is_near_the_top_singular_value_of_noise(rng):
    top = np.linalg.norm(0.3 * rng.normal(size=(200, 500)), 2)
    assert lowrank.noise_edge(0.3, 200, 500) == pytest.approx(top, rel=0.03)


def test_sound_law_is_a_density_of_mean_one():
    for power in (0, 1):
        moment = quad(lambda t, p=power: t**p * mixture.sound_likelihood(t), 0, np.inf)
        assert moment[0] == pytest.approx(1)


def test_posterior_is_calibrated_on_draws_from_its_model(rng):
    n, b, u = 400_000, 0.02, 0.05
    wild = rng.random(n) < u
    size = np.where(wild, rng.uniform(0, 0.5, n), 6 * b * rng.pareto(7, n))
    w = mixture.posterior(size / b, 2 * b * u, 0)
    for low in np.arange(0, 1, 0.2):
        band = (low < w) & (w <= low + 0.2)
        assert w[band].mean() == pytest.approx(1 - wild[band].mean(), abs=0.035)


def test_suspects_are_peaks_and_not_merely_common_values(rng):
    X = rng.random((200, 3))
    X[:60, 0], X[60:80, 0], X[190:, 0] = 0, 1, np.nan
    X[:, 1] = np.arange(200) % 4
    expected = [[0, np.nan, np.nan], [1, np.nan, np.nan], [np.nan] * 3]
    np.testing.assert_array_equal(mixture.suspect_values(X), expected)


def test_dead_pixels_have_high_odds_and_shadows_none(rng):
    predicted = rng.uniform(-0.3, 1, (1000, 2)).clip(0)
    holds = np.c_[rng.random(1000) < 0.3, predicted[:, 1] < 0.02]
    dead, shadow = mixture.stuck_odds(predicted, holds, np.full(2, 0.03))
    assert dead > 3
    assert shadow == 0


def test_background_is_a_value_that_some_features_nearly_always_hold(rng):
    X = rng.random((50, 200))
    assert np.isnan(mixture.background_value(X * (rng.random(X.shape) < 0.4)))
    X[:10] = 0.5
    assert np.isnan(mixture.background_value(X))  # a fixed border says nothing
    X[10:20, 10:] = 0.25
    assert mixture.background_value(X) == 0.25


def test_pattern_share_separates_blocks_from_scatter(rng):
    starts, rows = rng.integers(80, size=300), np.arange(100)[:, None]
    blocks = 1.0 * ((starts <= rows) & (rows < starts + 20))
    V = rng.normal(size=(10, 300))
    assert pattern_share(blocks, V) > 0.5
    assert pattern_share(rng.permuted(blocks, axis=1), V) < 0.05


def test_a_sample_predicts_itself_when_replaced_by_its_leave_one_out_prediction(rng):
    Z = rng.normal(size=(8, 6))
    Q, s, V = lowrank.refine_axes(Z, rng.normal(size=(4, 6)))
    M = lowrank.predict(np.zeros((8, 1)), Q, s, V, 0.5)
    hat = V.T @ np.diag((1 - 0.5 / s) / s**2) @ V
    Z[:, 2] = lowrank.leave_one_out(Z, M, s, V, 0.5)[:, 2]
    np.testing.assert_allclose(Q.T @ Z @ hat[:, 2], Q.T @ Z[:, 2], atol=1e-8)


def test_quantiles_match_numpys(rng):
    A = np.where(rng.random((6, 21)) < 0.3, np.nan, rng.normal(size=(6, 21)))
    for q in (0.5, [0, 0.3, 1]):
        expected = np.nanquantile(A, q, axis=1, keepdims=True)
        np.testing.assert_allclose(units.quantiles(A, q), expected)


def test_conditional_means_and_residuals_match_the_covariance_form(rng):
    X = rng.normal(size=(5, 5)) @ rng.normal(size=(5, 40)) + 3
    hidden = rng.random(X.shape) < 0.3
    model = imputation.fit_gaussian(X, hidden)
    C, E = np.linalg.inv(model.P), X - model.mean
    Z = imputation.condition(model, np.where(hidden, 1e9, X), hidden)[0]
    for z, e, o in zip((Z - model.mean).T, E.T, ~hidden.T, strict=True):
        assert z == pytest.approx(C[:, o] @ np.linalg.solve(C[o][:, o], e[o]))
    others = C[0, 1:] @ np.linalg.solve(C[1:, 1:], E[1:])
    assert imputation.residuals(model, X)[0] == pytest.approx(E[0] - others)


@pytest.mark.parametrize(("rate", "width"), [(0, 9.8), (0.05, 4.0)])
def test_a_gaussians_fence_closes_in_with_the_rate_of_outliers(rng, rate, width):
    X = rng.normal(size=(1, 100_000))
    found = outliers.fences(X, X, np.isnan(X), rate).widths
    assert found == pytest.approx(width, rel=0.03)
