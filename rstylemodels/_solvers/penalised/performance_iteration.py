"""Estimate the smoothness on each step's working model, which needs one pass over the rows.

This is the performance-oriented iteration of Wood, Goude and Shaw (2015, JRSS C 64, 139-155).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._families.extended import Parametric
from rstylemodels._families.families import Family
from rstylemodels._runtime.threads import parallel_map, row_blocks
from rstylemodels._solvers.penalised.coordinates import Coordinates
from rstylemodels._solvers.penalised.criteria import Reml
from rstylemodels._solvers.penalised.estimate import (
    Estimate,
    Task,
    search_from,
    vetted,
    working_model,
)
from rstylemodels._solvers.penalised.newton import Search
from rstylemodels._solvers.penalised.pirls import LeastSquaresEngine
from rstylemodels._solvers.penalised.reduction import Autocorrelation, Reduced, RowReducer
from rstylemodels._solvers.penalised.theta import best_theta, likelihood_parts
from rstylemodels._solvers.penalised.trial import Problem, Trial


class RowsInMemory:
    """What the iteration asks of the rows, where they are in memory. Coefficients are the model's."""

    def __init__(self, task: Task, errors: Autocorrelation | None = None) -> None:
        self.task, self.reducer = task, RowReducer(task.layout, task.rows, errors)
        self.log_jacobian = 0.0 if errors is None else errors.log_precision / 2
        self._last: tuple[FloatArray | None, Any] = None, None

    def predictor(self, coefficients: FloatArray | None) -> Any:
        if coefficients is not self._last[0] and coefficients is not None:
            eta = self.task.layout.predictor(self.task.rows, coefficients) + self.task.rows.shift
            self._last = coefficients, eta
        return None if coefficients is None else self._last[1]

    def reduce(self, family: Family, coefficients: FloatArray | None) -> Reduced:
        return self.reducer.reduce(*working_model(self.task, family, self.predictor(coefficients)))

    def deviance(self, family: Family, coefficients: FloatArray) -> float:
        eta, response = self.predictor(coefficients), self.task.response

        def visit(rows: slice) -> float:
            return family.deviance(
                response[rows], eta[rows], family.link_function.inverse(eta[rows])
            )

        return sum(parallel_map(visit, row_blocks(len(eta), 8)))

    def clipping(self, family: Family, coefficients: FloatArray) -> float:
        return family.clipping(self.task.response, self.predictor(coefficients))

    def likelihood(
        self, coefficients: FloatArray, family: Parametric, scale: float
    ) -> Sequence[Any]:
        mu = family.link_function.inverse(self.predictor(coefficients))
        return likelihood_parts(family, self.task.response, mu, scale)

    def saturated(self, family: Family, scale: float) -> float:
        return family.saturated(self.task.response, scale)[0]


class _Iterate(NamedTuple):
    working: FloatArray  # the coordinates
    coefficients: FloatArray
    deviance: float


def estimate_in_passes(task: Task, rows: RowsInMemory) -> Estimate:
    family = task.family
    reduced = rows.reduce(family, None)
    coordinates = task.coordinates(reduced)
    search = _fit_working_model(task, reduced, coordinates, None)
    current = _first_step(rows, family, search.point)
    converged, step, scale = task.is_least_squares, None, _scale(search.point)
    for _ in range(0 if converged else task.control.most_iterations):
        previous = start = current
        if isinstance(family, Parametric) and family.estimates_theta:
            family, scale = best_theta(partial(rows.likelihood, start.coefficients), family, scale)
            start = start._replace(deviance=rows.deviance(family, start.coefficients))
        reduced = rows.reduce(family, start.coefficients)
        search = _fit_working_model(task, reduced, coordinates, search.point)
        current = _step(rows, family, search.point, start)
        step = current.coefficients - start.coefficients
        yardstick = abs(current.deviance) + 0.1 * (task.scale or 0)
        converged = abs(current.deviance - previous.deviance) <= task.control.epsilon * yardstick
        if converged:
            break
    eta, point, score = rows.predictor(current.coefficients), search.point, search.point.score
    search = vetted(task, search._replace(converged=search.converged and converged), eta, step)
    if isinstance(point, Reml) and not task.is_least_squares:
        # Report the model's own criterion, not the working model's.
        saturated = rows.saturated(family, point.scale) + rows.log_jacobian
        score = point.score_with(current.deviance, saturated)
    return Estimate(
        search, family, current.coefficients, eta, _scale(point), score, is_nested=False
    )


def _fit_working_model(
    task: Task, reduced: Reduced, coordinates: Coordinates, last: Trial | None
) -> Search:
    engine, free = LeastSquaresEngine(reduced, coordinates.dense_to_model), task.penalties.free
    parameters = task.penalties.starting_parameters(reduced.diagonal(task.layout))
    position = np.log(parameters[free])
    if last is not None:
        # A parameter that ran off to infinity on an early, crude model must be able to come back.
        position = np.minimum(last.position[: len(free)], position + 15)
    # The score grows with the rows, but what a parameter can still gain does not.
    control = replace(
        task.control, tolerance=task.control.tolerance * min(0.015, 1e3 / reduced.count)
    )
    problem = Problem(engine, coordinates, parameters, free, task.scale, task.gamma, control)
    if task.method != "GCV.Cp" and task.scale is None:
        spread = (
            Trial(problem, position).fit.deviance / reduced.count if last is None else _scale(last)
        )
        position = np.append(position, math.log(spread or 1e-300))
    return search_from(task, problem, position)


def _scale(point: Trial) -> float:
    residual_df = point.engine.count - point.edf
    return point.problem.scale or float(point.fit.deviance / residual_df)


def _first_step(rows: RowsInMemory, family: Family, point: Trial) -> _Iterate:
    """Large weights start 0s and 1s so far out that zero coefficients can be the better start."""
    first = _step(rows, family, point, None)
    if not family.is_binomial or rows.task.response.weights.max() <= 1:
        return first
    zeros = 0 * first.coefficients
    zero = _Iterate(0 * first.working, zeros, rows.deviance(family, zeros))
    return zero if zero.deviance < first.deviance else first


def _step(rows: RowsInMemory, family: Family, point: Trial, start: _Iterate | None) -> _Iterate:
    """Towards the working model's fit, as far as lowers the penalised deviance from `start`."""
    working, limit = point.fit.coefficients, math.inf
    if rows.task.is_least_squares:
        return _Iterate(working, point.coordinates.coefficients(working), point.fit.deviance)
    if start is not None and not point.engine.reduced.is_correlated:
        limit = start.deviance + start.working @ point.penalty @ start.working
        limit -= rows.clipping(family, start.coefficients)
    for _ in range(30):
        deviance = rows.deviance(family, coefficients := point.coordinates.coefficients(working))
        objective = deviance - rows.clipping(family, coefficients)
        if objective + working @ point.penalty @ working < limit + 1e-9 * (abs(limit) + 1e-9):
            return _Iterate(working, coefficients, deviance)
        if start is None:
            break
        working = (working + start.working) / 2
    raise ValueError(
        f"no valid fit was found with the {family.link} link. Try another link, or gam()."
    )
