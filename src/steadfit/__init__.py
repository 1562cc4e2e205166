"""Self-tuning nonlinear regression for data with outliers and heavy-tailed noise."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steadfit import datasets, losses, metrics, plots
    from steadfit.estimator import RobustKernelRegressor
    from steadfit.persistence import load, save

    __version__: str

__all__ = ["RobustKernelRegressor", "datasets", "load", "losses", "metrics", "plots", "save"]

_HOMES = {"RobustKernelRegressor": "estimator", "load": "persistence", "save": "persistence"}


def __getattr__(name: str) -> Any:
    # Names load on first use, so that the command can show its help without importing SciPy.
    if name == "__version__":
        return import_module("importlib.metadata").version("steadfit")
    if name not in __all__:
        raise AttributeError(f"module 'steadfit' has no attribute {name!r}")
    module = import_module(f"steadfit.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
