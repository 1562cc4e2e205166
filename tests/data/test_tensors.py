import pickle
import subprocess
import sys

import numpy as np
import pytest

from steadfit import RobustKernelRegressor
from steadfit._linalg import backend
from steadfit._solvers import streaming
from tests.references import noisy_wave, rmse, wave

torch = pytest.importorskip("torch")
DEVICES = ["cpu"] + ["cuda"] * torch.cuda.is_available()
FIXED = {"loss_scale": 0.3, "bandwidth": 0.6, "regularization": 1e-5, "n_centers": 30}


def simulate_gpu(monkeypatch):
    """Run a GPU's code on the CPU. Swapping the function's body reaches all who imported it."""
    monkeypatch.setattr(backend.on_accelerator, "__code__", backend.is_tensor.__code__)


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
    simulate_gpu(monkeypatch)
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
        simulate_gpu(monkeypatch)
    X, y = noisy_wave(rng, 20_000)
    tensors = [torch.asarray(values, device=device) for values in (X, y)]
    prediction = RobustKernelRegressor(**FIXED).fit(*tensors).predict(tensors[0]).cpu()
    expected = RobustKernelRegressor(**FIXED).fit(X, y).predict(X)
    np.testing.assert_allclose(prediction, expected, atol=0.01)


@pytest.mark.parametrize("cheap_pass", [0, streaming.CHEAP_PASS])
def test_tf32_products_flag_no_more_rows(rng, cheap_pass, monkeypatch):
    def to_tf32(tensor):
        if tensor.dtype != torch.float32:
            return tensor
        return ((tensor.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)

    def coarse(a, b, matmul=torch.matmul, **options):
        return matmul(to_tf32(a), to_tf32(b), **options)

    simulate_gpu(monkeypatch)
    monkeypatch.setattr(streaming, "CHEAP_PASS", cheap_pass)
    monkeypatch.setattr(torch, "matmul", coarse)
    monkeypatch.setattr(torch.Tensor, "__matmul__", coarse)
    X = rng.uniform(size=(30_000, 2))
    y = wave(X) + 0.01 * rng.standard_normal(len(X))
    model = RobustKernelRegressor(loss_scale=0.03, bandwidth=0.3, regularization=1e-7, n_centers=90)
    model.fit(torch.asarray(X), torch.asarray(y))
    assert model.outliers_.numpy().mean() < 0.003
    assert rmse(model.predict(X), wave(X)) < 0.001


def test_the_plain_install_imports_neither_dask_nor_torch():
    program = (
        "import sys, steadfit;"
        "steadfit.RobustKernelRegressor().fit([[1], [2], [3]], [1, 2, 4]).predict([[1]]);"
        "sys.exit(bool({'dask', 'torch'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
