"""Reporting methods that were fitted to the same samples, as ratios to the first of them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from studies.support.fits import mean_and_error
from studies.support.laws import LAWS
from studies.support.report import table

LARGEST_SHOWN = 1000


def paired_ratios(risks: np.ndarray) -> np.ndarray:
    """Return each method's geometric mean ratio to the first, and two standard errors each way.

    `risks` has a row for each method and a column for each sample.
    """
    mean, error = mean_and_error(np.log(risks[1:] / risks[0]))
    return np.exp([mean, mean - 2 * error, mean + 2 * error])


def compare(axis: Axes, methods: Sequence[str], risks: Sequence[np.ndarray]) -> str:
    """Plot the ratios under each of `LAWS`, and return them as a table."""
    first, *others = methods
    ratios = np.array([paired_ratios(under_law) for under_law in risks])
    for index, (name, (ratio, low, high)) in enumerate(zip(others, ratios.T, strict=True)):
        places = np.arange(len(LAWS)) + 0.15 * (index - (len(others) - 1) / 2)
        shown = ratio <= LARGEST_SHOWN
        bars = np.array([ratio - low, high - ratio])[:, shown]
        dots, *_ = axis.errorbar(places[shown], ratio[shown], bars, fmt="o", ms=4, label=name)
        for place, beyond in zip(places[~shown], ratio[~shown], strict=True):
            style = {"transform": axis.get_xaxis_transform(), "color": dots.get_color()}
            axis.text(place, 0.97, f"↑ {beyond:.0e}", **style)
    axis.axhline(1, color="grey", lw=1)
    axis.set_xticks(range(len(LAWS)), [law.name for law in LAWS])
    axis.set(yscale="log", ylabel=f"L2 risk over that of {first}")
    axis.yaxis.set_major_formatter("{x:g}")
    axis.legend(frameon=False, loc="upper left")
    rows = [
        [
            law.name,
            float(np.exp(np.log(under_law[0]).mean())),
            *(_cell(*of_method) for of_method in of_law.T),
        ]
        for law, under_law, of_law in zip(LAWS, risks, ratios, strict=True)
    ]
    return table(["noise", f"L2 risk, {first}", *others], rows)


def _cell(ratio: float, low: float, high: float) -> str:
    digits = ".2f" if ratio <= LARGEST_SHOWN else ".0e"
    return f"{ratio:{digits}} ({low:{digits}}–{high:{digits}})"
