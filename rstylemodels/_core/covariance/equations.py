"""A fit's estimating equations, as the sandwich estimators read them (Zeileis 2006)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, FloatArray, IntArray
from rstylemodels._core.call import Call
from rstylemodels._core.influence import Influence
from rstylemodels._formula.design import Design
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._render.exporting import ResultTable
from rstylemodels._runtime.threads import parallel_map, row_blocks

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class WorkingRegression:
    """The weighted least-squares problem that a fit of one linear predictor ends on."""

    design: Design
    kept: IntArray  # the columns that aren't aliased
    root: FloatArray  # times its transpose, the inverse of X'WX
    weights: FloatArray
    residuals: FloatArray
    score_factors: FloatArray  # a row's score is this times its row of X
    is_least_squares: bool  # whether the problem is the model itself, as for `lm`
    influence: Callable[[], Influence]

    def columns(self, rows: slice) -> FloatArray:
        """The transpose of some rows of X."""
        width = self.design.shape[1]
        block = np.empty((width, rows.stop - rows.start))
        self.design.fill(rows, block)
        return block if len(self.kept) == width else block[self.kept]

    def orthonormal(self, rows: slice) -> FloatArray:
        """The transpose of some rows of Q, where QR is the root of W times X."""
        block = self.root.T @ self.columns(rows)
        block *= np.sqrt(self.weights[rows])
        return block

    def scores(self, rows: slice) -> FloatArray:
        block = self.columns(rows)
        block *= self.score_factors[rows]
        return block


@dataclass(frozen=True, eq=False)
class Equations:
    """On the rows that count, and for the parameters that aren't aliased."""

    names: list[str]
    count: int
    bread: FloatArray
    scores: Callable[[slice], FloatArray]  # of some rows, transposed
    call: Call
    frame: ModelFrame
    used: slice | BoolArray  # the rows of the frame that count
    regression: WorkingRegression | None = None
    cluster_type: str = "HC0"  # the default of `vcovCL`

    @property
    def index(self) -> pd.Index:
        return self.frame.index[self.used]

    @property
    def df_residual(self) -> int:
        return self.count - len(self.names)

    def map_blocks(self, function: Callable[[slice], R]) -> Iterator[R]:
        return parallel_map(function, row_blocks(self.count, len(self.names)))

    def working_regression(self, purpose: str) -> WorkingRegression:
        if self.regression is None:
            raise TypeError(
                f"{purpose} needs a hat matrix, which a model from {self.call.function}() lacks."
            )
        return self.regression

    def outer_factor(self, sandwich: bool) -> FloatArray:
        """What goes on either side of a sum of products of scores, for the sandwich or the meat."""
        if not self.names:
            raise ValueError("the model has no coefficients, so they have no covariance.")
        if self.df_residual < 1:
            raise ValueError("a robust covariance needs more rows than coefficients.")
        if sandwich:
            return self.bread / self.count
        return np.eye(len(self.names)) / math.sqrt(self.count)

    def labelled(self, matrix: FloatArray) -> pd.DataFrame:
        return ResultTable((matrix + matrix.T) / 2, self.names, self.names)
