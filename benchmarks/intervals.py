"""Intervals and flags: `simulated`, `tables` (beside MAPIE) and `speed`, or all three."""

import sys
from functools import partial

import numpy as np
from scipy import stats

from benchmarks.exact import data
from benchmarks.harness import each, header, row, timed, use_shared, watched
from steadfit import RobustKernelRegressor

LAWS = {"Gaussian": stats.norm(0, 0.2), "t(3)": stats.t(3, 0, 0.2), "Cauchy": stats.cauchy(0, 0.2)}


def truth(X):
    return np.sin(5 * X[:, 0]) + X[:, 1] ** 2


def one_draw(law, sentinels, seed):
    rng = np.random.default_rng(seed)
    X, new = rng.uniform(size=(2, 1000, 2))
    y = truth(X) + law.rvs(1000, random_state=rng)
    y[:sentinels] = -9999
    model = RobustKernelRegressor(solver=("exact", "nystrom")[seed % 2]).fit(X, y)
    found = []
    for coverage in (0.8, 0.9):
        band = model.predict_interval(new, coverage) - truth(new)[:, None]
        width = np.diff(band).mean() / np.diff(law.interval(coverage))[0]
        found += [np.diff(law.cdf(band)).mean(), width]
    low, high = model.predict_interval(new, kind="curve").T
    return *found, np.mean((low < truth(new)) & (truth(new) < high)), model.outliers_[100:].mean()


def simulated():
    header("noise", "80% holds", "÷ ideal width", "90% holds", "÷ ideal", "90% curve", "flagged")
    for name, law in LAWS.items():
        for sentinels in (0, 100):
            found = np.mean(each(partial(one_draw, law, sentinels), range(10, 18)), axis=0)
            row(name + " + 10% sentinels" * bool(sentinels), *found)


def mapie_band(x, y, test):
    from lightgbm import LGBMRegressor
    from mapie.regression import CrossConformalRegressor

    trees = LGBMRegressor(n_estimators=300, learning_rate=0.05, min_child_samples=8, verbose=-1)
    conformal = CrossConformalRegressor(trees.set_params(n_jobs=1), 0.9, cv=5, random_state=0)
    return conformal.fit_conformalize(x, y).predict_interval(test)[1][:, :, 0]


def both_bands(p):
    import peers

    def judged(band):
        miss = np.maximum(band[:, 0] - p.y_test, 0) + np.maximum(p.y_test - band[:, 1], 0)
        return np.mean(miss == 0), np.mean(np.diff(band)[:, 0] + 2 / 0.1 * miss)

    ours = RobustKernelRegressor().fit(p.x, p.y).predict_interval(p.x_test)
    return *judged(ours), *judged(peers.run(mapie_band, p))


def tables():
    use_shared("yardstick")
    import problems

    cases = [group[0] for group in problems.suite("clean").values()]
    ours, our_score, theirs, their_score = np.transpose(each(both_bands, cases))
    ratios = our_score / their_score
    header("90% holds", "MAPIE's holds", "interval score ÷ MAPIE's", "tables won")
    won = f"{(ratios < 1).sum()} of {len(ratios)}"
    row(ours.mean(), theirs.mean(), np.exp(np.log(ratios).mean()), won)


def speed():
    header("default fit", "seconds", "flags and bands add", "one row, µs")
    for rows, features in ((200, 3), (1000, 10), (1000, 300), (10_000, 10)):
        X, y, _ = data(rows, max(features, 5))
        X = X[:, :features]
        seconds, model = timed(partial(RobustKernelRegressor().fit, X, y), 2)
        added = timed(lambda m=model, X=X: (m.outliers_, m.predict_interval(X[:1])))[0]
        one = timed(partial(model.predict, X[:1]), 200)[0]
        row(f"{rows:,} × {features}", seconds, f"{added / seconds:.0%}", round(one * 1e6))
    model = RobustKernelRegressor().fit(*data(1000, 10)[:2])
    seconds, megabytes, _ = watched(partial(model.predict_interval, data(1_000_000, 10)[0]))
    print(f"\nBands for 1,000,000 rows from a 1,000 × 10 fit: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("simulated", "tables", "speed"):
        {"simulated": simulated, "tables": tables, "speed": speed}[part]()
