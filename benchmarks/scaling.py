"""Default fits of long tables, with their flags, beside peers. Name parts to run only those."""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import steadfit
from benchmarks.exact import data
from benchmarks.harness import header, isolated, row, timed, watched
from benchmarks.sweep.library import peer_model
from benchmarks.sweep.tables import table
from steadfit import RobustKernelRegressor

_NEW_ROWS = 20_000
_BAM = """
suppressMessages(library(mgcv)); paths <- commandArgs(TRUE); d <- read.csv(paths[1])
seconds <- system.time(m <- bam(y ~ s(x, bs = "cr", k = 60), scat(), d, discrete = TRUE))[[3]]
cat(seconds, predict(m, read.csv(paths[2])))
"""


def flagged(X, y, model=None):
    model = (model or RobustKernelRegressor()).fit(X, y)
    model.outliers_  # noqa: B018
    return model


def risk(prediction, truth):
    return float(np.mean((prediction - truth) ** 2))


def spoiled(truth, noise, seed):
    """Add Gaussian noise, and gross errors of either sign to 5% of the rows."""
    rng, count = np.random.default_rng(seed), len(truth)
    wrong = (rng.uniform(size=count) < 0.05) * rng.uniform(2, 10, count)
    return truth + noise * rng.standard_normal(count) + wrong * rng.choice([-1, 1], count)


def terrain(rows, seed=0):
    """Return points in the unit square, and heights with waves from 2 to 0.002 long."""
    rng, numbers = np.random.default_rng(100), np.geomspace(3, 3000, 400)
    angle, phase = rng.uniform(0, 2 * np.pi, (2, len(numbers)))
    waves, sizes = numbers * np.array([np.cos(angle), np.sin(angle)]), numbers**-0.5
    X, sizes = np.random.default_rng(seed).uniform(size=(rows, 2)), sizes / np.linalg.norm(sizes)
    parts = np.array_split(X, 1 + rows // 2000)
    truth = np.concatenate([np.cos(part @ waves + phase) @ sizes * 2**0.5 for part in parts])
    return X, spoiled(truth, 0.1, seed), truth


def bam(X, y, new):
    """Return mgcv's seconds and predictions for one column."""
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "old.csv"), Path(folder, "new.csv")
        pd.DataFrame({"x": X[:, 0], "y": y}).to_csv(paths[0], index=False)
        pd.DataFrame({"x": new[:, 0]}).to_csv(paths[1], index=False)
        printed = subprocess.check_output(["Rscript", "-e", _BAM, *paths], text=True)
    seconds, *values = map(float, printed.split())
    return seconds, np.array(values)


def untuned():
    header("table", "seconds", "LightGBM", "ratio", "risk", "LightGBM's", "`bam`, s", "its risk")
    cases = [(table, rows, width) for width in (1, 10) for rows in (3000, 30_000)]
    for make, rows, width in [*cases, (table, 1_000_000, 10), (data, 1_000_000, 10)]:
        (X, y, _), (new, _, truth) = make(rows, width, seed=5), make(_NEW_ROWS, width, seed=6)
        repeats, mgcv = 3 if rows < 100_000 else 1, ("", "")
        ours, model = timed(partial(flagged, X, y), repeats)
        theirs, peer = timed(partial(peer_model().fit, X, y), repeats)
        if width == 1 and shutil.which("Rscript"):
            seconds, values = bam(X, y, new)
            mgcv = seconds, risk(values, truth)
        risks = (risk(each.predict(new), truth) for each in (model, peer))
        name = f"{rows:,} × {width}" + ", Friedman 1" * (make is data)
        row(name, ours, theirs, ours / theirs, *risks, *mgcv)


def _grown(make, rows):
    (X, y, _), (new, targets, truth) = make(rows, seed=3), make(_NEW_ROWS, seed=4)
    flagged(X[:100], y[:100])
    seconds, megabytes, model = watched(partial(flagged, X, y))
    once, prediction = timed(partial(model.predict, new), 2)
    others = partial(model.predict_interval, new), partial(model.diagnose, new, targets)
    with tempfile.TemporaryDirectory() as folder:
        steadfit.save(model, path := Path(folder, "model"))
        stored = path.stat().st_size / 1e6
    dearest = max(timed(step, 2)[0] for step in others) / once
    return risk(prediction, truth), seconds, round(megabytes), stored, dearest


def growth():
    for name, make in (("rough: the map", terrain), ("smooth: Friedman 1", data)):
        header(name, "risk", "seconds", "MB", "file, MB", "bands or diagnoses ÷ predict")
        for rows in (1000, 2000, 2100, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000):
            row(f"{rows:,}", *isolated(_grown, make, rows))


def maps():
    import gpboost

    (X, y, clean), (new, _, truth) = terrain(200_000, seed=1), terrain(_NEW_ROWS, seed=2)
    # A Gaussian likelihood is GPBoost's quickest, so it is spared the gross errors.
    clean = clean + 0.1 * np.random.default_rng(0).standard_normal(len(y))

    def vecchia():
        model = gpboost.GPModel(gp_coords=X, cov_function="exponential", gp_approx="vecchia")
        model.fit(y=clean)
        return model.predict(gp_coords_pred=new, predict_response=False)["mu"]

    header("200,000 points", "seconds", "risk")
    for name, work in {
        "steadfit, with 5% gross errors": lambda: flagged(X, y).predict(new),
        "steadfit, without": lambda: flagged(X, clean).predict(new),
        "GPBoost, without": vecchia,
    }.items():
        seconds, prediction = timed(work)
        row(name, seconds, risk(prediction, truth))


def levels():
    header("rows", "levels", "seconds", "risk", "that of an oracle")
    for rows, count in ((60_000, 100), (60_000, 1000), (1_000_000, 100_000)):
        rng = np.random.default_rng(7)
        x, level = rng.uniform(0, 6, rows + _NEW_ROWS), rng.integers(count, size=rows + _NEW_ROWS)
        truth = np.sin(x) + rng.standard_normal(count)[level]
        X = pd.DataFrame({"x": x, "level": pd.Series(level).astype(str)})
        seconds, model = timed(partial(flagged, X[:rows], spoiled(truth[:rows], 0.2, 8)))
        # It knows the curve, the variances and which rows are wrong.
        valid = np.bincount(level[:rows][rng.uniform(size=rows) > 0.05], minlength=count)
        oracle = float(np.mean(1 / (1 + valid / 0.2**2)))
        found = risk(model.predict(X[rows:]), truth[rows:])
        row(f"{rows:,}", f"{count:,}", seconds, found, oracle)


def warm():
    header("rows, a tenth of them new", "cold, s", "warm, s", "ratio", "cold risk", "warm risk")
    for rows in (1100, 3300, 33_000, 330_000):
        (X, y, _), (new, _, truth) = table(rows, 10, seed=5), table(_NEW_ROWS, 10, seed=6)
        old = slice(rows * 10 // 11)
        earlier = flagged(X[old], y[old], RobustKernelRegressor(warm_start=True))
        (cold, afresh), (again, kept) = (timed(partial(flagged, X, y, m)) for m in (None, earlier))
        risks = (risk(model.predict(new), truth) for model in (afresh, kept))
        row(f"{rows:,} × 10", cold, again, again / cold, *risks)


if __name__ == "__main__":
    parts = {f.__name__: f for f in (untuned, growth, maps, levels, warm)}
    for part in sys.argv[1:] or parts:
        parts[part]()
