import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from steadfit._model import priors
from steadfit._tuning.marginal_likelihood import MarginalLikelihood
from steadfit._tuning.optimiser import Optimiser


def test_it_finds_the_mode_of_a_poisson_regression(rng):
    X = rng.normal(size=(200, 4))
    y = rng.poisson(np.exp(X @ [2, -1, 0.5, 0]))
    optimiser = Optimiser([{"a": priors.independent(1, 2.0)}, {"b": priors.exchangeable(3, 1, 3)}])

    def loss(point):
        return np.exp(X @ point).sum() - y @ X @ point + point @ optimiser.precision @ point / 2

    for round_ in range(30):
        mean = np.exp(X @ optimiser.point)
        step, _ = optimiser.propose((y - mean) @ X, X.T * mean @ X, round_)
        assert np.abs(step).max() < 1.9
        optimiser.move(step)
    np.testing.assert_allclose(optimiser.point, minimize(loss, np.zeros(4)).x, atol=1e-4)
    assert [list(owner) for owner in optimiser.offsets()] == [["a"], ["b"]]


def test_a_delayed_parameter_waits_and_the_promised_gain_is_that_of_a_parabola():
    delayed = priors.independent(1, 1.0)._replace(delay=2)
    optimiser = Optimiser([{"now": priors.independent(1, 1.0), "later": delayed}])
    gradient, information = np.array([3.0, 3.0]), 10 * np.eye(2)
    step, gain = optimiser.propose(gradient, information, 1)
    np.testing.assert_allclose(step, [0.25, 0], atol=1e-12)
    assert gain == pytest.approx(gradient @ step - 5 * step @ step + optimiser.prior_gain(step))
    assert optimiser.propose(gradient, information, 2)[0][1] > 0.2


def test_shrinking_priors_remove_chance_effects_and_keep_real_ones(rng):
    estimate, information = np.repeat([1.0, 0.0], 20) + 0.1 * rng.normal(size=40), 100 * np.eye(40)
    optimiser = Optimiser([{"a": priors.shrinking(np.ones(40), np.repeat([0, 1], 20))}])
    for round_ in range(25):
        gradient = information @ (estimate - optimiser.point)
        optimiser.update_priors(gradient, information)
        optimiser.move(optimiser.propose(gradient, information, round_)[0])
    shrinkage = optimiser.point / estimate
    assert shrinkage[:20].min() > 0.95
    assert shrinkage[20:].max() < 0.15
    assert optimiser.effective_parameters == pytest.approx(shrinkage.sum(), rel=0.01)


def test_the_occam_factor_turns_a_gaussian_likelihood_into_the_evidence(rng):
    X, y = rng.normal(size=(20, 4)), rng.normal(size=20)
    optimiser = Optimiser([{"a": priors.independent(1, 2.0)}, {"b": priors.exchangeable(3, 1, 3)}])
    optimiser.move(np.linalg.solve(X.T @ X + optimiser.precision, y @ X))
    likelihood = multivariate_normal(X @ optimiser.point).logpdf(y)
    evidence = multivariate_normal(cov=X @ np.linalg.solve(optimiser.precision, X.T) + np.eye(20))
    assert likelihood + optimiser.log_occam_factor(X.T @ X) == pytest.approx(evidence.logpdf(y))


def test_the_marginal_likelihood_and_its_held_out_rows_are_those_of_a_gaussian(rng):
    root, noise, y = rng.normal(size=(30, 8)), rng.uniform(0.1, 1, 30), rng.normal(size=30)
    C = root @ root.T + np.diag(noise)
    block = MarginalLikelihood(np.tril(root @ root.T), noise, y)
    assert block.value - 15 * np.log(2 * np.pi) == pytest.approx(
        multivariate_normal(cov=C).logpdf(y)
    )
    residual, variance = block.leave_one_out()
    for row, rest in enumerate(~np.eye(30, dtype=bool)):
        weights = np.linalg.solve(C[rest][:, rest], C[row, rest])
        assert residual[row] == pytest.approx(y[row] - weights @ y[rest])
        assert variance[row] == pytest.approx(C[row, row] - noise[row] - weights @ C[row, rest])
