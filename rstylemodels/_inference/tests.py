"""Tests of coefficients and of nested models."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.tables import Data, as_frame
from rstylemodels._core.call import Call
from rstylemodels._core.model import Model
from rstylemodels._formula.syntax import wrapped


def f_tail(statistic: Any, df: Any, residual_df: float) -> Any:
    if math.isinf(residual_df):
        return special.chdtrc(df, statistic * df)
    return special.fdtrc(df, residual_df, statistic)


def deviance_tests(
    test: str,
    df: FloatArray,
    change: FloatArray,
    residual_df: FloatArray,
    deviances: FloatArray,
    scale: tuple[float, float],
    count: int,
) -> dict[str, FloatArray]:
    """The columns that a test adds to a table. `scale` is its estimate and degrees of freedom."""
    dispersion, scale_df = scale
    if test == "Cp":
        return {"Cp": deviances + 2 * dispersion * (count - residual_df)}
    with np.errstate(all="ignore"):
        ratio = change / df / dispersion
        ratio[(df == 0) | (ratio < 0)] = np.nan
    if test == "F":
        return {"F": ratio, "Pr(>F)": f_tail(ratio, np.abs(df), scale_df)}
    return {"Pr(>Chi)": f_tail(ratio, np.abs(df), math.inf)}


def decrease(values: Sequence[float] | FloatArray) -> FloatArray:
    return np.concatenate([[np.nan], 0.0 - np.diff(np.asarray(values, dtype=float))])


def model_list(models: Sequence[Model]) -> str:
    width = len(str(len(models)))
    formulas = (wrapped(model.blueprint.terms.formula) for model in models)
    return "\n".join(f"Model {i:>{width}}: {text}" for i, text in enumerate(formulas, 1))


def fitted_lm(model: object, data: Data) -> object:
    """A test may be given a formula and its data in place of a model."""
    if isinstance(model, str):
        return Call("lm", {"formula": model, "data": as_frame(data)}).run()
    if data is not None:
        raise TypeError("data= goes with a formula, and a fitted model has its own.")
    return model
