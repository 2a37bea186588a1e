"""A regression's `Totals` over the partitions of a Dask frame, in two passes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.schema import Schema
from rstylemodels._core.response import Response, fitting_rows
from rstylemodels._distributed.survey import Survey
from rstylemodels._models.regression.model import Regression
from rstylemodels._solvers.irls import IrlsFit, starting_predictor, working_values

_PROBABILITIES = np.linspace(0, 1, 1001)  # of the quantiles that stand for a partition's residuals
_ADDITIVE = ("count", "weight", "response_sums", "deviance", "log_jacobian")


def partition_totals(model: Regression, survey: Survey, irls: IrlsFit | None) -> Schema:
    """The null deviance is that of the mean response, or without an intercept of the offset."""
    totals = _fold(model, survey, partial(_first_pass, irls), _merge_first_pass)
    count = totals["count"]
    mean = totals["response_sums"][1] / totals["weight"]
    mean_row = Response(np.zeros(1), np.array([totals["weight"] / count]))
    scale = model.fitted_scale or model.family.likelihood_scale(
        mean_row, totals["deviance"] / count
    )
    totals |= _fold(model, survey, partial(_second_pass, mean, scale), _added)
    sums, squares = totals.pop("residual_moments")
    with np.errstate(all="ignore"):  # the response may be constant
        totals["unexplained"] = np.divide(*(squares - sums**2 / count))
    weights = survey.frame.weights  # the sample has the least and the greatest
    return totals | {
        "is_from_dask": True,
        "dropped_count": survey.dropped_count,
        "is_weighted": weights is not None,
        "has_unequal_weights": weights is not None and bool(np.ptp(weights)),
        "column_means": totals.pop("column_sums") / count,
        "residual_quartiles": totals.pop("quantiles")[::250],
    }


def _fold(
    model: Regression,
    survey: Survey,
    function: Callable[[Regression], Schema],
    combine: Callable[[list[Schema]], Schema],
) -> Schema:
    """`function` gets the model with one partition as its training rows."""
    framer = survey.framer

    def visit(data: pd.DataFrame) -> Schema | None:
        if not len(frame := framer(data)):
            return None
        part = model.on_frame(frame)
        return function(part) if part.nobs() else None

    return survey.partitions.fold(visit, combine)


def _added(parts: list[Schema]) -> Schema:
    return {name: sum(part[name] for part in parts) for name in parts[0]}


def _first_pass(irls: IrlsFit | None, part: Regression) -> Schema:
    totals = part.totals
    return totals.to_schema(_ADDITIVE) | {
        "pearson": totals.pearson if irls is None else _pearson(part, irls.weighted_at),
        "column_sums": totals.column_means * totals.count,
        "quantiles": np.quantile(totals.weighted_residuals, _PROBABILITIES),
    }


def _pearson(part: Regression, weighted_at: FloatArray | None) -> float:
    """Under the working weights of these coefficients, or else of the starting values."""
    rows, response = fitting_rows(part.model_frame, part.response)
    if weighted_at is None:
        eta = starting_predictor(part.family, response)
    else:
        eta = part.link_predictions(rows, None, weighted_at)[0]
    weights = working_values(part.family, response, eta, part.family.linkinv(eta))[1]
    return float(weights @ part.residual_values("working")[part.positive_weight] ** 2)


def _merge_first_pass(parts: list[Schema]) -> Schema:
    """The quantiles are those of the mixture of the parts' interpolated distributions."""
    values = np.sort(np.concatenate([part["quantiles"] for part in parts]))
    below = np.sum(
        [part["count"] * np.interp(values, part["quantiles"], _PROBABILITIES) for part in parts],
        axis=0,
    )
    merged = np.interp(_PROBABILITIES, below / below[-1], values)
    merged[[0, -1]] = values[[0, -1]]
    return _added(parts) | {"quantiles": merged}


def _second_pass(mean: float, scale: float, part: Regression) -> Schema:
    """What needs the mean response or the scale of all the rows."""
    family = part.family
    response = part.response[part.positive_weight]
    mu = part.mu[part.positive_weight]
    if part.plan.intercept:
        null_deviance = float(family.deviances(response, np.full(len(mu), mean)).sum())
    else:
        null_deviance = part.null_deviance
    likelihood = family.log_likelihood(response, mu, scale) if math.isfinite(scale) else math.nan
    residuals = np.sqrt(response.weights) * np.array([response.y - mu, response.y - mean])
    return {
        "null_deviance": null_deviance,
        "log_likelihood": likelihood,
        "residual_moments": np.array([residuals.sum(axis=1), (residuals**2).sum(axis=1)]),
    }
