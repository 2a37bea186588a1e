"""The small steps in a predictor by which the rows of a model matrix are differentiated."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, FloatArray
from rstylemodels._base.errors import collecting_warnings
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.syntax import Name
from rstylemodels._formula.values import Factor, Matrix, Value, to_numbers
from rstylemodels._inference.marginal.predictors import Predictor, reads
from rstylemodels._inference.marginal.sample import Sample
from rstylemodels._solvers.blocks import RowSource


@dataclass(frozen=True, eq=False)
class Step:
    """From half a step below each row's value of a predictor to half a step above."""

    predictor: Predictor
    x: FloatArray
    low: pd.Series
    high: pd.Series

    @classmethod
    def about(cls, predictor: Predictor, x: FloatArray, eps: float | FloatArray | None) -> Step:
        """R's step is 1e-4 of the range. Ours shrinks near zero, where a log needs a shorter one."""
        if eps is None:
            extent = np.ptp(predictor.numbers) or np.abs(x).max() or 1
            eps = np.clip(1e-3 * np.abs(x), 1e-9 * extent, 1e-4 * extent)
        low, high = map(predictor.from_numbers, (x - eps / 2, x + eps / 2))
        return cls(predictor, x, low, high)

    @property
    def widths(self) -> FloatArray:
        return self.predictor.to_numbers(self.high) - self.predictor.to_numbers(self.low)

    def rows(self, sample: Sample) -> tuple[Rows, Rows]:
        """The variables at both ends. One that jumps there, as ``x > 3`` may, is held still.

        Its slope is zero on either side, and the jump over so small a step would swamp the mean.
        """
        low, high = self._ends(sample)
        name = self.predictor.name
        transforms = [
            text
            for text, variable in sample.model.blueprint.variables.items()
            if reads(variable.node, name) and not isinstance(variable.node, Name)
        ]
        if not transforms:
            return low, high
        far_low, far_high = Step.about(self.predictor, self.x, 2 * self.widths)._ends(sample)
        lows, highs = dict(low.variables), dict(high.variables)
        for text in transforms:
            if isinstance(held := sample.observed_rows.variables[text], Factor):
                lows[text] = highs[text] = held
                continue
            rise = to_numbers(highs[text]) - to_numbers(lows[text])
            far_rise = to_numbers(far_high.variables[text]) - to_numbers(far_low.variables[text])
            jumps = np.abs(far_rise - rise) < 0.01 * np.abs(rise)  # a smooth rise would double
            lows[text] = _held(lows[text], held, jumps)
            highs[text] = _held(highs[text], held, jumps)
        return replace(low, variables=lows), replace(high, variables=highs)

    def _ends(self, sample: Sample) -> tuple[Rows, Rows]:
        name = self.predictor.name
        with collecting_warnings():  # a step past a spline's boundary is none of the user's doing
            return sample.rows({name: self.low}), sample.rows({name: self.high})


def _held(value: Value, centre: Value, where: BoolArray) -> Value:
    numbers = np.where(where, to_numbers(centre), to_numbers(value))
    return replace(value, values=numbers) if isinstance(value, Matrix) else numbers


@dataclass(frozen=True, eq=False)
class Difference:
    """One matrix less another. Taken before any sum, it is exactly zero where nothing changed."""

    high: RowSource
    low: RowSource

    @property
    def shape(self) -> tuple[int, int]:
        return self.high.shape

    def fill(self, rows: slice, out: FloatArray) -> None:
        low = np.empty_like(out)
        self.low.fill(rows, low)
        self.high.fill(rows, out)
        out -= low
