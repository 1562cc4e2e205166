"""The population Cauchy risk by quadrature: its minimiser, clipping, and its tie to the L2 risk.

The true function has max|f*| = M = 1, and the noise has scale 1 unless a table says otherwise.
"""

import numpy as np
from matplotlib.axes import Axes

from steadfit.datasets import holder
from steadfit.losses import Cauchy
from studies.support.laws import LAWS, Law
from studies.support.report import Report, legend_below, panels, table

NODES = (np.arange(200) + 0.5) / 200
TRUTH = holder(NODES[:, None])
MISSES = np.linspace(-4, 4, 161)


def candidates(count: int) -> np.ndarray:
    """Return f* plus smooth random errors from slight to gross, at the nodes."""
    waves = np.cos(np.pi * np.outer(np.arange(8), NODES)) / np.arange(1, 9)[:, None]
    errors = np.random.default_rng(0).normal(size=(count, len(waves))) @ waves
    return TRUTH + np.geomspace(0.05, 10, count)[:, None] * errors


def excess_risks(law: Law, sigma: float, functions: np.ndarray) -> np.ndarray:
    return law.excess_risk(Cauchy(sigma), functions - TRUTH).mean(axis=-1)


def clipping_effect(law: Law, sigma: float, functions: np.ndarray, bound: float) -> np.ndarray:
    """Return each function's excess risk before and after clipping."""
    return excess_risks(law, sigma, np.array([functions, np.clip(functions, -bound, bound)]))


def ratio_range(law: Law, sigma: float, scale: float = 1.0) -> tuple[float, float]:
    """Return the least and the greatest L2 risk over excess Cauchy risk of any clipped function.

    Both risks are means over x of functions of the miss, so their ratio lies between the extremes
    of the ratio at one point, where a miss is at most 2M.
    """
    misses = np.linspace(0.02, 2, 100)
    ratios = misses**2 / law.excess_risk(Cauchy(sigma), misses, scale)
    return ratios.min(), ratios.max()


def location_variance(law: Law, sigma: float) -> float:
    """Return n times the variance of a constant fitted to n rows, for large n: Eψ² / (Eψ′)²."""
    loss, step = Cauchy(sigma), 1e-3 * sigma
    curvature = law.expectation(lambda error: loss.gradient(error, step)) / step
    return float(law.expectation(lambda error: loss.gradient(error, 0) ** 2) / curvature**2)


def minimiser(axis: Axes) -> str:
    rows = []
    for law in LAWS:
        curves = [law.excess_risk(Cauchy(sigma), MISSES) for sigma in (0.1, 1.0, 4.0)]
        axis.plot(MISSES, curves[-1], label=law.name)
        rising = all(np.all(np.diff(c) * (MISSES[1:] + MISSES[:-1]) > 0) for c in curves)
        rows.append([law.name, *(MISSES[c.argmin()] for c in curves), "yes" if rising else "no"])
    axis.set(title="f* is the minimiser (σ = 4)", xlabel="f(x) − f*(x)", ylabel="excess risk")
    return table(["noise", "best miss, σ = 0.1", "σ = 1", "σ = 4", "rises on both sides"], rows)


def clipping(axis: Axes) -> str:
    functions, rows = candidates(60), []
    for law in LAWS:
        effects = [clipping_effect(law, 4.0, functions, bound) for bound in (1.0, 0.25)]
        axis.loglog(*effects[0], "o", ms=2.5)
        before, after = effects[0]
        raised = [int(np.sum(clipped > whole)) for whole, clipped in effects]
        rows.append([law.name, int(np.sum(after < before)), *raised])
    axis.axline((1, 1), (10, 10), color="grey", lw=1)
    axis.set(title="Clipping at M (σ = 4)", xlabel="excess risk before", ylabel="after")
    return table(["noise", "lowered at M", "raised at M", "raised at M/4"], rows)


def calibration(ratio_axis: Axes, variance_axis: Axes) -> str:
    sigmas, rows = 2.0 ** np.arange(-3, 6.1, 0.5), []
    for law in LAWS:
        ratio_axis.loglog(sigmas, [ratio_range(law, sigma)[1] for sigma in sigmas])
        variances = [location_variance(law, sigma) for sigma in sigmas]
        variance_axis.loglog(sigmas, variances)
        settings = [(0.25, 1), (4, 1), (16, 1), (64, 1), (4, 10)]
        ranges = ["{:.2f}–{:.2f}".format(*ratio_range(law, *setting)) for setting in settings]
        rows.append([law.name, *ranges, location_variance(law, 4.0) / min(variances)])
    ratio_axis.set(title="Greatest L2 risk over excess risk")
    variance_axis.set(title="Variance of a fitted constant, times n")
    for axis in (ratio_axis, variance_axis):
        axis.axvline(4, color="grey", lw=1)
        axis.set_xlabel("σ / M")
    header = ["σ = M/4", "σ = 4M", "σ = 16M", "σ = 64M", "σ = 4M, noise × 10"]
    return table(["noise", *header, "variance at 4M / least"], rows)


def run() -> Report:
    figure, axes = panels(2, 2)
    tables = [minimiser(axes[0]), clipping(axes[1]), calibration(*axes[2:])]
    legend_below(figure)
    return Report(tables, figure)
