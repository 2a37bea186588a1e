"""Heteroskedasticity-consistent covariances (White 1980; Zeileis 2004)."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import counted, listing
from rstylemodels._core.covariance.equations import Equations

HC_TYPES = ("HC3", "const", "HC", "HC0", "HC1", "HC2", "HC4", "HC4m", "HC5")


def hc_covariance(equations: Equations, kind: str, sandwich: bool = True) -> pd.DataFrame:
    if kind == "const":
        factors = equations.working_regression("type='const'").score_factors
        omega = np.full(equations.count, factors @ factors / max(equations.df_residual, 1))
        return omega_covariance(equations, omega, sandwich)
    outer = equations.outer_factor(sandwich)
    scales = np.sqrt(_inflation(equations, kind))

    def cross_product(rows: slice) -> FloatArray:
        block = outer @ equations.scores(rows)
        block *= scales[rows]
        return block @ block.T

    return equations.labelled(np.sum(list(equations.map_blocks(cross_product)), axis=0))


def omega_covariance(equations: Equations, omega: FloatArray, sandwich: bool) -> pd.DataFrame:
    """With `omega` as the variance of each row's factor in the scores."""
    regression = equations.working_regression("omega=")
    outer = equations.outer_factor(sandwich)

    def cross_product(rows: slice) -> FloatArray:
        block = outer @ regression.columns(rows)
        return (block * omega[rows]) @ block.T

    return equations.labelled(np.sum(list(equations.map_blocks(cross_product)), axis=0))


def _inflation(equations: Equations, kind: str) -> FloatArray:
    """What multiplies each squared residual."""
    if kind in ("HC", "HC0"):
        return np.ones(equations.count)
    if kind == "HC1":
        return np.full(equations.count, equations.count / equations.df_residual)
    hat = equations.working_regression(kind).influence().hat
    if len(exact := equations.index[hat == 1]):
        raise ValueError(
            f"{kind} is undefined, as the hat value is 1 in {counted(len(exact), 'row')} "
            f"({listing(exact)}). Use 'HC1', or drop the term that fits such a row exactly."
        )
    return np.asarray((1 - hat) ** -_exponent(kind, hat))


def _exponent(kind: str, hat: FloatArray) -> FloatArray | float:
    if kind in ("HC2", "HC3"):  # MacKinnon and White (1985)
        return 1.0 if kind == "HC2" else 2.0
    relative = hat / hat.mean()
    if kind == "HC4":  # Cribari-Neto (2004)
        return np.minimum(relative, 4)
    if kind == "HC4m":  # Cribari-Neto and da Silva (2011)
        return np.minimum(relative, 1) + np.minimum(relative, 1.5)
    # HC5: Cribari-Neto, Souza and Vasconcellos (2007)
    return np.asarray(np.minimum(relative, max(4, 0.7 * relative.max())) / 2)
