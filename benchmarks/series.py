"""Time series: accuracy and speed beside the peers, periods and trend bands. Name parts to run."""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from benchmarks.harness import SHARED, each, header, isolated, row, timed, use_shared, watched
from steadfit import RobustKernelRegressor

TRIALS = 100


def dated(count, step):
    return pd.DataFrame({"time": pd.date_range("2020-01-01", periods=count, freq=step)})


def autoregression(rng, count, correlation):
    shocks = rng.standard_normal(count + 200)
    return lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], shocks)[200:]


def yardstick():
    """Each fit beside robust MSTL, which is told the seasons."""
    use_shared("yardstick")
    import series
    from series_peers import mstl

    warnings.filterwarnings("ignore", module="statsmodels")
    recorded = pd.read_json(SHARED / "yardstick" / "peers.jsonl", lines=True)
    best, found = recorded.groupby("problem")["error"].min(), []
    for task in series.TASKS:
        for key, problems in series.suite(task).items():
            for p in problems:
                model = RobustKernelRegressor()
                seconds, curve = timed(lambda m=model, p=p: m.fit(p.x, p.y).predict(p.x_test))
                low, high = model.predict_interval(p.x_test).T
                held = np.mean((low <= p.y_test) & (p.y_test <= high))
                theirs = timed(lambda p=p: mstl(p))[0]
                found.append((*key.split("/"), p.error(curve) / best[key], held, seconds, theirs))
    columns = ["series", "task", "error", "held", "seconds", "mstl"]
    table = pd.DataFrame(found, columns=columns).groupby(["series", "task"]).mean()
    errors, held = (table[name].unstack()[[*series.TASKS]] for name in ("error", "held"))
    seconds = table[["seconds", "mstl"]].groupby("series").mean()
    header("series", *series.TASKS, "band holds", "seconds", "MSTL")
    for name in errors.index:
        shares = " / ".join(f"{share:.0%}" for share in held.loc[name])
        row(name, *(f"{e:.2f}" for e in errors.loc[name]), shares, *seconds.loc[name].round(1))
    shares = " / ".join(f"{share:.0%}" for share in held.mean())
    row("all", *np.exp(np.log(errors).mean()), shares, *seconds.sum().round(1))


def minutes(count):
    """A daily and a yearly wave, detail that lasts half an hour, noise and 3% wrong values."""
    rng, t = np.random.default_rng(0), np.arange(count)
    truth = 2 * np.sin(2 * np.pi * t / 1440) + np.sin(2 * np.pi * t / 525_600)
    truth += 5 * gaussian_filter1d(rng.standard_normal(count), 8)
    y, wrong = truth + 0.2 * rng.standard_normal(count), rng.random(count) < 0.03
    y[wrong] += rng.uniform(3, 10, wrong.sum())
    return dated(count, "min"), y, truth, wrong


def fit_minutes(count, peer):
    X, y, truth, wrong = minutes(count)
    if peer:
        from lightgbm import LGBMRegressor

        X, model = X.astype("int64"), LGBMRegressor(objective="l1", n_estimators=500, verbose=-1)
    else:
        model = RobustKernelRegressor()
    seconds, memory, flags = watched(lambda: getattr(model.fit(X, y), "outliers_", None))
    error = float(np.std(model.predict(X[:: count // 10_000]) - truth[:: count // 10_000]))
    found = ("", "") if peer else (f"{flags[wrong].mean():.1%}", f"{flags[~wrong].mean():.2%}")
    return seconds, round(memory), error, *found


def long():
    header("one-minute readings", "seconds", "MB above the data", "RMSE", "caught", "false alarms")
    for count, peer in [(10**5, False), (10**6, False), (10**6, True), (10**7, False)]:
        row(f"{count:,}, {'LightGBM' if peer else 'steadfit'}", *isolated(fit_minutes, count, peer))


def has_period(case):
    kind, step, count, seed = case
    rng = np.random.default_rng(seed)
    y = rng.standard_normal(count)
    X = dated(count, step) if step else rng.uniform(0, 1000, (count, 1))
    if kind == "random walk":
        y[np.argsort(np.asarray(X)[:, 0])] = y.cumsum()
    return bool(RobustKernelRegressor().fit(X, y).periods_)


def periods():
    times = {"60 months": ("MS", 60), "500 days": ("D", 500), "400 scattered": (None, 400)}
    header("given a period", *times)
    for kind in ("white noise", "random walk"):
        cases = [(kind, *each_, seed) for each_ in times.values() for seed in range(TRIALS)]
        row(
            kind,
            *(
                f"{share:.0%}"
                for share in np.reshape(each(has_period, cases), (-1, TRIALS)).mean(1)
            ),
        )


def trend_held(case):
    count, correlation, seed = case
    rng, along = np.random.default_rng(seed), np.linspace(0, 1, count)
    trend = rng.normal() * along + np.sin(rng.uniform(2, 10) * along + rng.uniform(0, 6))
    X, y = dated(count, "D"), trend + 0.5 * autoregression(rng, count, correlation)
    low, high = RobustKernelRegressor().fit(X, y).predict_interval(X, kind="trend").T
    return np.mean((low <= trend) & (trend <= high)), np.mean(high - low)


def trend():
    correlations = 0.6, 0.75, 0.9
    header("rows: share held (mean width)", *(f"AR(1) of {each_}" for each_ in correlations))
    for count in (200, 500, 2000):
        cases = [(count, each_, seed) for each_ in correlations for seed in range(20)]
        found = np.reshape(each(trend_held, cases), (len(correlations), -1, 2)).mean(axis=1)
        row(count, *(f"{held:.0%} ({width:.2f})" for held, width in found))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("yardstick", "periods", "trend", "long"):
        globals()[part]()
