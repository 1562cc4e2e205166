"""The default fit on generated problems, against the truth and the best plain peer on each.

One problem again: `--seed S --count 1`, with the same `--most-rows`.
"""

import argparse
import itertools
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean, norm
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.generator import KINDS, LEAST_ROWS, MOST_ROWS, draw, kinds_of
from benchmarks.harness import each, header, row, timed
from steadfit import RobustKernelRegressor

COVERAGE = 0.9
TAIL = (1 - COVERAGE) / 2
# Added to both sides of a ratio, so that two fits that are as good as exact tie.
SPREAD_SLACK, NOISE_SLACK = 0.02, 0.1
FURTHEST = 30  # noise scales; under Cauchy noise the interval score has no mean
PROCESS_ROWS, TREES = 300, 30
# A figure above its limit is a clear loss.
LIMITS = {"error": 1.25, "interval": 1.5, "missed": 0.25, "flagged": 0.15}
FIGURES = ["error", "interval", "coverage", "flagged", "found"]
WORST = 10


def encode(p):
    """Return standardised training and test arrays, with indicators and imputed medians."""
    n = len(p.X)
    X = pd.get_dummies(pd.concat([p.X, p.X_test], ignore_index=True), dtype=float)
    X = X.fillna(X[:n].median())
    X = ((X - X[:n].mean()) / X[:n].std().replace(0, 1)).to_numpy()
    return X[:n], X[n:]


def with_band(curve, residuals):
    return curve, curve[:, None] + np.quantile(residuals, [TAIL, 1 - TAIL], method="weibull")


def median(X, y, weight, new):
    return with_band(np.full(len(new), np.median(y)), y - np.median(y))


def ridge(X, y, weight, new):
    model = RidgeCV(np.logspace(-4, 4, 9)).fit(X, y, weight)
    folds = KFold(5, shuffle=True, random_state=0)
    held_out = cross_val_predict(
        Ridge(model.alpha_), X, y, cv=folds, params={"sample_weight": weight}
    )
    return with_band(model.predict(new), y - held_out)


def forest(X, y, weight, new):
    # Unweighted, since the heaviest rows would never be out of the bag.
    model = RandomForestRegressor(TREES, min_samples_leaf=2, oob_score=True, random_state=0)
    return with_band(model.fit(X, y).predict(new), y - model.oob_prediction_)


def process(X, y, weight, new):
    kernel = 1.0 * Matern(np.sqrt(X.shape[1]), nu=2.5) + WhiteKernel(0.1)
    model = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y)
    curve, deviation = model.predict(new, return_std=True)
    return curve, curve[:, None] + np.outer(deviation, norm.ppf([TAIL, 1 - TAIL]))


def scores(p, curve, band):
    """Return the RMSE against the truth and the band's interval score, each with the slack."""
    slack = SPREAD_SLACK * p.spread + NOISE_SLACK * p.noise_scale.mean()
    error = np.sqrt(np.mean((curve - p.truth)[p.complete] ** 2))
    y = np.clip(p.y_test, p.truth - FURTHEST * p.noise_scale, p.truth + FURTHEST * p.noise_scale)
    low, high = band.T
    interval = np.mean(high - low + np.abs(y - np.clip(y, low, high)) / TAIL)
    return pd.Series({"error": error, "interval": interval}) + slack


def peer_scores(p):
    X, new = encode(p)
    weight = np.ones(len(X)) if p.sample_weight is None else p.sample_weight
    peers = [median, ridge, forest] + [process] * (len(X) <= PROCESS_ROWS)
    with warnings.catch_warnings(action="ignore"):
        fits = {peer.__name__: peer(X, p.y, weight / weight.mean(), new) for peer in peers}
    return pd.DataFrame({name: scores(p, *fit) for name, fit in fits.items()}).T


