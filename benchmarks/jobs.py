"""Run the three simulated jobs through the command, and score them against their truth.

    python benchmarks/jobs.py [SEED ...]

The jobs are written by ../shared/jobs/make.py, beside the checkout.
"""

import contextlib
import io
import runpy
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from steadfit.cli.main import app

MAKER = Path(__file__).resolve().parents[2] / "shared" / "jobs" / "make.py"
WARM_SPELL = slice(9 * 144, 10 * 144)


class Job(NamedTuple):
    targets: tuple[str, ...]
    measure: str
    most_error: float
    least_found: float
    most_flagged: float


JOBS = {
    "sensor": Job(("celsius",), "RMSE {:.3f} °C", 0.05, 1, 1),
    "homes": Job(("price",), "median error {:.2%}", 0.007, 0.98, 0.01),
    "surrogate": Job(
        ("lift", "drag", "stress"), "worst RMSE {:.2%} of deviation", 0.01, 0.98, 0.02
    ),
}


class Score(NamedTuple):
    error: float
    found: float
    flagged: float
    remark: str
    passed: bool


def write_jobs(folder: Path, seed: int) -> None:
    runpy.run_path(str(MAKER))["write"](folder, seed)


def score(name: str, folder: Path) -> Score:
    job = JOBS[name]
    model, rows, predictions = (folder / each for each in ("model", "rows.csv", "predictions.csv"))
    targets = [f"--target={target}" for target in job.targets]
    _run("fit", folder / f"{name}.csv", *targets, "--model", model, "--rows", rows)
    _run("predict", model, folder / f"{name}_new.csv", "--output", predictions)

    wrong = pl.read_csv(folder / f"{name}_truth.csv")["wrong"].to_numpy()
    outlier = pl.read_csv(rows, columns=["outlier"]).to_numpy()[:, 0]
    truth = pl.read_csv(folder / f"{name}_new_truth.csv").select(job.targets).to_numpy()
    miss = (
        pl.read_csv(predictions, columns=[f"{t}_predicted" for t in job.targets]).to_numpy() - truth
    )
    rmse, remark, kept = np.sqrt(np.mean(miss**2, axis=0)), "", True
    if name == "sensor":
        # The spell is 3 °C high, and counts as kept if nine tenths of that is.
        error, worst = rmse[0], np.abs(miss[WARM_SPELL]).max()
        remark, kept = f", at most {worst:.2f} °C on day 9", worst <= 0.3
    elif name == "homes":
        error = np.median(np.abs(miss / truth))
    else:
        error = np.max(rmse / truth.std(axis=0))
    found, flagged = outlier[wrong].mean(), outlier[~wrong].mean()
    met = error <= job.most_error and found >= job.least_found and flagged <= job.most_flagged
    return Score(error, found, flagged, remark, bool(met and kept))


def _run(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        app([str(each) for each in arguments], standalone_mode=False)


def main(seeds: list[int]) -> None:
    if not MAKER.exists():
        sys.exit(f"The jobs are written by {MAKER}, which is absent.")
    print("| job | seed | error against the truth | wrong rows found | good rows flagged | met |")
    print("| --- | --- | --- | --- | --- | --- |")
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            write_jobs(Path(folder), seed)
            for name, job in JOBS.items():
                error, found, flagged, remark, passed = score(name, Path(folder))
                print(
                    f"| {name} | {seed} | {job.measure.format(error)}{remark} | {found:.1%} "
                    f"| {flagged:.1%} | {'yes' if passed else 'NO'} |",
                    flush=True,
                )


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or [0])
