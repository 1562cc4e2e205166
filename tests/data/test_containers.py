import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from steadfit import RobustKernelRegressor, metrics, plots

LINE = {"loss": "squared", "kernel": "linear", "regularization": 1e-12, "clip": None}
DAYS = np.arange(40)[:, None]
Y = 0.5 * DAYS[:, 0]
SPANS = DAYS.astype("timedelta64[D]")
DATES = np.datetime64("2024-01-01") + SPANS


def fit(X, y=Y, weight=None):
    return RobustKernelRegressor(**LINE).fit(X, y, weight)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("unit", ["D", "s", "ns"])
@pytest.mark.parametrize("times", [DATES, SPANS])
def test_an_array_of_times_is_read_as_a_frame_is(times, unit):
    times = times.copy()
    times[3] = "NaT"
    other = times.astype(f"{times.dtype.kind}8[{unit}]")
    frame = pd.DataFrame({"time": times[:, 0]})
    expected = fit(frame).predict(frame)
    for model, X in (fit(times), other), (fit(other), frame), (fit(frame), other):
        np.testing.assert_allclose(model.predict(X), expected, atol=1e-6)


def test_durations_as_targets_are_seconds_and_dates_are_refused():
    assert fit(DAYS, SPANS[:, 0]).coef_ == pytest.approx([86_400])
    with pytest.raises(ValueError, match="y must hold numbers, not dates"):
        fit(DAYS, DATES[:, 0])
    with pytest.raises(ValueError, match="no fixed length"):
        fit(DAYS.astype("timedelta64[M]"))


@pytest.mark.parametrize("times", [DATES, SPANS])
def test_a_model_of_raw_ticks_refuses_times(times):
    older = fit(times.astype("int64"))
    with pytest.raises(ValueError, match=r"raw ticks.*astype\('int64'\)"):
        older.predict(times)


@pytest.mark.parametrize("dtype", ["period[M]", object])
def test_a_period_is_the_date_of_its_start(dtype):
    months = pd.Series([*pd.period_range("2020-01", periods=39, freq="M"), pd.NaT])
    periods, dates = months.astype(dtype).to_frame("month"), months.dt.start_time.to_frame("month")
    model = fit(periods)
    assert model.columns_[0].kind == "date"
    np.testing.assert_allclose(model.predict(periods), fit(dates).predict(dates))
    older = fit(months.astype("category").to_frame("month"))
    assert older.columns_[0].levels[0] == "2020-01"
    np.testing.assert_allclose(older.predict(periods), Y, atol=1e-3)


@pytest.mark.parametrize(
    "X", [DATES, SPANS, pd.DataFrame({"day": pd.PeriodIndex(DATES[:, 0], freq="D")})]
)
def test_times_are_plotted_along_their_axis(X):
    curve = plots.fit(fit(X), X, Y).lines[0].get_ydata()
    assert len(curve) > 100
    assert curve[[0, -1]] == pytest.approx(Y[[0, -1]], abs=1)


@pytest.mark.parametrize(("values", "gap"), [(DAYS, np.nan), (DATES, np.datetime64("NaT", "D"))])
def test_a_masked_cell_is_missing(values, gap):
    masked, gaps = np.ma.array(values, mask=DAYS > 35), np.where(DAYS > 35, gap, values)
    np.testing.assert_allclose(fit(masked).predict(masked), fit(gaps).predict(gaps))


def test_masked_targets_and_weights_are_nan():
    masked = np.ma.array(np.where(Y == 1, 999, Y), mask=Y == 1)
    assert fit(DAYS, np.ma.column_stack([masked, Y])).coef_[0] == pytest.approx([0.5])
    with pytest.raises(ValueError, match="NaN in row 2"):
        fit(DAYS, masked)
    with pytest.raises(ValueError, match="sample_weight is nan in row 2"):
        fit(DAYS, Y, masked)
    assert metrics.trimmed_rmse(masked, Y, trim=0) == 0


def test_dask_arrays_keep_their_masks_and_units():
    da = pytest.importorskip("dask.array")
    masked = np.ma.array(DATES, mask=DAYS > 35)
    model = fit(da.from_array(masked, 15))
    seconds = masked.astype("datetime64[s]")
    expected = fit(masked).predict(masked)
    np.testing.assert_allclose(model.predict(da.from_array(seconds, 15)), expected, atol=1e-6)
    with pytest.raises(ValueError, match="NaN in row 2"):
        fit(da.from_array(DAYS, 15), np.ma.array(Y, mask=Y == 1))


@pytest.mark.parametrize("make", ["table", "record_batch"])
def test_arrow_targets_have_their_names(make):
    y = getattr(pytest.importorskip("pyarrow"), make)({"up": Y, "down": -Y})
    model = fit(DAYS, y)
    assert model.target_names_ == ("up", "down")
    assert model.coef_[:, 0] == pytest.approx([0.5, -0.5])


def test_a_default_one_hot_encoder_may_come_first():
    model = make_pipeline(OneHotEncoder(), RobustKernelRegressor(**LINE)).fit(DAYS % 4, Y % 2)
    np.testing.assert_allclose(model.predict(DAYS % 4), Y % 2, atol=1e-6)
    with pytest.raises(MemoryError, match="dense copy of the sparse X"):
        fit(sparse.coo_array((10**7, 10**7)))


def test_bfloat16_is_read_exactly():
    torch = pytest.importorskip("torch")
    X, y = (torch.asarray(values, dtype=torch.bfloat16) for values in (DAYS, Y))
    model = fit(X, y, torch.ones_like(y))
    assert model.coef_ == pytest.approx([0.5])
    assert torch.allclose(model.predict(X), y, atol=1e-6)
    assert model.predict_interval(X).dtype == torch.bfloat16
    assert not model.diagnose(X, y)["flag"].any()
    assert model.score(X.requires_grad_(), y) == pytest.approx(1)
    assert metrics.median_scorer(model, X, y) == pytest.approx(0)


def test_mps_tensors_are_refused():
    torch = pytest.importorskip("torch")

    class OnMps(torch.Tensor):
        device = torch.device("mps")

    with pytest.raises(ValueError, match=r"MPS.*X\.cpu\(\)"):
        fit(torch.asarray(DAYS).as_subclass(OnMps))
    with pytest.raises(ValueError, match=r"MPS.*y\.cpu\(\)"):
        fit(DAYS, torch.asarray(Y).as_subclass(OnMps))
