"""The scikit-learn face: it validates, delegates and holds the fitted state."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from steadfit import _options
from steadfit._data import containers, order
from steadfit._data.columns import Column
from steadfit._data.scoring import r_squared
from steadfit._data.training import training
from steadfit._fitting.output import fit_output
from steadfit._inference import description
from steadfit._inference.fitted import FittedModel, HeldOutRows
from steadfit._linalg.backend import namespace
from steadfit._linalg.threads import own_threads
from steadfit._model.solution import Status
from steadfit._predictor import Predictor
from steadfit.losses import Loss


class RobustKernelRegressor(CallbackSupportMixin, MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Kernel ridge regression under a robust loss, which tunes itself.

    It predicts clip(f), where f minimises λ‖f‖² + mean L(y − clip(f(x))). A number that you give
    is in the data's own units and is used as it is; whatever is "auto" is learned.

    Parameters
    ----------
    loss : str or Loss, default="cauchy"
        "cauchy", "huber", "squared", "absolute", "welsch", "tukey" or a `steadfit.losses` object.
    loss_scale : float or str, default="auto"
        σ, δ or c. A percentile such as "p90" is of the default fit's absolute residuals, and
        "theory" is 4M.
    kernel : str, default="auto"
        "gaussian", "laplace", "matern32", "matern52" or "linear". "auto" learns a sum of terms,
        but is "gaussian" if a bandwidth or λ is given.
    bandwidth : float, sequence of float or "auto", default="auto"
        γ in exp(−‖x − x′‖²/γ²): one number, or one for each feature.
    regularization : float or "auto", default="auto"
        λ. Only the linear kernel accepts 0.
    clip : float, pair of float, None or "auto", default="auto"
        M for (−M, M), or (low, high).
    fit_intercept : bool, default=True
        Whether to add an unpenalised constant.
    solver : {"auto", "exact", "nystrom"}, default="auto"
        "auto" is exact where that is cheap or needed.
    n_centers : int or "auto", default="auto"
        The most centres for the Nyström solver, which a number selects under solver="auto".
    periods : "auto", None or dict, default="auto"
        The seasons: found, none, or for a column's name or position its periods, such as
        ``{"time": ["1d", "1w"], "direction": 360}``. A number is in the column's units.
    random_state : int, RandomState or None, default=0
        For sampling rows.
    warm_start : bool, default=False
        Whether to keep what the last fit tuned, if the table is much the same as it was.

    Attributes
    ----------
    terms_ : list of TermSummary
        The terms of the curve. This and the next five entries have one value for each output of
        a 2-D y.
    noise_ : NoiseSummary
        The noise around the curve.
    periods_ : dict
        For each column that has any, its periods in rising order: timedeltas for dates.
    loss_scale_, bandwidth_, regularization_, clip_
        With a named kernel these are the whole model, and a refit from them gives the same fit.
        With kernel="auto" they are not: `bandwidth_` is that of the Gaussian term alone, λ weighs
        the norm of the whole sum and, by default, `loss_scale_` is σ at a typical row only.
    dual_coef_, coef_, intercept_
        The linear kernel has `coef_` and the others `dual_coef_`. With kernel="auto" they belong
        to the learned kernel and the transformed target.
    objective_, solver_, n_centers_, n_iter_, converged_
        How the solver fared.
    outliers_ : array of bool, shaped like y
        Which training targets look wrong.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the curve's variation.
    columns_, target_names_, feature_names_in_, n_features_in_
        What was fitted.

    Examples
    --------
    >>> import numpy as np
    >>> from steadfit import RobustKernelRegressor
    >>> X = np.linspace(0, 6, 200)[:, None]
    >>> y = np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.02, 200)
    >>> y[[20, 90]] = -9999
    >>> model = RobustKernelRegressor().fit(X, y)
    >>> model.predict([[np.pi / 2]]).round(1)
    array([1.])
    >>> model.outliers_[[20, 21, 90]]
    array([ True, False,  True])
    """

    _predictor: Predictor
    _ordered = True
    columns_: tuple[Column, ...]
    target_names_: tuple[str, ...]

    def __init__(
        self,
        loss: str | Loss = "cauchy",
        *,
        loss_scale: str | float = "auto",
        kernel: str = "auto",
        bandwidth: str | float | Sequence[float] = "auto",
        regularization: str | float = "auto",
        clip: str | float | tuple[float, float] | None = "auto",
        fit_intercept: bool = True,
        solver: str = "auto",
        n_centers: str | int = "auto",
        periods: str | Mapping[Any, Any] | None = "auto",
        random_state: int | np.random.RandomState | None = 0,
        warm_start: bool = False,
    ) -> None:
        self.loss = loss
        self.loss_scale = loss_scale
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.regularization = regularization
        self.clip = clip
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.n_centers = n_centers
        self.periods = periods
        self.random_state = random_state
        self.warm_start = warm_start

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn whatever is "auto", and minimise the objective.

        Parameters
        ----------
        X : array, data frame, tensor or Dask collection of shape (n, n_features)
            Numbers, dates and categories as they are. NaN is a missing cell.
        y : array-like of shape (n,) or (n, n_outputs)
            With several outputs, NaN is a missing one. Text such as "<0.5" or ">100" is a censored
            value: anything at or beyond that limit.
        sample_weight : array-like of shape (n,), optional
            A weight of k is the same as k repeated rows. For error bars, give 1/error².

        Returns
        -------
        RobustKernelRegressor
            The estimator itself.
        """
        table = containers.table_of(X, least_rows=1)
        header, blank = containers.header(table), BaseEstimator()
        options = _options.check(self.get_params(deep=False), header.shape[1])
        validate_data(blank, header, skip_check_array=True)
        names = blank.feature_names_in_.tolist() if hasattr(blank, "feature_names_in_") else None
        context = self._init_callback_context(max_subtasks=None)
        given = {"estimator": self, "X": X, "y": y}
        context.call_on_fit_task_begin(**given)
        models: list[FittedModel] = []
        previous: dict[str, FittedModel] = {}
        if self.warm_start and self.__sklearn_is_fitted__():
            previous = dict(zip(self._predictor.targets, self._predictor.models, strict=True))

        def attributes(so_far: Callable[[], FittedModel] | None) -> dict[str, Any] | None:
            if so_far is None or len(models) + 1 < len(data.outputs):
                return None
            return self._fitted_attributes(
                Predictor([*models, so_far()], data.outputs, data.flat, names)
            )

        def progress(task: str, so_far: Callable[[], FittedModel] | None) -> bool:
            step = context.subcontext(task_name=task).call_on_fit_task_begin(**given)
            lazily = partial(attributes, so_far)
            return bool(step.call_on_fit_task_end(**given, reconstruction_attributes=lazily))

        with own_threads():
            data = training(table, y, sample_weight)
            for index, name in enumerate(data.outputs):
                rows, limits = data.rows.output(index), data.limits[index]
                given_rows = rows, data.columns, options, progress, name, limits
                models.append(fit_output(*given_rows, previous.get(name)))
        for stale in ("coef_", "dual_coef_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        self.__dict__.update(
            self._fitted_attributes(Predictor(models, data.outputs, data.flat, names))
        )
        self._ordered = data.ordered
        if any(model.solution.status is Status.UNCONVERGED for model in models):
            warnings.warn(
                "The fit did not converge, so it may be inexact. Try a larger regularization or "
                'loss_scale, or leave them at "auto".',
                ConvergenceWarning,
                stacklevel=3,
            )
        context.call_on_fit_task_end(**given, reconstruction_attributes={})
        return self

    @staticmethod
    def _fitted_attributes(predictor: Predictor) -> dict[str, Any]:
        found: dict[str, Any] = {
            "_predictor": predictor,
            "columns_": predictor.columns,
            "target_names_": predictor.targets,
            "n_features_in_": len(predictor.columns),
        }
        if predictor.feature_names is not None:
            found["feature_names_in_"] = np.array(predictor.feature_names, dtype=object)
        outputs = [description.attributes(model) for model in predictor.models]
        for name, first in outputs[0].items():
            values = [output[name] for output in outputs]
            regular = first is not None and len({np.shape(value) for value in values}) == 1
            found[f"{name}_"] = first if predictor.flat else np.array(values) if regular else values
        return found

    @property
    def _models(self) -> list[FittedModel]:
        check_is_fitted(self)
        return self._predictor.models

    def _table(self, X: Any) -> Any:
        check_is_fitted(self)
        table = containers.table_of(X)
        validate_data(self, containers.header(table), reset=False, skip_check_array=True)
        return table

    def predict(self, X: Any) -> Any:
        """Return the curve.

        Parameters
        ----------
        X : table of shape (n, n_features)
            With the columns of the fit.

        Returns
        -------
        array of shape (n,) or (n, n_outputs)
            A tensor for a tensor, and a lazy array for Dask.
        """
        table = self._table(X)
        return self._predictor.predict(table)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, kind: str = "observation", sample_weight: Any = None
    ) -> Any:
        """Return a band around the curve.

        Parameters
        ----------
        X : table of shape (n, n_features)
            With the columns of the fit.
        coverage : float, default=0.9
            The share that the band should hold.
        kind : {"observation", "curve", "trend"}, default="observation"
            Whether that is of new valid observations, of the true function's values, or of those
            without the seasons and the short memory of a series.
        sample_weight : array-like of shape (n,), optional
            The weights of those observations, on the scale of the fit's: 1/error² for error bars.
            Without one, or with 0, a row has the typical weight.

        Returns
        -------
        array of shape (n, 2) or (n, n_outputs, 2)
            The lower and the upper bound.
        """
        table = self._table(X)
        return self._predictor.predict_interval(table, coverage, kind, sample_weight)

    def components(self, X: Any) -> Any:
        """Return each part of the curve.

        Parameters
        ----------
        X : table of shape (n, n_features)
            With the columns of the fit.

        Returns
        -------
        data frame
            Its columns add up to `predict(X)`: `trend`, which has the level, then each season,
            `short memory`, each other column's own effect, and `interactions` for what they do
            together. The frame is as for `diagnose`.
        """
        table = self._table(X)
        return self._predictor.components(table)

    def diagnose(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Score any rows against the curve; a training row against the fit without it.

        Parameters
        ----------
        X : table of shape (n, n_features)
            With the columns of the fit.
        y : array-like of shape (n,) or (n, n_outputs)
            The values to score. A censored one, such as "<0.5", has the residual of its limit, and
            scores 0 where the curve is beyond that too.
        sample_weight : array-like of shape (n,), optional
            As for `predict_interval`. A training row is scored with its weight in training.

        Returns
        -------
        data frame
            `prediction`, `residual`, `score` and `flag`. The score is the distance from the curve
            in deviations of the noise, and above 3.3 a row is flagged. The frame is of X's library
            and keeps its index; for arrays it is Polars. For a 2-D y the names start with those of
            the outputs, as in `price_score`. If a lazy X has an unstable order, its columns follow.
        """
        table = self._table(X)
        return self._predictor.diagnose(table, y, sample_weight)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R². One wrong target can decide it; `steadfit.metrics` has robust scores.

        Parameters
        ----------
        X : table of shape (n, n_features)
            With the columns of the fit.
        y : array-like of shape (n,) or (n, n_outputs)
            The true values. A censored one, such as "<0.5", counts as its limit, and has no error
            where the curve is beyond that too.
        sample_weight : array-like of shape (n,), optional
            As for `fit`.

        Returns
        -------
        float
            The mean over the outputs, each without its missing targets.
        """
        table, curves = self._table(X), [model.predict for model in self._models]
        return r_squared(curves, self.columns_, table, y, sample_weight)

    def held_out(self, by: str | int | None = None) -> list[HeldOutRows]:
        """Predict each training row without it.

        Parameters
        ----------
        by : str or int, optional
            The time of a series, by name or position. Its later half is then forecast in stretches
            of 3% of its span, each from the rows before it.

        Returns
        -------
        list of (y, prediction, flag)
            For each output: the training rows, or a sample of them, in random order. Equal rows
            are each listed, and are left out together unless they are replicates. Rows without
            weight, and those whose target is missing or a placeholder, are not listed. A censored
            target is given as its limit.
        """
        return [model.held_out(by) for model in self._models]

    def noise_law(self, output: int = 0) -> Any:
        """Return the distribution that the signed scores of valid rows follow.

        Parameters
        ----------
        output : int, default=0
            The position of a column of y.

        Returns
        -------
        scipy.stats.t
            Frozen, in the units of `diagnose`'s score.
        """
        from scipy import stats

        noise = self._models[output].predictive().noise
        return stats.t(noise.df, scale=noise.t_scale / noise.gaussian_scale)

    def summary(self) -> str:
        """Describe the terms, the noise and the fit.

        Returns
        -------
        str
            A page of text, with a section for each output.
        """
        return "\n\n".join(map(description.summary, self._models, self.target_names_))

    @property
    def terms_(self) -> Any:
        """The terms of the curve, in the user's units."""
        found = [description.terms(model) for model in self._models]
        return found[0] if self._predictor.flat else found

    @property
    def noise_(self) -> Any:
        """The noise around the curve, in the user's units."""
        found = [description.noise(model) for model in self._models]
        return found[0] if self._predictor.flat else found

    @property
    def periods_(self) -> Any:
        """For each column that has any, its periods."""
        found = [description.periods(model) for model in self._models]
        return found[0] if self._predictor.flat else found

    @property
    def outliers_(self) -> Any:
        """Which training targets look wrong, shaped like y."""
        if not self._ordered:
            raise AttributeError(order.UNPLACED)
        flags = [model.outliers() for model in self._models]
        return flags[0] if self._predictor.flat else namespace(flags[0]).stack(flags, axis=1)

    @property
    def feature_importances_(self) -> Any:
        """Each column's share of the curve's variation, averaged over the outputs."""
        return np.mean([model.importances() for model in self._models], axis=0)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_predictor" in state:
            state["_predictor"] = replace(
                self._predictor, models=[m.portable() for m in self._models]
            )
        return state
