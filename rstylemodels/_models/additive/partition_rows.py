"""The rows of a Dask frame, as `bam` reads them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.schema import fields_of
from rstylemodels._core.response import Response
from rstylemodels._distributed.partitions import sums
from rstylemodels._families.extended import ThetaFamily
from rstylemodels._families.families import Family
from rstylemodels._formula.blueprint import Rows
from rstylemodels._models.regression.source import Source
from rstylemodels._solvers.penalised.estimate import Task
from rstylemodels._solvers.penalised.performance_iteration import RowsInMemory
from rstylemodels._solvers.penalised.reduction import Reduced

R = TypeVar("R")


class RowsInPartitions(RowsInMemory):
    """The task's own rows are the sample that the bases were learned from."""

    def __init__(self, task: Task[Family], source: Source) -> None:
        super().__init__(task)
        self.source = source
        self._next_step: tuple[Family, FloatArray, Reduced] | None = None

    def _fold(self, function: Callable[[RowsInMemory], R], combine: Callable[[list[R]], R]) -> R:
        shared = fields_of(self.task)
        del shared["rows"], shared["response"]  # so that the workers aren't sent the sample

        def visit(rows: Rows, response: Response) -> R:
            return function(RowsInMemory(Task(**shared, rows=rows, response=response)))

        return self.source.fold(visit, combine)

    def reduce(self, family: Family, coefficients: FloatArray | None) -> Reduced:
        if (known := self._next_step) and known[0] is family and known[1] is coefficients:
            return known[2]
        return self._fold(lambda rows: rows.reduce(family, coefficients), Reduced.merged)

    def deviance(self, family: Family, coefficients: FloatArray) -> float:
        """The same pass sets up the next step, so that each iteration reads the data once."""

        def visit(rows: RowsInMemory) -> tuple[float, Reduced | None]:
            deviance = rows.deviance(family, coefficients)
            return deviance, rows.reduce(family, coefficients) if math.isfinite(deviance) else None

        deviance, reduced = self._fold(visit, _merged)
        self._next_step = None if reduced is None else (family, coefficients, reduced)
        return deviance

    def clipping(self, family: Family, coefficients: FloatArray) -> float:
        if not family.clips_zeros:  # which spares a pass
            return 0.0
        return self._fold(lambda rows: rows.clipping(family, coefficients), math.fsum)

    def likelihood(
        self, coefficients: FloatArray, family: ThetaFamily, scale: float
    ) -> Sequence[Any]:
        return self._fold(lambda rows: rows.likelihood(coefficients, family, scale), sums)

    def saturated(self, family: Family, scale: float) -> float:
        return self._fold(lambda rows: rows.saturated(family, scale), math.fsum)


def _merged(parts: list[tuple[float, Any]]) -> tuple[float, Reduced | None]:
    total = math.fsum(deviance for deviance, _ in parts)
    return total, Reduced.merged([part for _, part in parts]) if math.isfinite(total) else None
