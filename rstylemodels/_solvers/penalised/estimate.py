"""Estimate the smoothness by nested iteration: each trial fits the coefficients in full."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import counted, warn
from rstylemodels._core.response import Response
from rstylemodels._families.extended import Parametric
from rstylemodels._families.families import Family
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import Design
from rstylemodels._runtime.threads import parallel_map, row_blocks
from rstylemodels._solvers.irls import starting_predictor, working_values
from rstylemodels._solvers.penalised.columns import Columns
from rstylemodels._solvers.penalised.control import Control
from rstylemodels._solvers.penalised.coordinates import Coordinates
from rstylemodels._solvers.penalised.criteria import MaximumLikelihood, PredictionError, Reml
from rstylemodels._solvers.penalised.model_matrix import ModelMatrix
from rstylemodels._solvers.penalised.newton import Search, minimise, minimise_least_squares
from rstylemodels._solvers.penalised.penalties import Penalties
from rstylemodels._solvers.penalised.pirls import LeastSquaresEngine, LikelihoodEngine
from rstylemodels._solvers.penalised.reduction import Reduced, RowReducer
from rstylemodels._solvers.penalised.trial import Problem, Trial
from rstylemodels._solvers.separation import warn_of_separation

CRITERIA: dict[str, type[Trial]] = {
    "GCV.Cp": PredictionError,
    "REML": Reml,
    "ML": MaximumLikelihood,
    "fREML": Reml,
}


@dataclass(frozen=True, eq=False)
class Task:
    """Everything that an estimate depends on."""

    layout: Columns
    rows: Rows
    family: Family
    response: Response
    penalties: Penalties
    method: str
    scale: float | None  # None if it is to be estimated
    gamma: float
    control: Control

    @property
    def is_least_squares(self) -> bool:
        return self.family.is_least_squares

    def coordinates(self, reduced: Reduced) -> Coordinates:
        coordinates = Coordinates(self.layout, self.penalties, reduced.triangle[:, :-1])
        if reduced.count <= coordinates.free_count * self.gamma:
            raise ValueError(
                f"the model has {counted(coordinates.free_count, 'unpenalised coefficient')}, so "
                f"it needs more rows than {reduced.count}{', or less gamma' * (self.gamma > 1)}."
            )
        return coordinates


@dataclass(frozen=True, eq=False)
class Estimate:
    search: Search
    family: Family
    coefficients: FloatArray
    eta: FloatArray
    scale: float
    score: float
    is_nested: bool = True


def estimate(task: Task) -> Estimate:
    layout, family, free = task.layout, task.family, task.penalties.free
    reduced = RowReducer(layout, task.rows).reduce(*working_model(task, family, None))
    coordinates = task.coordinates(reduced)
    starts = [task.penalties.starting_parameters(d) for d in _starting_diagonals(task, reduced)]
    others: Any = (
        family.position if isinstance(family, Parametric) and family.estimates_theta else []
    )
    if len(others) and task.method == "REML":
        _require_enough_weight(task, coordinates.free_count)
    engine = _engine(task, reduced, coordinates.dense_to_model)
    problem = Problem(
        engine, coordinates, starts[0], free, task.scale, task.gamma, task.control, len(others)
    )
    if task.method != "GCV.Cp" and task.scale is None:
        constant = np.full(len(task.response), task.response.y.mean())
        others = np.append(others, math.log(family.deviances(task.response, constant).mean() / 10))
    search, *rivals = (
        search_from(task, problem, np.append(np.log(s[free]), others)) for s in starts
    )
    for rival in rivals:
        if rival.point.score < search.point.score - 1e-5 * search.point.magnitude:
            search = rival
    point = search.point
    coefficients = coordinates.coefficients(point.fit.coefficients)
    if (eta := point.fit.eta) is None:
        eta = layout.predictor(task.rows, coefficients) + task.rows.shift
    else:
        family = point.engine.family
    step = None if point.fit.next_step is None else coordinates.coefficients(point.fit.next_step)
    search = vetted(
        task, search._replace(converged=search.converged and point.fit.converged), eta, step
    )
    if step is not None and search.converged:  # the last step is known, and doubles the digits
        moved = eta + layout.predictor(task.rows, step)
        if math.isfinite(
            family.deviance(task.response, moved, family.link_function.inverse(moved))
        ):
            coefficients, eta = coefficients + step, moved
    scale = task.scale or _estimated_scale(task, family, point, eta)
    return Estimate(search, family, coefficients, eta, scale, point.score)


def _require_enough_weight(task: Task, count: int) -> None:
    """With less, the restricted likelihood has no maximum in the family's parameters."""
    if (total := task.response.weights.sum()) <= count:
        raise ValueError(
            f"this family takes weights as numbers of observations. They add up to {total:.3g}, "
            f"too few for {counted(count, 'unpenalised coefficient')}. Scale them to average 1."
        )


