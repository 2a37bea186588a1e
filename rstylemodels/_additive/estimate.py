"""Estimate the smoothness and the coefficients of an additive model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rstylemodels._additive.criteria import Point, PredictionError, Problem, Reml
from rstylemodels._additive.inner import Engine, LeastSquaresEngine, LikelihoodEngine
from rstylemodels._additive.layout import Layout
from rstylemodels._additive.optimise import minimise, minimise_least_squares
from rstylemodels._additive.penalties import Coordinates, Penalty, starting_parameters
from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import counted, warn
from rstylemodels._base.threads import row_blocks
from rstylemodels._fit.blocks import Held, times, transposed
from rstylemodels._fit.families import Family
from rstylemodels._fit.irls import starting_predictor, working_values
from rstylemodels._fit.least_squares import reduce_rows
from rstylemodels._fit.response import Response
from rstylemodels._fit.separation import warn_of_separation
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import Design


@dataclass(frozen=True, eq=False)
class Estimate:
    point: Point
    coefficients: FloatArray
    eta: FloatArray
    information: FloatArray  # X'WX at the fit, in the model's own coefficients
    converged: bool


def estimate(
    layout: Layout,
    rows: Rows,
    family: Family,
    response: Response,
    penalties: Sequence[Penalty],
    method: str,
) -> Estimate:
    is_least_squares = family.family == "gaussian" and family.link == "identity"
    prepare = _least_squares if is_least_squares else _likelihood
    engine, coordinates, information = prepare(layout, rows, family, response, penalties)
    if len(response) <= coordinates.free_count:
        raise ValueError(
            f"the model has {counted(coordinates.free_count, 'unpenalised coefficient')}, so it "
            f"needs more rows than {len(response)}."
        )
    parameters = starting_parameters(penalties, information)
    free = np.flatnonzero([penalty.fixed is None for penalty in penalties])
    for k, penalty in enumerate(penalties):
        parameters[k] = parameters[k] if penalty.fixed is None else penalty.fixed
    scale = 1.0 if family.has_fixed_scale else None
    problem = Problem(engine, coordinates, family, response, parameters, free, scale)
    point, converged = _starting_point(problem, method), True
    if len(point.position):
        quick = is_least_squares and method != "REML"
        point, converged = (minimise_least_squares if quick else minimise)(point)
    coefficients = coordinates.to_model @ point.fit.coefficients
    eta = (
        times(Design(layout, rows), coefficients) + rows.shift
        if point.fit.eta is None
        else point.fit.eta
    )
    converged = converged and point.fit.converged
    if isinstance(engine, LikelihoodEngine) and _separated(layout, rows, engine, point, eta):
        converged = False
    elif not converged:
        warn(f"gam did not converge: the {point.name} score has no clear minimum.")
    information = coordinates.from_model.T @ point.expected_information @ coordinates.from_model
    return Estimate(point, coefficients, eta, information, converged)


def _least_squares(
    layout: Layout, rows: Rows, family: Family, response: Response, penalties: Sequence[Penalty]
) -> tuple[Engine, Coordinates, FloatArray]:
    target = response.y - rows.shift
    weights = None if np.all(response.weights == 1) else response.weights
    triangle = reduce_rows(Design(layout, rows), target, weights)
    matrix = triangle[:, :-1]
    coordinates = Coordinates(layout, penalties, matrix)
    engine = LeastSquaresEngine(matrix @ coordinates.to_model, triangle[:, -1])
    return engine, coordinates, np.sum(matrix**2, axis=0)


def _likelihood(
    layout: Layout, rows: Rows, family: Family, response: Response, penalties: Sequence[Penalty]
) -> tuple[Engine, Coordinates, FloatArray]:
    eta = starting_predictor(family, response)
    residuals, weights = working_values(family, response, eta, family.link_function.inverse(eta))
    matrix = transposed(Design(layout, rows))
    triangle = reduce_rows(Held(matrix), residuals, weights)[:, :-1]
    coordinates = Coordinates(layout, penalties, triangle)
    for block in row_blocks(len(response), len(matrix)):
        matrix[: coordinates.width, block] = coordinates.to_model.T @ matrix[:, block]
    engine = LikelihoodEngine(matrix[: coordinates.width], family, response, rows.offset)
    return engine, coordinates, np.sum(triangle**2, axis=0)


def _starting_point(problem: Problem, method: str) -> Point:
    position, response = np.log(problem.parameters[problem.free]), problem.response
    if problem.scale is None and np.ptp(response.y) == 0:
        raise ValueError("the response is constant, so there is no smoothness to estimate.")
    if method == "REML" and problem.scale is None:
        spread = problem.family.deviances(
            response, np.full(len(response), response.y.mean())
        ).mean()
        position = np.append(position, math.log(spread / 10))
    try:
        return (Reml if method == "REML" else PredictionError)(problem, position)
    except np.linalg.LinAlgError:
        raise ValueError(
            f"no valid fit was found with the {problem.family.link} link. Try another link, "
            "or fewer terms."
        ) from None


def _separated(
    layout: Layout, rows: Rows, engine: LikelihoodEngine, point: Point, eta: FloatArray
) -> bool:
    assert point.fit.next_step is not None
    step = point.problem.coordinates.to_model @ point.fit.next_step
    return np.max(np.abs(point.fit.next_step @ engine.matrix)) > 0.01 and warn_of_separation(
        Design(layout, rows), engine.family, engine.response, eta, step, layout.spans
    )
