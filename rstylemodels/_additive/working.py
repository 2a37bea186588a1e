"""Estimate the smoothness on each step's working model, which needs one pass over the rows.

This is the performance-oriented iteration of Wood, Goude and Shaw (2015, JRSS C 64, 139-155).
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rstylemodels._additive.coordinates import Coordinates
from rstylemodels._additive.criteria import Reml
from rstylemodels._additive.estimate import Estimate, Task, search_from, vetted, working_model
from rstylemodels._additive.inner import LeastSquaresEngine
from rstylemodels._additive.optimise import Search
from rstylemodels._additive.point import Point, Problem
from rstylemodels._additive.reduction import Autocorrelation, Passes, Reduced
from rstylemodels._additive.theta import best_theta
from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.threads import parallel_map, row_blocks
from rstylemodels._fit.extended import Parametric
from rstylemodels._fit.families import Family


def estimate_in_passes(task: Task, errors: Autocorrelation | None) -> Estimate:
    passes, family = Passes(task.layout, task.rows, errors), task.family
    reduced = passes.reduce(*working_model(task, family, None))
    coordinates = task.coordinates(reduced)
    search = _fit_working_model(task, reduced, coordinates, None)
    beta, eta, deviance = _step(task, family, search.point, None)
    converged, step, scale = task.is_least_squares, None, _scale(search.point)
    for _ in range(0 if converged else task.control.most_iterations):
        if isinstance(family, Parametric) and family.estimates_theta:
            family, scale = best_theta(
                family, task.response, family.link_function.inverse(eta), scale
            )
        reduced = passes.reduce(*working_model(task, family, eta))
        search = _fit_working_model(task, reduced, coordinates, search.point)
        before = deviance if family is task.family else _deviance(task, family, eta)
        previous, last_deviance = beta, deviance
        beta, eta, deviance = _step(task, family, search.point, (previous, before))
        step = coordinates.coefficients(beta - previous)
        yardstick = abs(deviance) + 0.1 * (task.scale or 0)
        if converged := abs(deviance - last_deviance) <= task.control.epsilon * yardstick:
            break
    search = vetted(task, search._replace(converged=search.converged and converged), eta, step)
    point, score = search.point, search.point.score
    if isinstance(point, Reml) and not task.is_least_squares:  # report the model's own criterion
        saturated = family.saturated(task.response, point.scale)[0]
        score = point.score_with(deviance, saturated) if errors is None else score
    return Estimate(
        search, family, coordinates.coefficients(beta), eta, _scale(point), score, is_nested=False
    )


def _fit_working_model(
    task: Task, reduced: Reduced, coordinates: Coordinates, last: Point | None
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
            Point(problem, position).fit.deviance / reduced.count if last is None else _scale(last)
        )
        position = np.append(position, math.log(spread or 1e-300))
    return search_from(task, problem, position)


def _scale(point: Point) -> float:
    residual_df = point.engine.count - point.edf
    return point.problem.scale or float(point.fit.deviance / residual_df)


def _step(
    task: Task, family: Family, point: Point, start: tuple[FloatArray, float] | None
) -> tuple[FloatArray, FloatArray, float]:
    """Towards the working model's fit, as far as lowers the penalised deviance from `start`."""
    beta, (origin, deviance) = point.fit.coefficients, start or (None, math.inf)
    limit = math.inf if origin is None else deviance + origin @ point.penalty @ origin
    for _ in range(30):
        eta = (
            task.layout.predictor(task.rows, point.coordinates.coefficients(beta)) + task.rows.shift
        )
        if task.is_least_squares:
            return beta, eta, point.fit.deviance
        deviance = _deviance(task, family, eta)
        is_better = deviance + beta @ point.penalty @ beta <= limit + 1e-9 * abs(limit)
        if math.isfinite(deviance) and (
            is_better or origin is None or point.engine.reduced.is_correlated
        ):
            return beta, eta, deviance
        if origin is None:
            break
        beta = (beta + origin) / 2
    raise ValueError(
        f"no valid fit was found with the {family.link} link. Try another link, or gam()."
    )


def _deviance(task: Task, family: Family, eta: FloatArray) -> float:
    def visit(rows: slice) -> float:
        mu = family.link_function.inverse(eta[rows])
        return family.deviance(task.response[rows], eta[rows], mu)

    return sum(parallel_map(visit, row_blocks(len(eta), 8)))
