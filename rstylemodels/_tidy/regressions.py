"""`tidy` and `glance` for the models that have coefficients."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import flag, number
from rstylemodels._core.coefficients import t_quantile
from rstylemodels._inference.tests import f_tail
from rstylemodels._tidy.naming import by_term, verb

_TESTS = ["estimate", "std_error", "statistic", "p_value"]


def _wald_limits(table: FloatArray, level: float, df: float) -> Any:
    """Wald limits, by Student's t or, if `df` is infinite, the normal distribution."""
    tail = (1 + number("conf_level", level, 0, 1, strict=True)) / 2
    quantile = t_quantile(df, tail)
    return table[:, :1] + np.outer(table[:, 1], [-quantile, quantile])


def _finished(terms: pd.Index, table: FloatArray, limits: Any, exponentiate: bool) -> pd.DataFrame:
    """As in broom, the standard errors stay on the scale of the link."""
    columns = dict(zip(_TESTS, table.T, strict=True))
    if limits is not None:
        columns["conf_low"], columns["conf_high"] = np.reshape(
            np.asarray(limits), (len(table), 2)
        ).T
    if flag("exponentiate", exponentiate):
        with np.errstate(over="ignore"):
            columns |= {k: np.exp(v) for k, v in columns.items() if k.startswith(("est", "conf"))}
    return pd.DataFrame({"term": terms.tolist(), **columns})


@verb
def tidy_linear(
    x: Any, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    level = number("conf_level", conf_level, 0, 1, strict=True)
    limits = x.confint(level=level) if flag("conf_int", conf_int) else None
    summary = x.summary()
    return _finished(summary.aliased.index, summary.every_row(), limits, exponentiate)


@verb
def tidy_summary(
    x: Any, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    terms, table = x.aliased.index, x.every_row()
    df = x.df[1] if "t value" in x.coefficients else math.inf
    limits = _wald_limits(table, conf_level, df) if flag("conf_int", conf_int) else None
    return _finished(terms, table, limits, exponentiate)


@verb
def tidy_gam(
    x: Any,
    parametric: bool | None = None,
    conf_int: bool = False,
    conf_level: float = 0.95,
    exponentiate: bool = False,
) -> pd.DataFrame:
    summary = x.summary()
    has_estimates = flag("conf_int", conf_int) or flag("exponentiate", exponentiate)
    if parametric is None:
        parametric = has_estimates or not len(summary.s_table)
    if not flag("parametric", parametric):
        if has_estimates:
            raise ValueError("conf_int and exponentiate apply only to the parametric terms.")
        return by_term(summary.s_table.set_axis(["edf", "ref_df", "statistic", "p_value"], axis=1))
    table = summary.p_table.to_numpy()
    limits = _wald_limits(table, conf_level, math.inf) if conf_int else None
    return _finished(summary.p_table.index, table, limits, exponentiate)


@verb
def tidy_path(x: Any, return_zeros: bool = False, *, exponentiate: bool = False) -> pd.DataFrame:
    found = x.coef(s=x.lambda_.to_numpy())
    pieces = []
    for level, table in found.items() if isinstance(found, dict) else [(None, found)]:
        values = table.to_numpy()
        terms, steps = np.nonzero((values != 0) | flag("return_zeros", return_zeros))
        estimates = values[terms, steps]
        columns = {} if level is None else {"class": level}
        columns |= {
            "term": table.index[terms],
            "step": steps + 1,
            "estimate": np.exp(estimates) if flag("exponentiate", exponentiate) else estimates,
            "lambda_": x.lambda_.to_numpy()[steps],
            "dev_ratio": x.dev_ratio.to_numpy()[steps],
        }
        pieces.append(pd.DataFrame(columns))
    return pd.concat(pieces)


@verb
def tidy_errors(x: Any) -> pd.DataFrame:
    names = {"lambda_": "lambda_", "estimate": "cvm", "std_error": "cvsd"}
    names |= {"conf_low": "cvlo", "conf_high": "cvup", "nzero": "nzero"}
    return pd.DataFrame({title: getattr(x, name).to_numpy() for title, name in names.items()})


def _likelihoods(x: Any) -> dict[str, Any]:
    figures = {"logLik": float(x.logLik()), "AIC": x.AIC(), "BIC": x.BIC()}
    return figures | {"deviance": x.deviance, "df_residual": x.df_residual, "nobs": x.nobs()}


def _explained(summary: Any) -> dict[str, Any]:
    statistic, df, residual_df = (
        [math.nan] * 3 if summary.fstatistic is None else summary.fstatistic
    )
    return {
        "r_squared": summary.r_squared,
        "adj_r_squared": summary.adj_r_squared,
        "sigma": summary.sigma,
        "statistic": statistic,
        "p_value": f_tail(statistic, df, residual_df),
        "df": df,
    }


def glance_lm(x: Any) -> dict[str, Any]:
    return _explained(x.summary()) | _likelihoods(x)


def glance_summary(x: Any) -> dict[str, Any]:
    return _explained(x) | {"df_residual": x.df[1], "nobs": x.df[0] + x.df[1]}


def glance_glm(x: Any) -> dict[str, Any]:
    return {"null_deviance": x.null_deviance, "df_null": x.df_null} | _likelihoods(x)


def glance_gam(x: Any) -> dict[str, Any]:
    summary = x.summary()
    fit = {"adj_r_squared": summary.r_sq, "npar": summary.np}
    return {"df": float(x.edf.sum())} | _likelihoods(x) | fit


def glance_path(x: Any) -> dict[str, Any]:
    return {"nulldev": x.nulldev, "npasses": x.npasses, "nobs": x.nobs()}


def glance_errors(x: Any) -> dict[str, Any]:
    return {"lambda_min": x.lambda_min, "lambda_1se": x.lambda_1se, "nobs": x.nobs()}