def _starting_diagonals(task: Task, reduced: Reduced) -> list[FloatArray]:
    """For GCV with normal errors, mgcv picks its start as if there were no weights. Where they are
    far from 1, that can lie on a flat part of the score, so the weighted start is tried too."""
    weighted, weights = reduced.diagonal(task.layout), task.response.weights
    if not (task.is_least_squares and task.method == "GCV.Cp") or np.all(weights == 1):
        return [weighted]
    plain = RowReducer(task.layout, task.rows).reduce(task.response.y, np.ones(len(weights)))
    return [plain.diagonal(task.layout)] + [weighted] * (not 0.01 < weights.mean() < 100)


def working_model(
    task: Task, family: Family, eta: FloatArray | None
) -> tuple[FloatArray, FloatArray]:
    """The response and weights of a least-squares step from `eta`, or from R's starting means."""
    if task.is_least_squares:
        return task.response.y - task.rows.shift, task.response.weights
    eta = starting_predictor(family, task.response) if eta is None else eta
    target, weights = np.empty(len(eta)), np.empty(len(eta))

    def visit(rows: slice) -> None:
        mu = family.link_function.inverse(eta[rows])
        residuals, weights[rows] = working_values(family, task.response[rows], eta[rows], mu)
        target[rows] = eta[rows] + residuals

    list(parallel_map(visit, row_blocks(len(eta), 8)))
    if task.rows.offset is not None:
        target -= task.rows.offset
    return target, weights


def _engine(task: Task, reduced: Reduced, to_model: FloatArray) -> Any:
    if task.is_least_squares:
        return LeastSquaresEngine(reduced, to_model)
    matrix = ModelMatrix(task.layout, task.rows, to_model)
    offset = np.broadcast_to(task.rows.shift, len(task.rows))
    return LikelihoodEngine(matrix, task.family, task.response, offset, task.control)


def search_from(task: Task, problem: Problem, position: FloatArray) -> Search:
    try:
        point = CRITERIA[task.method](problem, position)
        for _ in range(20):  # GCV is undefined until the fit leaves some residual freedom
            if math.isfinite(point.score):
                break
            point = type(point)(problem, point.position + 1)
    except np.linalg.LinAlgError:
        raise ValueError(
            f"no valid fit was found with the {task.family.link} link. Try another link, "
            "or fewer terms."
        ) from None
    if not len(position):
        return Search(point, 0, True)
    is_quick = isinstance(point, PredictionError) and isinstance(point.engine, LeastSquaresEngine)
    return (minimise_least_squares if is_quick else minimise)(point)


def vetted(task: Task, search: Search, eta: FloatArray, step: FloatArray | None) -> Search:
    """Warn if there is no finite estimate, or none was reached. `step` is where the fit heads."""
    layout = task.layout
    if (
        step is not None
        and np.max(np.abs(layout.predictor(task.rows, step))) > 0.01
        and warn_of_separation(
            Design(layout, task.rows), task.family, task.response, eta, step, layout.spans
        )
    ):
        return search._replace(converged=False)
    if not search.converged:
        warn(f"the fit did not converge: the {search.point.name} score has no clear minimum.")
    return search


def _estimated_scale(task: Task, family: Family, point: Trial, eta: FloatArray) -> float:
    """By default Pearson's, with the correction of Fletcher (2012, Biometrika 99, 230-237)."""
    if isinstance(family, Parametric) and family.is_extended and isinstance(point, Reml):
        return point.scale
    response, residual_df = task.response, len(task.response) - point.edf
    if task.control.scale_estimate == "deviance":
        return float(point.fit.deviance / residual_df)
    mu = family.link_function.inverse(eta)
    residuals, variance = response.y - mu, family.variance_function
    pearson = float(response.weights @ (residuals**2 / variance.of(mu)) / residual_df)
    if task.control.scale_estimate == "pearson":
        return pearson
    return pearson / (1 + max(-0.9, float(np.mean(variance.derivatives(mu)[0] * residuals))))
