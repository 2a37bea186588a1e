"""What `Anova` and `linearHypothesis` share: car's arguments, and Wald's statistic."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg import solve_triangular

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, flag, listing, number
from rstylemodels._core.capabilities import Parametric
from rstylemodels._core.coefficients import Parameters
from rstylemodels._core.covariance.reader import Vcov

_WHITE_TYPES = ("hc3", "hc0", "hc1", "hc2", "hc4")


def chosen_vcov(vcov_: Vcov, white_adjust: bool | str) -> Vcov:
    """The one argument for `read_vcov`; None if neither was given."""
    if not isinstance(white_adjust, str) and not flag("white_adjust", white_adjust):
        return vcov_
    if vcov_ is not None:
        raise TypeError("give white_adjust= or vcov_=, but not both.")
    name = white_adjust.lower() if isinstance(white_adjust, str) else "hc3"
    return choose("white_adjust", name, _WHITE_TYPES)


def require_unaliased(parameters: Parameters, advice: str) -> None:
    names = np.array(parameters.names, dtype=object)
    if len(aliased := names[np.isnan(parameters.estimates)]):
        raise ValueError(
            f"the model has aliased coefficients: earlier columns determine {listing(aliased)}. "
            + advice
        )


def denominator_df(model: Parametric, error_df: float | None) -> float:
    """For an F test."""
    if error_df is not None:
        return number("error_df", error_df, 0, strict=True)
    if math.isinf(df := model.residual_df()):
        raise ValueError(
            "an F test needs error_df=, as the model has no residual degrees of freedom."
        )
    return df


def standardised(values: FloatArray, covariance: FloatArray, subject: str) -> FloatArray:
    """Each value after those before it, over its standard error. The squares sum to Wald's statistic."""
    if np.isnan(covariance).any():
        raise ValueError("the model has no residual degrees of freedom, so nothing can be tested.")
    variances = np.diag(covariance)
    if (variances > 0).all():
        errors = np.sqrt(variances)
        correlation = covariance / np.outer(errors, errors)
        if np.linalg.eigvalsh(correlation)[0] > 1e-14 * len(values):
            root = np.linalg.cholesky(correlation)
            return np.asarray(solve_triangular(root, values / errors, lower=True))
    raise ValueError(
        f"the covariance for {subject} is not positive definite, so there is no Wald test. The "
        "cause may be too few clusters, nearly collinear columns or a perfect fit."
    )
