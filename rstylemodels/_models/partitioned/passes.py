"""The solvers' passes over the rows, spread over the partitions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, joint_triangle
from rstylemodels._base.errors import collecting_warnings
from rstylemodels._core.response import Response, fitting_rows
from rstylemodels._distributed.partitions import Partitions, sums
from rstylemodels._distributed.survey import Survey
from rstylemodels._families.extended import Parametric
from rstylemodels._families.families import Family
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import ColumnPlan, Design
from rstylemodels._models.regression.model import Regression
from rstylemodels._models.regression.nesting import triangle_of_both
from rstylemodels._solvers.blocks import transposed
from rstylemodels._solvers.irls import Iterate, Passes
from rstylemodels._solvers.least_squares import reduce_rows, restored
from rstylemodels._solvers.penalised.estimate import Task
from rstylemodels._solvers.penalised.performance_iteration import RowsInMemory
from rstylemodels._solvers.penalised.reduction import Reduced

R = TypeVar("R")


def over_rows(
    survey: Survey,
    family: Family,
    function: Callable[[Rows, Response], R],
    combine: Callable[[list[R]], R],
) -> R:
    """One pass over the rows that count."""
    framer = survey.framer

    def visit(data: pd.DataFrame) -> R | None:
        if not len(frame := framer(data)):
            return None
        rows, response = fitting_rows(frame, family.read_response(frame))
        return function(rows, response) if len(rows) else None

    return survey.partitions.fold(visit, combine)  # type: ignore[no-any-return]


def spread_triangle(survey: Survey, family: Family, plan: ColumnPlan) -> FloatArray:
    """For `lm`: the triangle of all the rows."""
    origin = _common_origin(survey, plan)

    def visit(rows: Rows, response: Response) -> FloatArray:
        return reduce_rows(Design(plan, rows), response.y - rows.shift, response.weights, origin)

    return restored(over_rows(survey, family, visit, joint_triangle), origin)


def spread_triangle_of_both(
    first: Regression, ours: Survey, second: Regression, theirs: Survey
) -> FloatArray | None:
    """The `triangle_of_both` of two fits, if one frame holds the columns and the rows of both."""
    names = list(dict.fromkeys([*ours.partitions.data.columns, *theirs.partitions.data.columns]))
    sources = [each.source for each in (ours, theirs) if set(names) <= set(each.source.columns)]
    framers = ours.framer, theirs.framer

    def visit(data: pd.DataFrame) -> FloatArray | None:
        own, other = (frame.take(frame.prior_weights > 0) for frame in (f(data) for f in framers))
        own, other = own.take(own.index.isin(other.index)), other.take(other.index.isin(own.index))
        return triangle_of_both(first, own, second, other) if len(own) else None

    with collecting_warnings():  # the fits have warned of these rows already
        return Partitions(sources[0][names]).fold(visit, joint_triangle) if sources else None


def _common_origin(survey: Survey, plan: ColumnPlan) -> FloatArray | None:
    """A typical row for all the partitions to measure from, so that large means cost no digits."""
    witnesses = survey.frame.take(survey.frame.prior_weights > 0)
    if not (plan.intercept and len(witnesses)):
        return None
    return np.append(0, np.median(transposed(Design(plan, witnesses))[1:], axis=1))


class SpreadPasses(Passes):
    """For `glm`. What it gives for each row is for the witnesses, which show where a fit heads."""

    def __init__(self, survey: Survey, design: Any, *others: Any) -> None:
        super().__init__(design, *others)
        self.survey, self.plan = survey, design.plan
        self.common_origin = _common_origin(survey, self.plan)
        self.accepted: list[FloatArray | None] = []

    def at(self, coefficients: FloatArray | None) -> Iterate:
        plan, family, origin = self.plan, self.family, self.common_origin

        def visit(rows: Rows, response: Response) -> tuple[float, float, FloatArray]:
            own = Passes(Design(plan, rows), family, response, rows.offset, origin).at(coefficients)
            return own.deviance, own.clipping, own.triangle

        def combine(
            parts: list[tuple[float, float, FloatArray]],
        ) -> tuple[float, float, FloatArray]:
            deviances, clippings, triangles = zip(*parts, strict=True)
            return math.fsum(deviances), math.fsum(clippings), joint_triangle(triangles)

        deviance, clipping, triangle = over_rows(self.survey, family, visit, combine)
        if math.isfinite(deviance):
            self.accepted.append(coefficients)
        witnessed, triangle = super().at(coefficients), restored(triangle, origin)
        return replace(witnessed, deviance=deviance, triangle=triangle, clipping=clipping)


class SpreadRows(RowsInMemory):
    """For `bam`. The task's own rows are the sample that the bases were learned from."""

    def __init__(self, task: Task, survey: Survey) -> None:
        super().__init__(task)
        self.survey = survey
        self._ahead: tuple[Any, Any, Reduced | None] = None, None, None

    def _each(self, function: Callable[[RowsInMemory], R], combine: Callable[[list[R]], R]) -> R:
        nothing: Any = None
        task = replace(self.task, rows=nothing, response=nothing)

        def visit(rows: Rows, response: Response) -> R:
            return function(RowsInMemory(replace(task, rows=rows, response=response)))

        return over_rows(self.survey, task.family, visit, combine)

    def reduce(self, family: Family, coefficients: FloatArray | None) -> Reduced:
        if self._ahead[0] is family and self._ahead[1] is coefficients and self._ahead[2]:
            return self._ahead[2]
        return self._each(lambda rows: rows.reduce(family, coefficients), Reduced.merged)

    def deviance(self, family: Family, coefficients: FloatArray) -> float:
        """The same pass sets up the next step, so that each iteration reads the data once."""

        def visit(rows: RowsInMemory) -> tuple[float, Any]:
            deviance = rows.deviance(family, coefficients)
            return deviance, rows.reduce(family, coefficients) if math.isfinite(deviance) else None

        def combine(parts: list[tuple[float, Any]]) -> tuple[float, Any]:
            total = math.fsum(part[0] for part in parts)
            if not math.isfinite(total):
                return total, None
            return total, Reduced.merged([part[1] for part in parts])

        deviance, reduced = self._each(visit, combine)
        self._ahead = family, coefficients, reduced
        return deviance

    def clipping(self, family: Family, coefficients: FloatArray) -> float:
        if not family.clips_zeros:  # which spares a pass
            return 0.0
        return self._each(lambda rows: rows.clipping(family, coefficients), math.fsum)

    def likelihood(
        self, coefficients: FloatArray, family: Parametric, scale: float
    ) -> Sequence[Any]:
        return self._each(lambda rows: rows.likelihood(coefficients, family, scale), sums)

    def saturated(self, family: Family, scale: float) -> float:
        return self._each(lambda rows: rows.saturated(family, scale), math.fsum)
