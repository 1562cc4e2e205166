"""L2 risk against the number of rows, and the slope of that on logarithmic axes."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from steadfit import RobustKernelRegressor
from steadfit.datasets import Problem
from studies.support.fits import l2_risk, mean_and_error
from studies.support.laws import CAUCHY
from studies.support.report import Report, legend_below, panels, table

NOISE_SCALE = 0.1
TEST_ROWS = 10_000

Method = Callable[[Problem], RobustKernelRegressor]


class Target(NamedTuple):
    dimension: int
    smoothness: float

    @property
    def rate(self) -> float:
        return -2 * self.smoothness / (2 * self.smoothness + self.dimension)

    def problem(self, rows: int, repeat: int) -> Problem:
        seed = np.random.default_rng([self.dimension, round(100 * self.smoothness), rows, repeat])
        shape = {"n_features": self.dimension, "smoothness": self.smoothness}
        return CAUCHY.problem("holder", rows, noise_scale=NOISE_SCALE, random_state=seed, **shape)


TARGETS = (Target(1, 0.75), Target(1, 1.5), Target(2, 0.75), Target(2, 1.5))


class Curve(NamedTuple):
    """The mean logarithm of the risk at each size, and its standard error."""

    sizes: np.ndarray
    log_risk: np.ndarray
    error: np.ndarray

    def slope(self, first: int = 0) -> tuple[float, float]:
        """Return the least-squares slope from the `first` size on, and its standard error."""
        x = np.log(self.sizes[first:])
        weights = (x - x.mean()) / np.sum((x - x.mean()) ** 2)
        return weights @ self.log_risk[first:], np.linalg.norm(weights * self.error[first:])


def measure(method: Method, target: Target, repeats: Mapping[int, int]) -> Curve:
    """Fit `repeats[n]` independent samples of each size n."""
    fresh = target.problem(TEST_ROWS, max(repeats.values()))
    log_risks = [
        np.log([l2_risk(method(target.problem(rows, repeat)), fresh) for repeat in range(count)])
        for rows, count in repeats.items()
    ]
    return Curve(np.array(list(repeats)), *np.transpose([mean_and_error(r) for r in log_risks]))


def report(methods: Mapping[str, Method], repeats: Mapping[int, int]) -> Report:
    figure, axes = panels(2, 2, sharex=True)
    sizes, rows = np.array(list(repeats)), []
    for axis, target in zip(axes, TARGETS, strict=True):
        curves = {name: measure(method, target, repeats) for name, method in methods.items()}
        for name, curve in curves.items():
            risk, low, high = np.exp(curve.log_risk + np.outer([0, -2, 2], curve.error))
            axis.errorbar(sizes, risk, [risk - low, high - risk], fmt="o-", ms=4, label=name)
            slopes = [f"{s:.2f} ± {2 * e:.2f}" for s, e in (curve.slope(), curve.slope(2))]
            rows.append([*target, name, f"{target.rate:.2f}", *slopes, risk[0], risk[-1]])
        guide = target.rate * np.log(sizes)
        guide += np.mean(next(iter(curves.values())).log_risk - guide)
        axis.plot(sizes, np.exp(guide), "k--", lw=1, label="slope −2α/(2α+d)")
        title = f"d = {target.dimension}, α = {target.smoothness}"
        axis.set(xscale="log", yscale="log", title=title, xlabel="rows", ylabel="L2 risk")
        axis.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axis.set_xticks([], minor=True)
    legend_below(figure)
    header = ["d", "α", "settings", "rate", "slope", f"slope from {sizes[2]:,} rows"]
    return Report([table([*header, *(f"risk at {n:,}" for n in sizes[[0, -1]])], rows)], figure)
