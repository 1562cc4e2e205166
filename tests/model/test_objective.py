"""The objective against its formula, its derivatives, and the default fit as its minimum."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize

from steadfit import RobustKernelRegressor, losses
from steadfit._data.rows.base import Block
from steadfit._model.objective import Objective
from tests.references import VALUES, wave


def fitted_model(rng, rows=80, **options):
    """A default fit with a transform, varying noise and wrong values, and its working rows."""
    X = rng.uniform(size=(rows, 2))
    y = np.exp(wave(X) + (0.02 + 0.2 * X[:, 1]) * rng.standard_t(4, rows))
    y[:5] += 60
    weight = rng.integers(1, 4, rows)
    model = RobustKernelRegressor(**options).fit(X, y, weight)._predictor.models[0]
    return model, model.spec.working(weight.sum(), model.sample.rows)


@pytest.mark.parametrize("clip", [None, (-0.5, 0.8)])
@pytest.mark.parametrize("name", VALUES)
def test_without_a_noise_model_it_is_the_papers(rng, name, clip):
    y, f, weight = rng.standard_cauchy(50), rng.normal(size=50), rng.dirichlet(np.ones(50))
    objective = Objective(losses.with_scale(losses.LOSSES[name], 0.7), 0.03, clip)
    expected = 0.03 * 2.5 + weight @ VALUES[name](y - (f if clip is None else f.clip(*clip)), 0.7)
    assert objective(Block(None, y, weight), f, 2.5) == pytest.approx(expected)


def test_with_one_it_is_the_negative_log_of_a_student_t_plus_a_flat_density(rng):
    model, rows = fitted_model(rng)
    noise, f = model.spec.noise, model.solution.fitted + rng.normal(0, 0.3, 80)
    r, scale = rows.y - f, rows.scale * noise.loss.sigma / noise.df**0.5
    student = stats.t.pdf(r / scale, noise.df) / stats.t.pdf(0, noise.df)
    flat = np.exp(-(np.where(r > 0, *noise.caps[::-1]) + rows.cap_offset) / noise.temperature)
    expected = -noise.temperature * rows.weight @ np.log(student + flat)
    assert model.spec.objective(rows, f, 0.0) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    "changes",
    [
        {"clip": None},
        {"clip": (-0.6, 0.9), "rounding": 0.05},
        {"loss": losses.Huber(0.2), "caps": None},
        {"loss": losses.Tukey(1.5), "caps": None, "clip": (-1.0, 0.5), "rounding": 0.01},
    ],
)
@pytest.mark.parametrize("censored", [False, True])
def test_the_gradient_is_the_derivative(rng, changes, censored):
    model, rows = fitted_model(rng)
    objective = replace(model.spec.objective, **changes)
    if censored:
        rows = rows._replace(side=rng.choice([-1.0, 0, 1], 80))
        objective = replace(objective, censoring_scale=0.2)
    f = model.solution.fitted + rng.normal(0, 0.3, 80)
    rises = [objective(rows, f + h, 0) - objective(rows, f - h, 0) for h in 1e-6 * np.eye(80)]
    np.testing.assert_allclose(
        objective.losses(rows, f).gradient, np.divide(rises, 2e-6), atol=1e-8
    )


@pytest.mark.parametrize("side", [-1.0, 1.0])
def test_a_censored_row_costs_the_negative_log_of_its_half_line(rng, side):
    X = rng.uniform(size=(150, 1))
    y = (wave(X) + 0.2 * rng.standard_t(3, 150)).clip(0)
    spec = RobustKernelRegressor().fit(X, y)._predictor.models[0].spec
    objective, df = replace(spec.objective, clip=None, caps=None), spec.noise.df
    row = Block(None, np.zeros(1), np.ones(1), side=np.array([side]))
    shortfall, scale = np.linspace(-4, 4, 33), spec.noise.loss.sigma / df**0.5
    cost = [objective(row, np.array([-side * scale * by]), 0) for by in shortfall]
    expected = -stats.t.logsf(shortfall, df)
    np.testing.assert_allclose(np.divide(cost, spec.noise.temperature), expected, 0.1, 0.1)


@pytest.mark.parametrize("name", VALUES)
def test_without_a_noise_model_a_censored_rows_loss_is_one_sided(rng, name):
    y, side, weight = rng.normal(size=50), rng.choice([-1.0, 0, 1], 50), np.full(50, 0.02)
    objective = Objective(losses.with_scale(losses.LOSSES[name], 0.7), 0.0)
    expected = weight @ VALUES[name](y * (side * y >= 0), 0.7)
    found = objective(Block(None, y, weight, side=side), np.zeros(50), 0)
    assert found == pytest.approx(expected, rel=0.01)


def test_the_curvature_gives_a_parabola_that_lies_above_it(rng):
    model, rows = fitted_model(rng)
    objective, f = replace(model.spec.objective, clip=None), model.solution.fitted
    total, _, gradient, curvature = objective.losses(rows, f)
    for step in rng.normal(size=(50, 80)) * np.geomspace(1e-3, 0.3, 50)[:, None]:
        assert objective(rows, f + step, 0) <= total + gradient @ step + curvature @ step**2 / 2


@pytest.mark.parametrize("options", [{}, {"clip": (0.5, 4.0)}, {"fit_intercept": False}])
def test_a_general_optimiser_cannot_improve_on_the_default_fit(rng, options):
    model, rows = fitted_model(rng, **options)
    spec, function = model.spec, model.solution.function
    coordinates, basis = spec.kernel.features(rows.x)
    sizes, vectors = np.linalg.eigh(spec.kernel(coordinates, coordinates) + basis @ basis.T)
    root = vectors * np.sqrt(sizes.clip(0))

    def value(point):
        f = root @ point[:-1] + point[-1] * spec.fit_intercept
        return spec.objective(rows, f, point[:-1] @ point[:-1]) / spec.noise.temperature

    ours = np.append(function.dual @ root, function.intercept)
    assert value(ours) * spec.noise.temperature == pytest.approx(model.solution.objective)
    assert value(ours + 0.01 * rng.normal(size=81)) > value(ours) + 1e-3
    # In units of log-likelihood a row. A clip's corners leave many minima of about one depth.
    tolerance = 5e-4 if "clip" in options else 1e-4
    assert minimize(value, ours, method="L-BFGS-B").fun > value(ours) - tolerance
