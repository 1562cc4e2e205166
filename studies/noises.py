"""The tails of the noises in `steadfit.datasets`, against SciPy's distributions."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from studies.support.laws import LAWS, Law
from studies.support.report import Report, legend_below, panels, table

DRAWS = 200_000


def scipy_tail(law: Law) -> Callable[[np.ndarray], np.ndarray]:
    """Return t ↦ P(|ε| > t)."""
    return {
        "gaussian": stats.halfnorm.sf,
        "laplace": lambda t: 2 * stats.laplace.sf(t),
        "student_t": lambda t: 2 * stats.t.sf(t, law.tail_index),
        "cauchy": stats.halfcauchy.sf,
        "pareto": lambda t: stats.pareto.sf(1 + t, law.tail_index),
        "log_pareto": lambda t: stats.pareto.sf(1 + np.log1p(t), law.tail_index),
    }[law.kind]


def agreement(draws: np.ndarray, law: Law) -> tuple[float, float]:
    """Return the Kolmogorov–Smirnov distance of the draws from the law, and its p-value."""
    tail = scipy_tail(law)
    test = stats.kstest(draws, lambda t: 0.5 + np.sign(t) * (1 - tail(np.abs(t))) / 2)
    return test.statistic, test.pvalue


def run() -> Report:
    figure, (axis,) = panels(1, 1)
    sizes, rows = np.geomspace(0.1, 1e8, 361), []
    for seed, law in enumerate(LAWS):
        draws = law.draw(DRAWS, seed)
        (line,) = axis.loglog(sizes, scipy_tail(law)(sizes), lw=1, label=law.name)
        shares = [np.mean(np.abs(draws) > size) for size in sizes[::8]]
        axis.plot(sizes[::8], shares, "o", ms=3, color=line.get_color())
        rows.append([law.name, *agreement(draws, law), *np.quantile(np.abs(draws), [0.5, 0.99])])
    axis.set(ylim=(1e-4, 1.3), xlabel="t", ylabel="P(|ε| > t)", title="Draws (dots), SciPy (lines)")
    legend_below(figure)
    header = ["noise", "KS distance", "p-value", "median size", "99th percentile"]
    return Report([table(header, rows)], figure)
