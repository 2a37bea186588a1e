"""Turn data into the scaled points that a machine works on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from rstylemodels._base.arrays import BoolArray, FloatArray
from rstylemodels._base.errors import flag
from rstylemodels._base.tables import Data
from rstylemodels._formula.blueprint import Blueprint, Rows
from rstylemodels._formula.design import ColumnPlan, Design, plan_columns
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.labels import by_label
from rstylemodels._formula.sparse_input import sparse_rows, sparse_training_rows
from rstylemodels._models.svm.kernels import Points
from rstylemodels._solvers.blocks import transposed


@dataclass(frozen=True, eq=False)
class Inputs:
    plan: ColumnPlan | None  # None for a sparse matrix, which is never scaled
    centres: FloatArray
    sds: FloatArray
    origin: FloatArray  # taken off afterwards, where the kernel sees only distances

    @property
    def names(self) -> list[str]:
        return self.plan.names if self.plan else [str(j + 1) for j in range(len(self.centres))]

    def read(self, blueprint: Blueprint, newdata: Data) -> tuple[Rows, Points]:
        if self.plan is None:
            rows, x = sparse_rows(newdata, len(self.centres))
            return rows, Points.of(x)
        rows = blueprint.rows(newdata)
        return rows, self.points(transposed(Design(self.plan, rows)))

    def training_points(self, frame: ModelFrame, x: Any) -> Points:
        if self.plan is None:
            return Points.of(sparse_training_rows(x, frame))
        return self.points(transposed(Design(self.plan, frame)))

    def points(self, columns: FloatArray) -> Points:
        x = np.subtract(columns.T, self.centres + self.origin, order="C")
        x /= self.sds
        return Points.of(x)


def learn_inputs(
    frame: ModelFrame, x: Any, scale: Any, by_distance: bool
) -> tuple[Inputs, Points, bool]:
    """How to read rows, the training points, and whether any column is scaled."""
    if sparse.issparse(x):
        if scale is not None and np.any(scale):
            raise ValueError(
                "scaling would fill a sparse matrix. Leave scale out, or pass it dense."
            )
        zeros = np.zeros(x.shape[1])
        inputs = Inputs(None, zeros, zeros + 1, zeros)
        return inputs, inputs.training_points(frame, x), False
    plan = plan_columns(frame.blueprint)
    if not plan.width:
        raise ValueError("the formula needs a predictor.")
    columns = transposed(Design(plan, frame))
    scaled = _wanted(plan, True if scale is None else scale) & (np.ptp(columns, axis=1) > 0)
    means = columns.mean(axis=1)
    with np.errstate(over="ignore"):
        sds = np.where(scaled, columns.std(axis=1, ddof=min(len(frame) - 1, 1)), 1)
    if np.isinf(sds).any():
        raise ValueError(f"{plan.names[sds.argmax()]} has values too large to square.")
    inputs = Inputs(plan, means * scaled, sds, means * (by_distance & ~scaled))
    return inputs, inputs.points(columns), bool(scaled.any())


def _wanted(plan: ColumnPlan, scale: Any) -> BoolArray:
    """`scale` is one switch, or one for each term. A factor's own columns are never scaled."""
    names = [label.replace("`", "") for label in plan.spans]  # as the data spells them
    scale = by_label("scale", scale, names, "term", default=True)
    switches = [flag("scale", item) for item in np.ravel(scale).tolist()]
    if len(switches) not in (1, len(plan.parts)):
        raise ValueError(f"scale needs one value, or one for each of the {len(plan.parts)} terms.")
    is_numeric = [len(parts) > 1 or parts[0].coding is None for parts in plan.parts]
    widths = [span.stop - span.start for span in plan.spans.values()]
    return np.repeat(np.array(switches) & is_numeric, widths)
