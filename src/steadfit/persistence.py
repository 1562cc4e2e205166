"""Saving a fitted estimator to one file, and loading it."""

import os
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from sklearn.utils.validation import check_is_fitted

from steadfit._io import archive
from steadfit._options import checked_periods
from steadfit.estimator import RobustKernelRegressor


def save(model: RobustKernelRegressor, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, which appears whole or not at all.

    Parameters
    ----------
    model : RobustKernelRegressor
        A `metadata_` attribute of plain JSON values, if you have set one, is stored too.
    path : str or path
        The file will contain training values, so treat it as you treat the training table.

    Examples
    --------
    >>> import steadfit
    >>> X, y, _ = steadfit.datasets.make_problem(n_samples=50, random_state=0)
    >>> steadfit.save(steadfit.RobustKernelRegressor().fit(X, y), "model.steadfit")
    >>> steadfit.load("model.steadfit").predict(X).shape
    (50,)
    """
    if not isinstance(model, RobustKernelRegressor):
        raise TypeError(
            f"save(model, path) takes a RobustKernelRegressor, not {type(model).__name__}."
        )
    check_is_fitted(model)
    parameters, metadata = model.get_params(deep=False), getattr(model, "metadata_", None)
    if isinstance(parameters["random_state"], np.random.RandomState):
        parameters["random_state"] = None
    if isinstance(parameters["periods"], Mapping):
        parameters["periods"] = checked_periods(parameters["periods"])
    archive.write(replace(model._predictor, parameters=parameters, metadata=metadata), path)


def load(path: str | os.PathLike[str]) -> RobustKernelRegressor:
    """Read a model that this or an earlier release saved. No code in the file is run.

    Parameters
    ----------
    path : str or path
        A damaged, foreign or newer file raises `ValueError`.

    Returns
    -------
    RobustKernelRegressor
        Fitted, but without `outliers_` and `held_out`, which need the training rows.
    """
    predictor = archive.read(path)
    with archive.damage_reported(path):
        model = RobustKernelRegressor(**predictor.parameters)
        model.__dict__.update(model._fitted_attributes(predictor))
    if predictor.metadata is not None:
        model.__dict__["metadata_"] = predictor.metadata
    return model
