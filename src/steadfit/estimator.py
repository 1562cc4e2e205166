"""The scikit-learn face: it validates, delegates and holds the fitted state."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from steadfit import fitting, options
from steadfit.features.columns import Column
from steadfit.inputs import containers, order
from steadfit.inputs.diagnosis import diagnose
from steadfit.inputs.mapping import map_rows
from steadfit.inputs.scoring import r_squared
from steadfit.inputs.training import training
from steadfit.linalg.backend import Array, is_tensor, like, namespace
from steadfit.linalg.threads import own_threads
from steadfit.losses import Loss
from steadfit.model import Judge, Model
from steadfit.output import HeldOutRows, Output, finish
from steadfit.solvers.lbfgs import Status


class RobustKernelRegressor(CallbackSupportMixin, MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Kernel ridge regression under a robust loss, which tunes itself.

    It predicts clip(f), where f minimises λ‖f‖² + mean L(y − clip(f(x))). A number that you give
    is in the data's own units and is used as it is; whatever is "auto" is learned.

    Parameters
    ----------
    loss : "cauchy", "huber", "squared", "absolute", "welsch", "tukey" or a `steadfit.losses` object
    loss_scale : number, "auto", "theory" or a percentile such as "p90"
        σ, δ or c. A percentile is of the default fit's absolute residuals; "theory" is 4M.
    kernel : "auto", "gaussian", "laplace", "matern32", "matern52" or "linear"
        "auto" learns a sum of kernels, but is "gaussian" if a bandwidth or λ is given.
    bandwidth : "auto", a number, or one number for each feature
        γ, in exp(−‖x − x′‖²/γ²).
    regularization : "auto" or a number
        λ. Only the linear kernel accepts 0.
    clip : "auto", a number M for (−M, M), a (low, high) pair, or None
    fit_intercept : bool
    solver : "auto", "exact" or "nystrom"
    n_centers : "auto" or a whole number
        The most centres for the Nyström solver, which a number selects under solver="auto".
    random_state : int, RandomState or None

    Attributes
    ----------
    loss_scale_, bandwidth_, regularization_, clip_
        What was used. These and the next have one entry for each output of a 2-D y.
    dual_coef_, coef_, intercept_, objective_, solver_, n_centers_, n_iter_, converged_
        The solution. The linear kernel has `coef_` and the others `dual_coef_`.
    """

    _outputs: list[Output]
    columns_: tuple[Column, ...]
    _flat: bool
    _ordered = True
    target_names_: tuple[str, ...]
    converged_: Any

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
        random_state: int | np.random.RandomState | None = 0,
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
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_outputs")

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, a data frame, a tensor or a Dask collection.

        NaN in X is a missing cell. In a y with several columns it is a missing output.
        """
        table = containers.table_of(X, least_rows=1)
        header = containers.header(table)
        checked = options.check(self.get_params(deep=False), header.shape[1])
        context = self._init_callback_context(max_subtasks=None)
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)

        outputs: list[Output] = []

        def attributes(so_far: fitting.SoFar | None) -> dict[str, Any] | None:
            if so_far is None or len(outputs) + 1 < len(data.outputs):
                return None
            interim = RobustKernelRegressor(**self.get_params(deep=False))
            validate_data(interim, header, skip_check_array=True)
            last = Output(Model(*so_far()), {})
            interim._adopt([*outputs, last], data.columns, data.outputs, data.flat)
            return dict(vars(interim))

        def progress(task: str, so_far: fitting.SoFar | None) -> bool:
            step = context.subcontext(task_name=task).call_on_fit_task_begin(
                estimator=self, X=X, y=y
            )
            lazily = partial(attributes, so_far)
            return bool(
                step.call_on_fit_task_end(
                    estimator=self, X=X, y=y, reconstruction_attributes=lazily
                )
            )

        with own_threads():
            data = training(table, y, sample_weight)
            for index, name in enumerate(data.outputs):
                rows = data.rows.output(index)
                fit = fitting.fit(rows, data.columns, checked, progress, name)
                outputs.append(finish(fit, rows, data.columns, checked))
        validate_data(self, header, skip_check_array=True)
        self._adopt(outputs, data.columns, data.outputs, data.flat)
        self._ordered = data.ordered
        if any(
            output.fit and output.fit.solution.status is Status.UNCONVERGED for output in outputs
        ):
            warnings.warn(
                "The fit did not converge, so it may be inexact. Try a larger regularization or "
                'loss_scale, or leave them at "auto".',
                ConvergenceWarning,
                stacklevel=3,
            )
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})
        return self

    def _adopt(
        self, outputs: list[Output], columns: tuple[Column, ...], names: tuple[str, ...], flat: bool
    ) -> None:
        self._outputs, self.columns_, self.target_names_, self._flat = outputs, columns, names, flat
        for stale in ("coef_", "dual_coef_"):
            self.__dict__.pop(stale, None)
        for name, first in outputs[-1].learned.items():
            values = [output.learned[name] for output in outputs]
            regular = first is not None and len({np.shape(value) for value in values}) == 1
            setattr(self, f"{name}_", first if flat else np.array(values) if regular else values)

    def _table(self, X: Any) -> Any:
        check_is_fitted(self)
        table = containers.table_of(X)
        validate_data(self, containers.header(table), reset=False, skip_check_array=True)
        return table

    def _each_output(
        self, X: Any, functions: list[Callable[[Array], Array]], tail: tuple[int, ...] = ()
    ) -> Any:
        function = functions[0] if self._flat else partial(_side_by_side, functions)
        shape = tail if self._flat else (len(functions), *tail)
        result = map_rows(function, self.columns_, X, shape)
        return like(result, X) if is_tensor(X) and X.is_floating_point() else result

    def _judges(self) -> list[Judge]:
        return [output.judge(self.columns_) for output in self._outputs]

    def predict(self, X: Any) -> Any:
        """Return the curve: an array, a tensor for a tensor, or a lazy array for Dask."""
        return self._each_output(self._table(X), [output.model.predict for output in self._outputs])

    def predict_interval(self, X: Any, coverage: float = 0.9, kind: str = "observation") -> Any:
        """Return lower and upper bounds, of shape (n, 2), or (n, outputs, 2) for a 2-D y.

        They hold the share `coverage` of new valid observations or, with kind="curve", of the
        true function's values.
        """
        table = self._table(X)
        if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
            raise ValueError(f"coverage must lie between 0 and 1, such as 0.9, not {coverage!r}.")
        if kind not in ("observation", "curve"):
            raise ValueError(f"kind must be 'observation' or 'curve', not {kind!r}.")
        bands = [partial(judge.band, coverage=coverage, kind=kind) for judge in self._judges()]
        with own_threads():
            return self._each_output(table, [*bands], (2,))

    def diagnose(self, X: Any, y: Any) -> Any:
        """Return a frame of `prediction`, `residual`, `score` and `flag` for any rows.

        The score is the distance from the curve in deviations of the noise, and above 3.3 a row
        is flagged. A training row is scored against the fit without it. The frame is of X's
        library and keeps its index; for arrays it is Polars. For a 2-D y the column names start
        with those of the outputs, as in `price_score`. If a lazy X has an unstable order, its
        own columns follow.
        """
        table = self._table(X)
        prefixes = [""] if self._flat else [f"{name}_" for name in self.target_names_]
        judges = dict(zip(prefixes, self._judges(), strict=True))
        with own_threads():
            return diagnose(judges, self.columns_, table, y)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the outputs, each without its missing targets."""
        table = self._table(X)
        curves = [output.model.predict for output in self._outputs]
        return r_squared(curves, self.columns_, table, y, sample_weight)

    def held_out(self) -> list[HeldOutRows]:
        """Return for each output (y, prediction, flag), each prediction made without its row.

        The rows are the distinct training rows, or a sample of them, in random order.
        """
        check_is_fitted(self)
        return [output.held_out(self.columns_) for output in self._outputs]

    def noise_law(self, output: int = 0) -> Any:
        """Return the SciPy distribution that the signed scores of valid rows follow."""
        from scipy import stats

        check_is_fitted(self)
        scatter = self._outputs[output].judge(self.columns_).uncertainty.scatter
        return stats.t(scatter.law.freedom, scale=scatter.scale / scatter.score_unit)

    @property
    def outliers_(self) -> Any:
        """Which training targets look wrong, shaped like y."""
        check_is_fitted(self)
        if not self._ordered:
            raise AttributeError(order.UNPLACED)
        flags = [output.outliers(self.columns_) for output in self._outputs]
        return flags[0] if self._flat else namespace(flags[0]).stack(flags, axis=1)

    @property
    def feature_importances_(self) -> Any:
        """Each column's share of the curve's variation, averaged over the outputs."""
        check_is_fitted(self)
        return np.mean([output.importance() for output in self._outputs], axis=0)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_outputs" in state:
            state["_outputs"] = [output.portable() for output in self._outputs]
        return state


def _side_by_side(functions: list[Callable[[Array], Array]], codes: Array) -> Array:
    return namespace(codes).stack([function(codes) for function in functions], axis=1)
