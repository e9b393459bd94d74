import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from rdml import alm, spectral

d, n, r = 3, 6, 2
lam, alpha, mu = 0.7, 0.4, 1.3


@pytest.fixture
def point(rng):
    shapes = dict(M=(d, d), A=(d, d), X=(d, n), D=(d, n), Y=(d, n), U=(d, r), V=(r, n))
    point = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    return point | {"M": point["M"] @ point["M"].T}


def lagrangian(M, A, X, D, Y, U, V, beta):
    def sq(Z):
        return np.sum(Z**2)

    cost = (sq(U) + sq(V)) / 2 + beta * sq(X - D) + lam * sq(M @ X - D)
    gap = D - U @ V
    return cost + alpha * np.trace(A @ M) + np.sum(Y * gap) + mu / 2 * sq(gap)


def numerical_gradient(point, name, beta):
    gradient = np.zeros_like(point[name])
    for index in np.ndindex(gradient.shape):
        step = np.zeros_like(gradient)
        step[index] = 1e-4
        up, down = (point | {name: point[name] + s} for s in (step, -step))
        gradient[index] = lagrangian(**up, beta=beta) - lagrangian(**down, beta=beta)
    return gradient / 2e-4


@pytest.mark.parametrize("beta", [0, 0.9])
def test_each_closed_form_zeroes_its_gradient(point, beta):
    M, _, X, D, Y, U, V = point.values()
    updates = {
        "D": alm.update_D(M, U, V, Y, X, lam=lam, mu=mu, beta=beta),
        "U": alm.update_U(D, V, Y, mu=mu),
        "V": alm.update_V(D, U, Y, mu=mu),
    }
    for name, value in updates.items():
        assert_allclose(
            numerical_gradient(point | {name: value}, name, beta), 0, atol=1e-7
        )


def test_multiplier_ascends_its_gradient(point):
    _, _, _, D, Y, U, V = point.values()
    expected = Y + mu * numerical_gradient(point, "Y", 0)
    assert_allclose(alm.update_multiplier(Y, D, U, V, mu=mu), expected, atol=1e-7)


def test_step_on_M_follows_the_gradient_and_descends(point):
    M, A, X, D, *_ = point.values()
    G = numerical_gradient(point, "M", 0)
    assert_allclose(alm.gradient_M(M, D, X, A, lam=lam, alpha=alpha), (G + G.T) / 2)
    eta = alm.safe_step(X, lam)
    for _ in range(30):
        before = lagrangian(**point | {"M": M}, beta=0)
        M = alm.update_M(M, D, X, A, lam=lam, alpha=alpha, eta=eta)
        assert lagrangian(**point | {"M": M}, beta=0) <= before + 1e-12
        assert np.linalg.eigvalsh(M).min() > -1e-12


def generic_minimum(X, A, beta):
    """Minimise over M = LLᵀ, U and V at once, with no multiplier or projection."""

    def J(z):
        L, U, V = np.split(z.reshape(d, -1), [d, 2 * d], axis=1)
        return lagrangian(L @ L.T, A, X, U @ V, 0, U, V, beta)

    start = np.random.default_rng(1).normal(size=d * (2 * d + n))
    found = minimize(J, start, jac="3-point")
    L = found.x.reshape(d, -1)[:, :d]
    return found.fun, L @ L.T


@pytest.mark.parametrize("beta", [0, 0.9])
def test_solver_matches_a_generic_one_outside_the_frame(point, beta):
    X = point["X"]
    A = np.diag([1.0, 2.0, -1.5]) + 0.3 * point["A"]
    least, M = generic_minimum(X, A, beta)
    solution = alm.solve(X, A, lam=lam, alpha=alpha, beta=beta)
    assert np.linalg.norm(M) > 0.01
    assert_allclose(solution.M, M, atol=1e-4)
    assert solution.history["objective"][-1] == pytest.approx(least, abs=1e-6)
    assert solution.history["residual"][-1] < 1e-7 < solution.history["residual"][0]


def test_papers_problem_collapses_for_a_definite_A(point):
    solution = alm.solve(point["X"], np.eye(d), lam=lam, alpha=alpha)
    assert_allclose(solution.M, 0, atol=1e-7)


def test_papers_problem_warns_when_it_is_unbounded(point):
    with pytest.warns(ConvergenceWarning, match="no minimum"):
        solution = alm.solve(point["X"], -50 * np.eye(d), lam=1, alpha=1, max_iter=200)
    assert not solution.converged
    assert len(solution.history["objective"]) == 200


def test_a_frozen_iterate_is_not_called_converged(point):
    with pytest.warns(ConvergenceWarning):
        alm.solve(point["X"], np.eye(d), lam=1, alpha=1, beta=1, rho=3, max_iter=100)


@pytest.mark.parametrize("rank", [None, 2])
def test_solver_reaches_the_exact_solution_from_a_dense_start(rng, rank):
    w, beta = np.array([9.0, 3.0, 1.0]), 0.6
    X = np.sqrt(w)[:, None] * np.linalg.qr(rng.normal(size=(n, d))).Q.T
    F = rng.normal(size=(d, d))
    solution = alm.solve(
        X, np.diag(1 / w), lam=lam, alpha=alpha, beta=beta, rank=rank, M=F @ F.T
    )
    m = spectral.axis_weights(w, 1 / (2 * beta), alpha * (1 / beta + 1 / lam) / 2)
    assert m[1] > 0 == m[2]
    assert_allclose(solution.M, np.diag(m), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"lam": 0}, "lam=0"),
        ({"beta": -1}, "beta=-1"),
        ({"rank": 4}, "from 1 to 3"),
        ({"A": np.eye(n)}, "samples as columns"),
        ({"X": np.full((d, n), np.nan)}, "NaN"),
    ],
)
def test_bad_problems_name_their_cause(point, change, cause):
    with pytest.raises(ValueError, match=cause):
        alm.solve(**{"X": point["X"], "A": point["A"], "lam": 1, "alpha": 1} | change)
