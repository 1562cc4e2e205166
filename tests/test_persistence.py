import json
import pickle
import re
import zipfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import steadfit
from steadfit import RobustKernelRegressor, losses
from tests.references import noisy_wave

MODELS = Path(__file__).parent / "models"


def table(rng):
    X, y = noisy_wave(rng, 80)
    return pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0.5, "high", "low")}), y


@pytest.fixture
def saved(rng, tmp_path):
    steadfit.save(RobustKernelRegressor().fit(*table(rng)), tmp_path / "m.steadfit")
    return tmp_path / "m.steadfit"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_centers": 20},
        {"kernel": "linear", "loss": losses.Quantile(0.7)},
        {"bandwidth": [1, 2]},
    ],
)
@pytest.mark.parametrize("outputs", [1, 2])
def test_everything_comes_back_exactly(rng, tmp_path, options, outputs):
    X, y = table(rng)
    y = y if outputs == 1 else np.c_[y, -y]
    model = RobustKernelRegressor(**options).fit(X, y)
    steadfit.save(model, tmp_path / "m")
    loaded = steadfit.load(tmp_path / "m")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    np.testing.assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    np.testing.assert_array_equal(loaded.regularization_, model.regularization_)
    assert loaded.diagnose(X, y).equals(model.diagnose(X, y))
    assert loaded.summary() == model.summary()
    assert not hasattr(loaded, "outliers_")


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_version_still_opens(version):
    """The two hold the same model."""
    model = steadfit.load(MODELS / f"version{version}.steadfit")
    expected = pd.read_csv(MODELS / "version1.csv", parse_dates=["day"])
    X = expected[["size", "town", "day"]]
    np.testing.assert_allclose(model.predict(X), expected["prediction"], rtol=1e-7)
    np.testing.assert_allclose(model.predict_interval(X), expected[["lower", "upper"]], rtol=1e-6)
    np.testing.assert_allclose(
        model.diagnose(X, expected["price"])["score"], expected["score"], rtol=1e-5
    )


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", ["outputs", "linear", "named"])
def test_version_1_gives_what_the_release_that_wrote_it_gave(name, saved_again, tmp_path):
    recorded = json.loads((MODELS / "version1.json").read_text())
    model, expected = steadfit.load(MODELS / f"version1-{name}.steadfit"), recorded[name]
    if saved_again:
        steadfit.save(model, tmp_path / "m")
        model = steadfit.load(tmp_path / "m")
    rows = pd.DataFrame(recorded["rows"])
    X, y = rows[["a", "b", "c"]], rows[expected.pop("target")]
    assert repr(model) == expected.pop("parameters")
    assert model.metadata_ == {"note": [1, {"class": "x"}]}
    found = {kind: model.predict_interval(X, kind=kind) for kind in ("observation", "curve")}
    found |= {"predict": model.predict(X), "score": model.diagnose(X, y).filter(like="score")}
    for key, values in expected.items():
        actual = found[key] if key in found else getattr(model, key)
        np.testing.assert_allclose(actual, values, rtol=1e-6, err_msg=key)
    assert "Student-t" in model.summary()


def test_a_file_names_no_class(saved):
    document = members(saved)["model.json"].decode()
    assert json.loads(document)["version"] == 2
    assert not re.findall(r'"[A-Z][a-z]\w*"', document)


def test_a_loss_of_ones_own_is_refused(rng, tmp_path):
    class Own(losses.Huber): ...

    with pytest.raises(TypeError, match="cannot hold a Own"):
        steadfit.save(RobustKernelRegressor(Own(1.0)).fit(*table(rng)), tmp_path / "m")


def test_size_is_linear_in_the_centres(rng, tmp_path):
    model = RobustKernelRegressor(loss_scale=0.3, bandwidth=0.5, regularization=1e-5)
    steadfit.save(model.fit(*noisy_wave(rng, 3000)), tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 120 * 3000


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:200] + bytes(50) + data[250:],
        lambda data: pickle.dumps({"a": 1}),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match="not a steadfit model file, or is damaged"):
        steadfit.load(saved)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, contents):
    """Write an archive whose checksums are valid, whatever it holds."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


def header(shape="(2,)", descr="'<f8'"):
    return f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(header()[:-1], id="unclosed"),
        pytest.param("  a\n b", id="indented"),
        pytest.param("-" * 9000 + "1", id="nested"),
        pytest.param(header(descr="'f8,,'"), id="type"),
        pytest.param(header(f"({10**15},)"), id="petabytes"),
        pytest.param(header(f"({10**30},)"), id="overflow"),
        pytest.param(header("(1,)"), id="too few"),
        pytest.param(header("(3,)"), id="too many"),
    ],
)
def test_a_damaged_array_header_is_refused(tmp_path, text):
    def load(text):
        start = np.lib.format.magic(1, 0) + len(text).to_bytes(2, "little") + text.encode()
        array = start + np.array([3, 4], "<f8").tobytes()
        rewrite(tmp_path / "m", contents | {"model.json": json.dumps(document), "a.npy": array})
        return steadfit.load(tmp_path / "m")

    contents = members(MODELS / "version1.steadfit")
    document = json.loads(contents["model.json"])
    document["state"]["dict"]["metadata"] = {"array": "a.npy"}
    assert load(header()).metadata_.tolist() == [3, 4]
    with pytest.raises(ValueError, match="is damaged"):
        load(text)


@pytest.mark.filterwarnings("ignore")  # NumPy remarks on some of the damaged headers
def test_random_damage_behind_valid_checksums_raises_one_error(rng, tmp_path):
    contents, refusals = members(MODELS / "version1.steadfit"), []
    for name in rng.choice(list(contents), 300):
        data = bytearray(contents[name])
        for place in rng.integers(data.index(b"}") + 1, size=rng.integers(1, 4)):
            data[place] = rng.choice(list(b"(){}[]'\",:-\\\n\0\xff 0189eLOUV"))
        rewrite(tmp_path / "m", contents | {name: data})
        try:
            steadfit.load(tmp_path / "m")
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 270  # a few changes leave a valid file
    assert all("is damaged" in refusal for refusal in refusals)


def test_a_want_of_memory_is_not_called_damage(monkeypatch):
    monkeypatch.setattr(np, "frombuffer", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        steadfit.load(MODELS / "version1.steadfit")


def test_a_newer_file_is_refused(saved):
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "steadfit model", "version": 99}))
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        steadfit.load(saved)


def test_pickled_arrays_are_not_unpickled(saved):
    document = {"format": "steadfit model", "version": 1, "state": {"array": "0.npy"}}
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("model.json", json.dumps(document))
        with archive.open("0.npy", "w") as member:
            np.save(member, np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="not a steadfit model") as refusal:
        steadfit.load(saved)
    assert "OBJECT array" in str(refusal.value.__cause__)


def test_a_failed_save_leaves_the_old_file(saved):
    before, model = saved.read_bytes(), steadfit.load(saved)
    model.metadata_ = np.array([{}], dtype=object)
    with pytest.raises(ValueError, match="Object arrays"):
        steadfit.save(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
