"""The figures of a summary that depend on every row, in two last passes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._core.response import Response, fitting_rows
from rstylemodels._distributed.partitions import sums
from rstylemodels._distributed.survey import Survey
from rstylemodels._formula.design import Design
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._models.partitioned.passes import SpreadPasses
from rstylemodels._models.regression.model import Regression
from rstylemodels._solvers.blocks import times
from rstylemodels._solvers.irls import best_constant_deviance, starting_predictor, working_values

_SHARES = np.linspace(0, 1, 1001)  # the quantiles that stand for a partition's residuals


@dataclass(frozen=True, eq=False)
class Totals:
    count: int
    weight: float
    deviance: float
    null_deviance: float
    log_likelihood: float
    pearson: float
    column_means: FloatArray
    quartiles: FloatArray  # of the weighted residuals; the middle three are approximate
    unexplained: float  # the variance of the weighted residuals over that of the response
    response_moments: FloatArray  # to tell whether two models have one response


def with_frame(model: Any, frame: ModelFrame) -> Any:
    """The model as if `frame` held all its rows."""
    if hasattr(model, "layout"):
        eta = model.layout.predictor(frame, model.estimates)
    else:
        eta = times(model.design(frame), model.estimates)
    return replace(
        model, model_frame=frame, response=model.family.read_response(frame), eta=eta + frame.shift
    )


def totals_of(model: Regression, survey: Survey, weighted_at: Any = ()) -> Totals:
    """For `glm`, `weighted_at` holds the coefficients that gave its last weights."""
    first, sketch = _each(model, survey, partial(_first_sums, weighted_at), _combine_first)
    count, weight, deviance, pearson, columns, moments = first
    one_row = Response(np.zeros(1), np.array([weight / count]))
    scale = model.fitted_scale or model.family.likelihood_scale(one_row, deviance / count)
    visit = partial(_second_sums, moments[0] / weight, scale)
    null_deviance, likelihood, left, whole = _each(model, survey, visit, sums)
    if model.plan.intercept and (
        model.model_frame.offset is not None or not model.family.fits_the_mean
    ):
        null_deviance = _best_constant_deviance(model, survey)
    left, whole = (squares - total**2 / count for total, squares in (left, whole))
    return Totals(
        count, weight, deviance, null_deviance, likelihood,
        pearson, columns / count, sketch[::250], left / whole, moments,
    )  # fmt: skip


def _each(model: Regression, survey: Survey, function: Callable[[Any], Any], combine: Any) -> Any:
    framer = survey.framer

    def visit(data: pd.DataFrame) -> Any:
        return function(with_frame(model, frame)) if len(frame := framer(data)) else None

    return survey.partitions.fold(visit, combine)


def _first_sums(weighted_at: Any, part: Regression) -> tuple[list[Any], FloatArray]:
    (rows, response), family = fitting_rows(part.model_frame, part.response), part.family
    y, weights, pearson = response.y, response.weights, 0.0
    for coefficients in weighted_at if len(rows) else ():
        if coefficients is None:
            eta = starting_predictor(family, response)
        else:
            eta = times(part.design(rows), coefficients) + rows.shift
        mu = family.link_function.inverse(eta)
        _, working_weights = working_values(family, response, eta, mu)
        pearson = working_weights @ part.residual_values("working")[part.positive_weight] ** 2
    residuals = (y - part.mu[part.positive_weight]) * np.sqrt(weights)
    moments = np.array([weights @ y, weights @ y**2])
    figures = [
        len(y),
        weights.sum(),
        part.deviance,
        pearson,
        part.column_means * len(y) if len(y) else np.zeros(len(part.estimates)),
        moments,
    ]
    return figures, np.quantile(residuals, _SHARES) if len(y) else _SHARES


def _combine_first(parts: list[tuple[list[Any], FloatArray]]) -> tuple[list[Any], FloatArray]:
    sketches = [(figures[0], sketch) for figures, sketch in parts if figures[0]] or [(1, _SHARES)]
    values = np.sort(np.concatenate([sketch for _, sketch in sketches]))
    below = np.asarray(
        sum(count * np.interp(values, sketch, _SHARES) for count, sketch in sketches)
    )
    merged = np.interp(_SHARES, below / below[-1], values)
    merged[[0, -1]] = values[[0, -1]]
    return sums([figures for figures, _ in parts]), merged


def _second_sums(mean: float, scale: float, part: Regression) -> list[Any] | None:
    (rows, response), family = fitting_rows(part.model_frame, part.response), part.family
    if not len(rows):
        return None
    mu, null = part.mu[part.positive_weight], np.full(len(rows), mean)
    if not part.plan.intercept:
        null = family.link_function.inverse(np.zeros(len(rows)) + rows.shift)
    residuals = (np.sqrt(response.weights) * (response.y - centre) for centre in (mu, mean))
    return [
        float(family.deviances(response, null).sum()),
        family.log_likelihood(response, mu, scale) if math.isfinite(scale) else math.nan,
        *(np.array([values.sum(), values @ values]) for values in residuals),
    ]


def _best_constant_deviance(model: Regression, survey: Survey) -> float:
    rows, response = fitting_rows(model.model_frame, model.response)
    passes = SpreadPasses(
        survey, Design(model.plan.leading(0), rows), model.family, response, rows.offset
    )
    return best_constant_deviance(passes)
