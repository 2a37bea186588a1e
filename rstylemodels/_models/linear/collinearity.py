"""Variance inflation factors."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, qr_triangle
from rstylemodels._base.errors import listing, warn
from rstylemodels._core.model import expect
from rstylemodels._models.linear.base import LinearModel
from rstylemodels._r.arguments import r_function
from rstylemodels._render.exporting import ResultTable, ResultVector


@r_function
def vif(mod: Any) -> pd.Series | pd.DataFrame:
    """How much the other terms inflate each term's variance, as R's ``car::vif`` gives it.

    If some term has several columns, the result is a frame of Fox and Monette's (1992) generalised
    factors.

    >>> vif(lm("mpg ~ wt + hp + disp", data("mtcars"))).round(1).to_dict()
    {'wt': 4.8, 'hp': 2.7, 'disp': 7.3}
    """
    model = expect(mod, LinearModel, "vif", "lm() or glm")
    solution, spans = model.solution, model.plan.spans
    if len(solution.aliased):
        names = listing(model.coefficient_names[j] for j in solution.aliased)
        raise ValueError(f"the inflation is infinite: earlier columns determine {names}.")
    if len(spans) < 2:
        raise ValueError("vif() needs a model of two or more terms.")
    if not model.plan.intercept:
        warn("the model has no intercept, so the inflation factors may not be sensible.")
    # Without the intercept's row, the triangle is that of the centred columns.
    centred, root = solution.triangle[int(model.plan.intercept) :], solution.covariance_root
    factors = np.exp([_log_gram(centred[:, s]) + _log_gram(root[s].T) for s in spans.values()])
    df = np.array([span.stop - span.start for span in spans.values()])
    if np.all(df == 1):
        return ResultVector(factors, list(spans))
    table = {"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (0.5 / df)}
    return ResultTable(table, list(spans))


def _log_gram(columns: FloatArray) -> float:
    """The log determinant of the columns' cross-product."""
    return float(2 * np.log(np.abs(np.diag(qr_triangle(columns)))).sum())
