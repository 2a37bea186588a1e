"""The entry point for elastic-net paths."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rstylemodels._base.errors import warn
from rstylemodels._base.tables import Data
from rstylemodels._core.recorder import model_function
from rstylemodels._core.training import Training
from rstylemodels._models.glmnet.arguments import read_task
from rstylemodels._models.glmnet.model import Glmnet
from rstylemodels._models.glmnet.problem import Path, Settings
from rstylemodels._models.glmnet.solve import solve
from rstylemodels._runtime.threads import serial_blas


@model_function
def glmnet(
    formula: Any = None,
    data: Data = None,
    family: Any = "gaussian",
    weights: Any = None,
    offset: Any = None,
    alpha: float = 1,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    lambda_: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    thresh: float | None = None,
    dfmax: int | None = None,
    *,
    x: Any = None,
    y: Any = None,
    exclude: Any = None,
    penalty_factor: Any = None,
    lower_limits: Any = None,
    upper_limits: Any = None,
    maxit: int | None = None,
    type_gaussian: str | None = None,
    type_logistic: str = "Newton",
    trace_it: int = 0,
    control: Mapping[str, Any] | None = None,
    subset: Any = None,
    na_action: Any = "na.fail",
    env: Mapping[str, Any] | None = None,
) -> Glmnet:
    """Fit the lasso, ridge regression or a mixture along a path of penalties, as R's ``glmnet`` does.

    Give `x` (dense or sparse) and `y`, or a formula and data. `alpha` is 1 for the lasso and 0 for
    ridge. `family` is "gaussian", "binomial", "poisson" or "multinomial".

    >>> path = glmnet("mpg ~ wt + cyl + drat + gear", data("mtcars"))
    >>> coef(path, s=2).round(1).to_dict()
    {'(Intercept)': 32.0, 'wt': -2.0, 'cyl': -0.9, 'drat': 0.0, 'gear': 0.0}
    """
    task = read_task(locals())
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        path = solve(task.problem.with_positive_weight(), task.settings)
    report_faults(path, task.settings)
    return Glmnet(training=Training(task.frame), **task.model_fields(path))


def report_faults(path: Path, settings: Settings) -> None:
    report_stall(path)
    # A penalty keeps estimates finite, so only a fit without one can be separated.
    unpenalised = (
        path.explained[:1] if settings.lambdas is None else path.explained[path.lambdas == 0]
    )
    if settings.family in ("binomial", "multinomial") and np.any(unpenalised > 0.999):
        warn(
            "perfect separation by predictors that have no penalty, so their estimates are infinite "
            "and the values shown mean nothing. Give lambda_ and penalty_factor values above 0."
        )


def report_stall(path: Path, where: str = "") -> None:
    if not path.converged:
        warn(
            f"the fit{where} did not converge at lambda number {len(path.lambdas) + 1}, so the path "
            "ends before it. Raise maxit, or use larger lambdas."
        )
