"""Which empirical risks settle as rows are added, for the bounded but wrong prediction zero."""

import numpy as np

from steadfit.datasets import holder, make_problem
from steadfit.losses import Absolute, Cauchy, Huber, Squared
from studies.support.laws import CAUCHY, PARETO, Law
from studies.support.report import Report, legend_below, panels, table

LOSSES = {"Cauchy": Cauchy(1.0), "Huber": Huber(1.0), "absolute": Absolute(), "squared": Squared()}
PARETO_WITH_MEAN = Law("Pareto 1.5", "pareto", 1.5)


def running_risks(law: Law, sizes: np.ndarray, samples: int) -> dict[str, np.ndarray]:
    """Return each loss's mean over the first n rows, with a row a sample and a column an n."""
    truth = make_problem("holder", sizes[-1], random_state=samples).truth
    risks = {name: np.empty((samples, len(sizes))) for name in LOSSES}
    for seed in range(samples):
        y = truth + law.draw(len(truth), seed)
        for name, loss in LOSSES.items():
            risks[name][seed] = np.cumsum(loss.value(y, 0))[sizes - 1] / sizes
    return risks


def population_cauchy_risk(law: Law) -> float:
    truth = holder((np.arange(2000)[:, None] + 0.5) / 2000)
    return float(law.expectation(lambda error: LOSSES["Cauchy"].value(truth + error, 0).mean()))


def run() -> Report:
    figure, axes = panels(1, 3)
    sizes, rows = np.round(np.logspace(2, 6, 41)).astype(int), []
    for axis, law in zip(axes, (CAUCHY, PARETO, PARETO_WITH_MEAN), strict=True):
        for name, risks in running_risks(law, sizes, samples=20).items():
            low, median, high = np.quantile(risks, [0, 0.5, 1], axis=0)
            axis.loglog(sizes, median, "--" if name == "absolute" else "-", label=name)
            axis.fill_between(sizes, low, high, alpha=0.2, lw=0)
            limit = population_cauchy_risk(law) if name == "Cauchy" else ""
            rows.append([law.name, name, *median[::20], high[-1] / low[-1], limit])
        axis.set(title=f"{law.name} noise", xlabel="rows")
    axes[0].set_ylabel("empirical risk")
    legend_below(figure)
    header = ["noise", "loss", *(f"{n:,} rows" for n in sizes[::20]), "largest / least", "limit"]
    return Report([table(header, rows)], figure)
