"""Each feature from Python: steadfit's, and the nearest way to it with LightGBM."""

import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import timed, watched
from benchmarks.sweep.tables import CONTAINERS, computed, risk, table

_WARM_UP_ROWS = 60


def measure(interface, rows, features):
    """Return seconds for each feature, with the fit's memory and risk. Imports are not counted."""
    container = interface if interface in CONTAINERS else "arrays"
    steps = _peer if interface == "peer" else _ours
    for count, width in ((_WARM_UP_ROWS, min(features, 2)), (rows, features)):
        old, new = (CONTAINERS[container](*table(count, width, seed)[:2]) for seed in (0, 1))
        with tempfile.TemporaryDirectory() as folder:
            model, later = steps(old, new, Path(folder, "model"))
            seconds, megabytes, _ = watched(partial(model.fit, *old))
            found = {"fit": seconds} | {name: timed(step)[0] for name, step in later.items()}
    return found | {"MB": round(megabytes), "risk": risk(model.predict, features, container)}


def _ours(old, new, path):
    import steadfit
    from steadfit import plots

    model = steadfit.RobustKernelRegressor()

    def draw():
        for ax in (
            plots.fit(model, *old),
            plots.effect(model, old[0], 0),
            plots.residuals(model, *old),
        ):
            ax.figure.savefig(io.BytesIO())

    return model, {
        "suspects": lambda: computed(model.outliers_),
        "predict": lambda: computed(model.predict(new[0])),
        "intervals": lambda: computed(model.predict_interval(new[0])),
        "diagnose": lambda: computed(model.diagnose(*new)),
        "save": lambda: steadfit.save(model, path),
        "load": lambda: steadfit.load(path),
        "plots": draw,
    }


def peer_model():
    from lightgbm import LGBMRegressor

    return LGBMRegressor(objective="l1", n_estimators=500, verbose=-1)


def peer_flags(model, X, y):
    miss = np.abs(y - model.predict(X))
    return miss > 3.3 * np.median(miss) / 0.6745


def peer_plots(model, X, y):
    from sklearn.inspection import PartialDependenceDisplay
    from sklearn.metrics import PredictionErrorDisplay

    errors = partial(PredictionErrorDisplay.from_estimator, model, X, y, subsample=5000)
    for display in (
        errors(kind="actual_vs_predicted"),
        PartialDependenceDisplay.from_estimator(model, X[:50], [0]),
        errors(kind="residual_vs_predicted"),
    ):
        display.figure_.savefig(io.BytesIO())


def _peer(old, new, path):
    from lightgbm import Booster
    from mapie.regression import SplitConformalRegressor

    model = peer_model()

    def intervals():
        conformal = SplitConformalRegressor(model, confidence_level=0.9)
        return conformal.conformalize(*(each[:2000] for each in new)).predict_interval(new[0])

    return model, {
        "suspects": lambda: peer_flags(model, *old),
        "predict": lambda: model.predict(new[0]),
        "intervals": intervals,
        "diagnose": lambda: peer_flags(model, *new),
        "save": lambda: model.booster_.save_model(path),
        "load": lambda: Booster(model_file=path),
        "plots": lambda: peer_plots(model, *old),
    }
