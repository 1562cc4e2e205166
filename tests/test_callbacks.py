import inspect

import numpy as np
import pandas as pd
import pytest
from sklearn.callback import FitCallback, ScoringMonitor

from steadfit import RobustKernelRegressor, metrics
from tests.references import noisy_wave, rmse, wave

FIXED = {"loss_scale": 0.3, "bandwidth": 0.6, "regularization": 1e-5}


class Recorder(FitCallback):
    """Keeps each task's name and estimator, and stops the first task that is named `stop`."""

    def __init__(self, stop=None):
        self.stop, self.tasks, self.estimators = stop, [], []

    def setup(self, estimator, context): ...
    def teardown(self, estimator, context): ...
    def on_fit_task_begin(self, estimator, context): ...

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.tasks.append(context.task_name)
        self.estimators.append(fitted_estimator)
        return context.task_name == self.stop


def test_callbacks_follow_the_fit(rng):
    recorder = Recorder()
    model = RobustKernelRegressor().set_callbacks(recorder).fit(*noisy_wave(rng, 100))
    assert list(dict.fromkeys(recorder.tasks)) == ["tuning", "solving", "fit"]
    assert model.converged_


@pytest.mark.parametrize(
    ("task", "rows", "options"),
    [
        ("tuning", 200, {}),
        ("tuning", 200, {"kernel": "matern32"}),
        ("solving", 200, FIXED),
        ("solving", 200, FIXED | {"loss": "absolute", "clip": 1.0}),
        ("solving", 20_000, FIXED | {"n_centers": 20}),
    ],
)
def test_a_stopped_fit_is_usable_and_has_not_converged(rng, task, rows, options):
    X, y = noisy_wave(rng, rows)
    recorder = Recorder(stop=task)
    model = RobustKernelRegressor(**options).set_callbacks(recorder).fit(X, y)
    assert recorder.tasks.count(task) == 1
    assert not model.converged_
    assert rmse(model.predict(X), wave(X)) < 0.7 * wave(X).std()


def test_the_fit_so_far_predicts_every_output_and_nothing_more(rng):
    X, y = noisy_wave(rng, 150)
    X, recorder = pd.DataFrame(X, columns=["a", "b"]), Recorder()
    model = RobustKernelRegressor(**FIXED).set_callbacks(recorder).fit(X, np.c_[y, -y])
    assert recorder.estimators[0] is None  # the second output has no curve yet
    interim = recorder.estimators[-2]
    np.testing.assert_allclose(interim.predict(X), model.predict(X), atol=0.01)
    with pytest.raises(AttributeError, match="in progress"):
        interim.predict_interval(X)


def test_a_scoring_monitor_logs_the_solvers_steps(rng):
    X, y = noisy_wave(rng, 150)
    keyword = next(iter(inspect.signature(ScoringMonitor).parameters))  # renamed in 1.10
    monitor = ScoringMonitor(**{keyword: metrics.cauchy_scorer})
    model = RobustKernelRegressor(**FIXED).set_callbacks(monitor).fit(X, y)
    logs = monitor.get_logs()
    log = pd.DataFrame(getattr(logs, "data", None) or logs.train_scores)
    steps = log[log["task_name"] == "solving"]["score"]
    assert len(steps) > 2
    assert steps.iloc[0] < steps.iloc[-1]
    final = log[log["task_name"] == "fit"]["score"].item()
    assert final == pytest.approx(metrics.cauchy_scorer(model, X, y))
