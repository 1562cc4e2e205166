"""The default fit on the yardstick: `errors`, `ablation [NAME ...]` or `fresh`.

Each problem runs on one thread, two problems at a time.
"""

import os
import sys
from contextlib import nullcontext
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.harness import SHARED, each, header, row, timed, use_shared
from steadfit import RobustKernelRegressor
from steadfit._model.terms.stationary import INITIAL_KERNELS

use_shared("yardstick")
import measure  # noqa: E402
import peers  # noqa: E402
import problems  # noqa: E402

SUITES = ("friedman", "gross", "cauchy", "clean")
_STATIONARY = "steadfit._model.terms.stationary."
# Each part is taken out by replacing one name of the package for the time of a fit.
WITHOUT = {
    "nothing": None,
    "Matérn kernel": (_STATIONARY + "INITIAL_KERNELS", INITIAL_KERNELS[:1]),
    "bandwidth per column": (_STATIONARY + "_BANDWIDTH_STD", 1e-3),
    "input warping": (_STATIONARY + "_MOST_WAVES", 0),
    "mixing of columns": (_STATIONARY + "_MIXED_COLUMNS", 0),
    "additive term": ("steadfit._model.terms.additive.Additive.propose", lambda *_: []),
    "linear term": ("steadfit._model.terms.linear.Linear.propose", lambda *_: []),
    "target transform": ("steadfit._tuning.noise._STEEPEST", 0),
    "variance function": ("steadfit._tuning.default._VARIANCE_WAVES", 0),
    "other candidates": ("steadfit._tuning.selection.Selection.winner", lambda self: self.search),
    "wrong values": ("steadfit._model.noise.wrong_density", lambda error, _: 0 * error),
}
suite = cache(problems.suite)


def our_error(p):
    return p.error(RobustKernelRegressor().fit(p.x, p.y).predict(p.x_test))


def mean_error(without, group):
    with patch(*WITHOUT[without]) if WITHOUT[without] else nullcontext():
        return np.mean([our_error(p) for p in group])


def ratios(name, without="nothing"):
    recorded = pd.read_json(SHARED / "yardstick" / "peers.jsonl", lines=True)
    found = pd.Series(each(partial(mean_error, without), suite(name).values()), list(suite(name)))
    return found / recorded.groupby("problem")["error"].min()[found.index]


def errors():
    header("suite", "error ÷ best peer's", "worst", "problems above 1.05")
    for name in SUITES:
        found = ratios(name)
        above = ", ".join(f"{key.split('/')[0]} {x:.2f}" for key, x in found[found > 1.05].items())
        row(name, measure.figure(found), found.max(), above or "none")


def ablation(*names):
    suites = ("friedman", "gross", "clean")
    header("taken out", *suites)
    for name in names or WITHOUT:
        row(name, *(measure.figure(ratios(each_suite, name)) for each_suite in suites))


def race(rivals, p):
    """Return the seconds and the error of steadfit, then of each rival."""
    runs = [partial(our_error, p)]
    runs += [lambda name=name: p.error(peers.run(getattr(peers, name), p)) for name in rivals]
    return [timed(run) for run in runs]


def fresh():
    """Time and error beside peers that are tuned in this run, on splits of another seed."""
    header("suite", "ours, s", "SVR + LightGBM, s", "GPBoost, s", "error ÷ best of these", "worst")
    for name in SUITES:
        rivals = ["svr", "lightgbm"]
        if name == "friedman":
            rivals.append("gpboost")
            cases = [problems.friedman(f, e, 7) for f in problems.FRIEDMAN for e in problems.NOISES]
        else:
            tables = (pd.read_csv(SHARED / "data" / f"{table}.csv") for table in problems.TABLES)
            cases = [problems.split(table, name, 7) for table in tables]
        seconds, error = np.array(each(partial(race, rivals), cases)).T
        found, total = pd.Series(error[0] / error[1:].min(axis=0)), seconds.sum(axis=1)
        slowest = total[3] if "gpboost" in rivals else ""
        row(name, total[0], total[1] + total[2], slowest, measure.figure(found), found.max())


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # for the peers, whose libraries load later
    {"errors": errors, "ablation": ablation, "fresh": fresh}[sys.argv[1]](*sys.argv[2:])
