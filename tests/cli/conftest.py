import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from steadfit.cli.main import app


@pytest.fixture(scope="session")
def run():
    """Run the command in this process. An exception that it lets through fails the test."""

    def invoke(*arguments, code=0, **options):
        words = [str(each) for each in arguments]
        result = CliRunner().invoke(app, words, catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def facts(run):
    return lambda *arguments, **options: json.loads(run(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="session")
def demo(run, tmp_path_factory):
    """The demo's folder, and what it printed."""
    folder = tmp_path_factory.mktemp("demo") / "new"
    return folder, run("demo", folder)


@pytest.fixture
def line(tmp_path, monkeypatch, rng):
    """line.csv in the working folder: y = 2x + 1 with slight noise, and 500 in row 7."""
    monkeypatch.chdir(tmp_path)
    x = rng.uniform(0, 10, 60).round(2)
    y = (2 * x + 1 + rng.normal(0, 0.05, 60)).round(2)
    y[7] = 500
    path = tmp_path / "line.csv"
    path.write_text("x,y\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)))
    return path


@pytest.fixture
def meter(tmp_path, monkeypatch, rng):
    """meter.csv in the working folder: 25 days by the hour of a daily wave on a random walk.

    Row 100 is wrong.
    """
    monkeypatch.chdir(tmp_path)
    time = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 25, 23), "1h", eager=True)
    load = 5 * np.sin(2 * np.pi * np.arange(600) / 24) + rng.normal(0, 0.2, 600).cumsum()
    load[100] += 30
    path = tmp_path / "meter.csv"
    pl.DataFrame({"time": time, "load": load + rng.normal(0, 0.05, 600)}).write_csv(path)
    return path
