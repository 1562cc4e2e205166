import base64
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import steadfit


def report(run, path, *flags):
    """The page's words, and the texts of each wide picture by its description."""
    run("fit", path, *flags, "--report", "report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    pictures = {
        description: {*ElementTree.fromstring(base64.b64decode(drawing)).itertext()}
        for drawing, description in re.findall(r'<img src="[^,]+,([^"]+)" alt="([^"]+)"', page)
    }
    assert "<script" not in page
    return " ".join(re.sub("<[^>]*>", " ", page).split()), pictures


def test_a_forecast_has_its_own_error(run, facts, meter):
    (target,) = facts("fit", meter, "-t", "load")["targets"]
    hole, ahead = target["held_out"], target["forecast"]
    assert target["series"] == {"time": "time", "sensors": [], "step": 3600}
    assert (hole["kind"], ahead["kind"]) == ("leave-one-out", "forecast")
    # A random walk strays by the root of the steps, and a hole in it is half a step's variance.
    assert hole["median_error"] == pytest.approx(0.6745 * 0.2 / 2**0.5, rel=0.3)
    steps = ahead["horizon"] / 3600
    assert ahead["median_error"] == pytest.approx(0.6745 * 0.2 * (steps / 2) ** 0.5, rel=0.5)
    text = run("fit", meter, "-t", "load").stdout
    for phrase in (f"up to {steps:.0f} hours ahead", "filling a hole", "Periods of time: 1 day."):
        assert phrase in text
    assert "centre" not in text
    assert "Bandwidths" not in text


def test_the_report_is_over_time(run, meter):
    table = pl.read_csv(meter, try_parse_dates=True)
    time = pl.col("time")
    parts = table.select(Date=time.dt.date(), Time=time.dt.strftime("%R"), load="load")
    pl.concat([parts[:200], parts[260:]]).write_csv(meter)
    words, pictures = report(run, meter, "-t", "load", "--ahead", "2d")
    assert re.search(r"typical error of forecasting up to \d+ hours ahead", words)
    assert re.search(r"102 [\d.]+ .* too high 2024-01-05 04:00", words)
    assert "least squares" not in words
    whole, close, parts, residuals = pictures.values()
    assert {"fit", "90% band", "gap", "forecast", "off scale"} <= whole
    assert {"forecast", "Fri 26"} <= close
    assert {"trend", "season 1 day"} <= parts
    assert {"threshold", "off scale"} <= residuals


def test_the_first_sensors_have_panels_and_their_names_stay_text(run, meter):
    table, names = pl.read_csv(meter, try_parse_dates=True)[:240], ["<script>$x^$", *"bcde"]
    table = table.with_columns(pl.col("time").dt.replace_time_zone("Asia/Tokyo"))
    sensors = [
        table.with_columns(site=pl.lit(name), load=np.roll(table["load"], 48 * at) + 9 * at)
        for at, name in enumerate(names)
    ]
    pl.concat(sensors).write_parquet("sites.parquet")
    words, pictures = report(run, "sites.parquet", "-t", "load")
    whole = next(iter(pictures.values()))
    assert {f"site {name}" for name in names} - whole == {"site e"}
    assert "time (Asia/Tokyo)" in whole
    assert "first 4 of 5 series. Flagged but in no panel" in words


def test_a_series_beside_a_target_that_is_none(run, meter, rng):
    table, heat = pl.read_csv(meter), rng.normal(size=600)
    load = (table["load"] + heat).scatter([5, 6], None).cast(pl.String).scatter(9, "<20")
    other = 2 * heat + rng.normal(0, 0.1, 600)
    table = table.with_columns(load=load, heat=heat, other=other, w=np.arange(600) % 50)
    table.with_columns(
        table["time"].scatter([3, 4], [None, "1924-01-01T04:00:00.000000"])
    ).write_csv(meter)
    words, pictures = report(run, meter, "-t", "load", "-t", "other", "--weights", "w")
    assert "given the other columns" in words
    assert "typical error of predicting a row left out of the fit" in words
    assert "load against heat" in pictures
    assert "load against time" not in pictures


def test_a_model_from_python_reads_times_in_its_zone(run, meter):
    table = pl.read_csv(meter, try_parse_dates=True)
    X = table.select(pl.col("time").dt.replace_time_zone("America/Denver"))
    model = steadfit.RobustKernelRegressor().fit(X, table["load"])
    steadfit.save(model, "m")
    run("predict", "m", meter, "-o", "out.csv")
    np.testing.assert_allclose(
        pl.read_csv("out.csv")["load_predicted"], model.predict(X), atol=1e-4
    )
