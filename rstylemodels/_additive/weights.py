"""The working weights of a family, and their derivatives by the linear predictor."""

from __future__ import annotations

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._fit.families import Family
from rstylemodels._fit.irls import working_values
from rstylemodels._fit.response import Response


def newton_weights(
    family: Family, eta: FloatArray, mu: FloatArray, residuals: FloatArray
) -> FloatArray:
    """The observed information of each row, as a multiple of the expected."""
    link = family.link_function
    variance_slope = family.variance_function.derivatives(mu)[0] * link.slope(eta, mu)
    return 1 - residuals * (link.bends(eta, mu)[0] - variance_slope)


def weight_derivatives(
    family: Family, response: Response, eta: FloatArray, expected: bool
) -> tuple[FloatArray, FloatArray]:
    """The first two derivatives of the Fisher weights if `expected`, else of Newton's.

    With g the slope of the mean over the variance, half the deviance has the slope -(y - mu) g.
    Below, every derivative of the mean, the variance and g is relative to the function itself.
    """
    link = family.link_function
    mu = link.inverse(eta)
    residuals, weights = working_values(family, response, eta, mu)
    m2, m3, m4 = link.bends(eta, mu)
    if family.is_canonical:  # g is constant
        return weights * m2, weights * m3
    slope = link.slope(eta, mu)
    d1, d2, d3 = family.variance_function.derivatives(mu)
    d1, d2, d3 = d1 * slope, d2 * np.square(slope), d3 * np.square(slope) * slope
    v1, v2, v3 = d1, d2 + d1 * m2, d3 + 3 * d2 * m2 + d1 * m3
    g1 = m2 - v1
    g2 = m3 - 2 * g1 * v1 - v2
    if expected:
        return weights * (m2 + g1), weights * (m3 + 2 * m2 * g1 + g2)
    g3 = m4 - 3 * g2 * v1 - 3 * g1 * v2 - v3
    first = m2 + 2 * g1 - residuals * g2
    return weights * first, weights * (m3 + 3 * m2 * g1 + 3 * g2 - residuals * g3)