def default_figures(p, best):
    seconds, model = timed(lambda: RobustKernelRegressor().fit(p.X, p.y, p.sample_weight))
    weight = None if p.sample_weight is None else p.noise_scale**-2
    curve = model.predict(p.X_test)
    band = model.predict_interval(p.X_test, COVERAGE, sample_weight=weight)
    if not (np.isfinite(curve).all() and np.isfinite(band).all()):
        raise ValueError("a prediction or a bound is not finite")
    rounding = 1e-6 * p.spread  # an exact fit may have a band of no width
    inside = (band[:, 0] - rounding <= p.y_test) & (p.y_test <= band[:, 1] + rounding)
    return dict(scores(p, curve, band) / best) | {
        "coverage": inside.mean(),
        "flagged": model.outliers_[p.valid].mean(),
        "found": model.outliers_[p.wrong].mean() if p.wrong.any() else np.nan,
        "seconds": seconds,
    }


def measure(seed, most_rows=MOST_ROWS):
    """Return one problem's record. Error and interval score are each over the least of a peer."""
    p = draw(seed, most_rows)
    peers = peer_scores(p)
    record = {"seed": seed, "rows": len(p.X), "columns": p.X.shape[1], **p.kinds}
    record |= dict.fromkeys([*FIGURES, "seconds"], np.nan) | {"peer": peers.error.idxmin()}
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            record |= default_figures(p, peers.min())
            raised = []
        except Exception as error:
            raised = [error]
    raised += [warning.message for warning in caught]
    return record | {"trouble": "; ".join(dict.fromkeys(map(repr, raised)))}


def severity(results):
    """Return each problem's worst figure over its limit; a fit that failed is worst of all."""
    figures = results.assign(missed=1 - results.coverage)[list(LIMITS)]
    return (figures / pd.Series(LIMITS)).max(axis=1).fillna(np.inf)


def summary(results):
    return {
        "problems": len(results),
        "error": gmean(results.error, nan_policy="omit"),
        "interval": gmean(results.interval, nan_policy="omit"),
        "clear losses": (severity(results) > 1).mean(),
        **results[["coverage", "flagged", "found", "seconds"]].mean(),
    }


def report(results):
    limits = ", ".join(f"{name} > {limit}" for name, limit in LIMITS.items())
    print("Error and interval score are over the best peer's, as geometric means.")
    print("Flagged is a share of the valid rows, found of the wrong ones, missed of new values.")
    print(f"A clear loss is any of: {limits}.")
    overall = summary(results)
    header(*overall)
    row(*overall.values())

    header("axis", "kind", *overall)
    sizes = pd.cut(results.rows, [0, 30, 100, 300, 1000, np.inf], precision=0)
    for axis in KINDS:
        groups = [(name, summary(group)) for name, group in results.groupby(axis)]
        for name, figures in sorted(groups, key=lambda group: -group[1]["error"]):
            row(axis, name, *figures.values())
    for size, group in results.groupby(sizes, observed=True):
        row("rows", size, *summary(group).values())

    shown = ["seed", "rows", "columns", *KINDS, "peer", *FIGURES, "seconds"]
    header(*shown)
    for cells in results.loc[severity(results).nlargest(WORST).index, shown].to_numpy():
        row(*cells)

    troubled = results[results.trouble != ""]
    print(f"\nProblems with an exception or a warning: {len(troubled)}")
    for problem in troubled.itertuples():
        print(f"seed {problem.seed}: {problem.trouble}")


def main():
    names = [name for kinds in KINDS.values() for name in kinds]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200, help="the number of problems")
    parser.add_argument("--most-rows", type=int, default=MOST_ROWS)
    parser.add_argument("--only", choices=names, metavar="KIND", help=", ".join(names))
    parser.add_argument("--output", help="a CSV file for every problem's figures")
    options = parser.parse_args()
    if options.seed < 0 or options.count < 1 or options.most_rows < LEAST_ROWS:
        parser.error(f"the least --seed is 0, --count 1 and --most-rows {LEAST_ROWS}")

    seeds = itertools.count(options.seed)
    if options.only:
        seeds = (seed for seed in seeds if options.only in kinds_of(seed).values())
    run = partial(measure, most_rows=options.most_rows)
    results = pd.DataFrame(each(run, itertools.islice(seeds, options.count)))
    report(results)
    if options.output:
        results.to_csv(options.output, index=False)


if __name__ == "__main__":
    main()
