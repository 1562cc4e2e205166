"""Whole processes: the command on CSV files, and imports."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import timed
from benchmarks.sweep.tables import CONTAINERS, table

_COMMAND = "from steadfit.cli.main import app; app()"
IMPORTS = {
    "import steadfit": ["import steadfit"],
    "from steadfit import RobustKernelRegressor": ["from steadfit import RobustKernelRegressor"],
    "steadfit --help": [_COMMAND, "--help"],
    "from lightgbm import LGBMRegressor": ["from lightgbm import LGBMRegressor"],
}


def python(*arguments, folder=None):
    command = [sys.executable, "-c", *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def measure(rows, features):
    """Return seconds from start to exit. `fit` saves a model, and `predict` writes bounds too."""
    with tempfile.TemporaryDirectory() as folder:
        for seed, name in enumerate(("old.csv", "new.csv")):
            X, y = CONTAINERS["polars"](*table(rows, features, seed)[:2])
            X.with_columns(y).write_csv(Path(folder, name), float_precision=4)
        del X, y

        def run(line):
            return timed(lambda: python(_COMMAND, *line.split(), folder=folder))

        total, summary = run("fit old.csv --target y --model model --report report.html --json")
        stages = json.loads(summary)["seconds"]
        report = stages["reporting"] + stages["fitting least squares"]
        predict, _ = run("predict model new.csv --output predictions.csv")
    return {"fit": total - report, "predict": predict, "report": report}
