"""Large tables beside Nystroem + Ridge and LightGBM. Name parts to run only those."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from benchmarks.exact import BANDWIDTH, RIDGE, SIGMA, data
from benchmarks.harness import header, isolated, row, timed, use_shared, watched
from steadfit import RobustKernelRegressor
from steadfit._linalg.threads import own_threads, parallel_map
from steadfit._solvers import streaming

FIXED = {"loss_scale": SIGMA, "bandwidth": BANDWIDTH, "regularization": RIDGE, "n_centers": 1000}


def risk(model, features):
    X, _, truth = data(20_000, features, seed=1)
    return float(np.mean((model.predict(X) - truth) ** 2))


def fit_half_million(name):
    X, y, _ = data(500_000)
    model = RobustKernelRegressor(**FIXED)
    if name == "converged":
        streaming.CHEAP_PASS = np.inf  # full tolerance, in double precision
    if name == "peer":
        X, y = X.astype(np.float32), y.astype(np.float32)
        centres = Nystroem(gamma=BANDWIDTH**-2, n_components=1000, random_state=0)
        model = make_pipeline(centres, Ridge(alpha=len(y) * RIDGE))
    return *watched(lambda: model.fit(X, y))[:2], risk(model, 8)


def fixed():
    header("500,000 × 8, 1,000 centres", "seconds", "MB above the data", "L2 risk")
    for label, name in [
        ("steadfit", "ours"),
        ("steadfit, fully converged", "converged"),
        ("Nystroem + Ridge, float32", "peer"),
    ]:
        row(label, *(f"{value:.4g}" for value in isolated(fit_half_million, name)))


def fit_memory_map(folder, rows):
    X, y = (np.load(Path(folder, f"{name}.npy"), mmap_mode="r")[:rows] for name in "Xy")
    seconds, megabytes, model = watched(lambda: RobustKernelRegressor().fit(X, y))
    return seconds, megabytes, risk(model, 10)


def mapped():
    header("rows in a memory map", "seconds", "working MB", "L2 risk")
    with tempfile.TemporaryDirectory() as folder:
        for name, values in zip("Xy", data(10_000_000, 10), strict=False):
            np.save(Path(folder, f"{name}.npy"), values)
        for rows in (1_000_000, 10_000_000):
            row(f"{rows:,}", *isolated(fit_memory_map, folder, rows))


def tables():
    use_shared("yardstick")
    import large

    header("table", "rows", "local term", "MAE ÷ LightGBM's", "ours, s", "its tuning, s")
    found = []
    for name, (p,) in large.suite().items():

        def ours(p=p):
            model = RobustKernelRegressor().fit(p.x, p.y)
            return model, model.outliers_, model.predict_interval(p.x_test), model.predict(p.x_test)

        seconds, (model, *_, prediction) = timed(ours)
        theirs, boosted = timed(lambda p=p: large.big_lightgbm(p))
        found.append((p.error(prediction) / p.error(boosted), seconds, theirs))
        local = any(term.kind.startswith("local") for term in model.terms_)
        row(name.split("/")[0], f"{len(p.y):,}", "yes" if local else "no", *found[-1])
    ratios, *times = np.transpose(found)
    mean = float(np.exp(np.log(ratios.clip(0.2)).mean()))
    row("geometric mean; total", "", "", mean, *np.sum(times, axis=1).tolist())


def kernel_loop():
    """One pass's kernel values a second, beside the same blocks' exp alone and GEMM alone."""
    X, y, _ = data(200_000)
    model = RobustKernelRegressor(**FIXED).fit(X[:10_000], y[:10_000])
    function = model._predictor.models[0].solution.function
    parts = np.array_split(function.kernel.features(X)[0], 50)
    left, right = np.ones((250, 10), np.float32), np.full((10, 1000), -0.1, np.float32)

    def loop(part):
        fitted = np.zeros(len(part))
        function.add_kernel_part(part, fitted, "float32", lambda rows, _: fitted[rows])

    def alone(step):
        def of_part(part):
            source, target = left @ right, left @ right
            for _ in range(len(part) // len(left)):
                step(source, target)

        return of_part

    header("float32", "10⁹ kernel values a second", "the loop's share")
    works = {
        "kernel-block loop": loop,
        "exp alone": alone(lambda source, target: np.exp(source, out=target)),
        "GEMM alone": alone(lambda source, target: np.matmul(left, right, out=target)),
    }
    with own_threads():
        seconds = {k: timed(lambda w=w: parallel_map(w, parts), 3)[0] for k, w in works.items()}
    for name, spent in seconds.items():
        row(name, len(X) * 1000 / spent / 1e9, f"{spent / seconds['kernel-block loop']:.0%}")


def cluster():
    """Bytes that the scheduler and the workers send for one pass, by the loopback counter."""
    import dask.array as da
    import psutil
    from distributed import Client, LocalCluster

    from steadfit._data.rows.dask import DaskRows

    sizes, total = [], DaskRows.sum

    def counted(rows, function):
        before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
        result = total(rows, function)
        sizes.append(psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before)
        return result

    DaskRows.sum = counted
    header("rows in 8 partitions", "data, MB", "least MB a pass", "most", "seconds")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as workers, Client(workers):
        for rows in (250_000, 2_500_000):
            rng, size = da.random.default_rng(0), rows // 8
            X = rng.uniform(size=(rows, 8), chunks=(size, 8))
            y = 10 * da.sin(np.pi * X[:, 0] * X[:, 1]) + rng.standard_cauchy(rows, chunks=size)
            sizes.clear()
            seconds = timed(lambda X=X, y=y: RobustKernelRegressor(**FIXED).fit(X, y))[0]
            row(f"{rows:,}", X.nbytes / 1e6, min(sizes) / 1e6, max(sizes) / 1e6, seconds)


def cuda():
    import torch

    if not torch.cuda.is_available():
        print("\nSkipped cuda: no device is present.")
        return
    X, y, _ = data(10_000_000, 10)
    X, y = torch.asarray(X, device="cuda"), torch.asarray(y, device="cuda")
    model = RobustKernelRegressor(**FIXED | {"n_centers": 10_000})
    header("10,000,000 × 10, 10,000 centres", "seconds", "L2 risk")
    row(torch.cuda.get_device_name(), timed(lambda: model.fit(X, y), 2)[0], risk(model, 10))


if __name__ == "__main__":
    parts = {f.__name__: f for f in (fixed, mapped, kernel_loop, cluster, cuda, tables)}
    for part in sys.argv[1:] or parts:
        parts[part]()
