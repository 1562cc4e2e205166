"""Huber's loss: its −½δ² term, its gradient, and its passage from absolute to squared loss."""

import numpy as np
from matplotlib.axes import Axes

from steadfit import RobustKernelRegressor
from steadfit.losses import Absolute, Huber, Loss, Squared
from studies.support.laws import STUDENT
from studies.support.report import Report, panels, table

RESIDUALS = np.linspace(-3, 3, 601)
STEP = 1e-7


def without_constant(residuals: np.ndarray, delta: float) -> np.ndarray:
    return np.where(np.abs(residuals) <= delta, residuals**2 / 2, delta * np.abs(residuals))


def jumps(delta: float) -> tuple[float, float]:
    """Return the step in the loss across r = δ, with and without the −½δ² term."""
    sides = delta + np.array([-STEP, STEP])
    return np.ptp(Huber(delta).value(sides, 0)), np.ptp(without_constant(sides, delta))


def numerical_gradient(loss: Loss, residuals: np.ndarray) -> np.ndarray:
    return (loss.value(residuals, STEP) - loss.value(residuals, -STEP)) / (2 * STEP)


def distances(deltas: np.ndarray) -> np.ndarray:
    """Return each Huber fit's RMS distance from the absolute and from the squared fit."""
    X, y, _ = STUDENT.problem("holder", 300, noise_scale=0.3, random_state=0)

    def fitted(loss: Loss, regularization: float) -> np.ndarray:
        model = RobustKernelRegressor(loss, bandwidth=0.2, regularization=regularization, clip=None)
        return model.fit(X, y).predict(X)

    penalty = 1e-3
    limits = np.array([fitted(Absolute(), penalty), fitted(Squared(), penalty)])
    # The loss tends to δ|r| at one end and is ½r² at the other, and λ must follow those factors.
    fits = np.array([fitted(Huber(d), penalty * min(d, 0.5)) for d in deltas])
    return np.sqrt(np.mean((fits - limits[:, None]) ** 2, axis=-1))


def formula(value_axis: Axes, gradient_axis: Axes) -> str:
    loss = Huber(1.0)
    value_axis.plot(RESIDUALS, loss.value(RESIDUALS, 0), label="Huber")
    value_axis.plot(RESIDUALS, without_constant(RESIDUALS, 1.0), "--", label="without −½δ²")
    value_axis.set(title="Loss (δ = 1)", xlabel="residual")
    gradient_axis.plot(RESIDUALS, loss.gradient(RESIDUALS, 0), label="gradient")
    some = RESIDUALS[::25]
    gradient_axis.plot(some, numerical_gradient(loss, some), "o", ms=3, label="differences")
    gradient_axis.set(title="Gradient in the prediction", xlabel="residual")
    rows = []
    for loss in map(Huber, (0.5, 1.0, 2.0)):
        gap = np.abs(loss.gradient(RESIDUALS, 0) - numerical_gradient(loss, RESIDUALS)).max()
        rows.append([loss.delta, *jumps(loss.delta), gap])
    return table(["δ", "step across δ", "without −½δ²", "gradient against differences"], rows)


def passage(axis: Axes) -> str:
    deltas = np.logspace(-4, 1, 26)
    from_absolute, from_squared = found = distances(deltas)
    axis.semilogx(deltas, from_absolute, label="from absolute")
    axis.semilogx(deltas, from_squared, label="from squared")
    axis.set(title="Distance of the Huber fit", xlabel="δ", ylim=(0, 1.35 * found.max()))
    rows = np.column_stack([deltas, *found])[::5]
    return table(["δ", "distance from the absolute fit", "from the squared fit"], rows)


def run() -> Report:
    figure, axes = panels(1, 3)
    tables = [formula(*axes[:2]), passage(axes[2])]
    for axis, place in zip(axes, ("upper center", "upper right", "upper center"), strict=True):
        axis.legend(frameon=False, loc=place)
    return Report(tables, figure)
