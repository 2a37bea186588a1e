"""How well one derived column predicts the outcome on its own."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import special

from rstylemodels._base.arrays import FloatArray
from rstylemodels._core.response import Response
from rstylemodels._families.binomial import binomial
from rstylemodels._solvers.blocks import Held
from rstylemodels._solvers.irls import Control, irls


def linear_score(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[float, float, float]:
    """The slope, R-squared, and the p-value of the F test."""
    x, y = x - np.average(x, weights=weights), y - np.average(y, weights=weights)
    sxy, sxx, syy, df = weights @ (x * y), weights @ x**2, weights @ y**2, len(x) - 2
    if not (sxx and syy and df > 0):
        return 0.0, 0.0, 1.0
    r_squared = min(sxy**2 / (sxx * syy), 1.0)
    return sxy / sxx, r_squared, special.betainc(df / 2, 0.5, 1 - r_squared)


def logistic_score(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[float, float, float]:
    """The slope, the share of the deviance explained, and the p-value of the likelihood ratio."""
    groups, distinct = pd.factorize(x)
    if len(distinct) < 2:
        return 0.0, 0.0, 1.0
    level_weights, family = np.bincount(groups, weights), binomial()
    response = Response(
        np.minimum(np.bincount(groups, weights * y) / level_weights, 1), level_weights
    )
    fit = irls(
        Held(np.array([np.ones(len(level_weights)), distinct - distinct.mean()])),
        family,
        response,
        None,
        Control(),
    )
    deviance_explained = max(
        family.deviances(response, np.full(len(level_weights), response.mean)).sum() - fit.deviance,
        0.0,
    )
    null = 2 * level_weights.sum() * (special.entr(response.mean) + special.entr(1 - response.mean))
    return fit.coefficients[1], deviance_explained / null, special.chdtrc(1, deviance_explained)
