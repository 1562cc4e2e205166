import json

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
