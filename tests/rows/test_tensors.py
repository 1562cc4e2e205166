import pickle
import subprocess
import sys

import numpy as np
import pytest

from steadfit import RobustKernelRegressor
from steadfit.linalg import backend
from steadfit.solvers import streaming
from tests.references import noisy_wave

torch = pytest.importorskip("torch")
DEVICES = ["cpu"] + ["cuda"] * torch.cuda.is_available()
FIXED = {"loss_scale": 0.3, "bandwidth": 0.6, "regularization": 1e-5, "n_centers": 30}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (200, {}),
        (200, {"solver": "nystrom"}),
        (200, {"kernel": "linear", "loss": "tukey"}),
        (55_000, FIXED | {"loss": "welsch"}),
        (55_000, FIXED | {"loss": "absolute", "kernel": "matern52", "clip": 1.2}),
        (52_000, {"n_centers": 50}),
    ],
)
def test_tensors_in_tensors_out_with_the_same_answers(rng, device, rows, options, monkeypatch):
    monkeypatch.setattr(backend, "on_accelerator", backend.is_tensor)  # a GPU's code, on the CPU
    X, y = noisy_wave(rng, rows)
    weight = rng.integers(1, 3, rows)
    tensors = [torch.asarray(values, device=device) for values in (X, y, weight)]
    on_host = RobustKernelRegressor(**options).fit(X, y, weight)
    model = RobustKernelRegressor(**options).fit(*tensors)
    for method in ("predict", "predict_interval"):
        result = getattr(model, method)(tensors[0][:100])
        assert result.device.type == device
        np.testing.assert_allclose(result.cpu(), getattr(on_host, method)(X[:100]), atol=1e-4)
    assert np.mean(model.outliers_.cpu().numpy() != on_host.outliers_) < 1e-3
    assert model.predict(tensors[0][:5].float()).dtype == torch.float32
    assert b"torch" not in pickle.dumps(model)


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
@pytest.mark.parametrize("device", DEVICES)
def test_costly_passes_over_tensors(rng, device, as_on_a_gpu, monkeypatch):
    monkeypatch.setattr(streaming, "CHEAP_PASS", 0)
    if as_on_a_gpu:
        monkeypatch.setattr(backend, "on_accelerator", backend.is_tensor)
    X, y = noisy_wave(rng, 20_000)
    tensors = [torch.asarray(values, device=device) for values in (X, y)]
    prediction = RobustKernelRegressor(**FIXED).fit(*tensors).predict(tensors[0]).cpu()
    expected = RobustKernelRegressor(**FIXED).fit(X, y).predict(X)
    np.testing.assert_allclose(prediction, expected, atol=0.01)


def test_the_plain_install_imports_neither_dask_nor_torch():
    program = (
        "import sys, steadfit;"
        "steadfit.RobustKernelRegressor().fit([[1], [2], [3]], [1, 2, 4]).predict([[1]]);"
        "sys.exit(bool({'dask', 'torch'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
