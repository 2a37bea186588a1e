"""Derivatives of half a row's deviance by its linear predictor: the score, and the weights."""

from __future__ import annotations

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._core.response import Response
from rstylemodels._families.extended import Direct
from rstylemodels._families.families import Family
from rstylemodels._solvers.irls import working_values


def loss_derivatives(
    family: Family, response: Response, eta: FloatArray, mu: FloatArray, count: int, expected: bool
) -> list[FloatArray]:
    """The first two, or all four. The second is Newton's weight, or Fisher's if `expected`.

    With g the slope of the mean over the variance, half the deviance has the slope -(y - mu) g.
    Below, every derivative of the mean, the variance and g is relative to the function itself.
    """
    if isinstance(family, Direct) and not expected:
        return _by_the_chain_rule(family, response, eta, mu, count)
    link = family.link_function
    residuals, weights = working_values(family, response, eta, mu)
    first = -weights * residuals
    if count == 2 and (expected or family.is_canonical):
        return [first, weights]
    m2, m3, m4 = link.bends(eta, mu)
    if family.is_canonical:  # g is constant
        return [first, weights, weights * m2, weights * m3]
    slope = link.slope(eta, mu)
    d1, d2, d3 = family.variance_function.derivatives(mu)
    v1 = d1 * slope
    g1 = m2 - v1
    if count == 2:
        return [first, weights + first * g1]
    d2, d3 = d2 * np.square(slope), d3 * np.square(slope) * slope
    v2, v3 = d2 + v1 * m2, d3 + 3 * d2 * m2 + v1 * m3
    g2 = m3 - 2 * g1 * v1 - v2
    if expected:
        return [first, weights, weights * (m2 + g1), weights * (m3 + 2 * m2 * g1 + g2)]
    g3 = m4 - 3 * g2 * v1 - 3 * g1 * v2 - v3
    third = weights * (m2 + 2 * g1) + first * g2
    return [first, weights + first * g1, third, weights * (m3 + 3 * m2 * g1 + 3 * g2) + first * g3]


def _by_the_chain_rule(
    family: Direct, response: Response, eta: FloatArray, mu: FloatArray, count: int
) -> list[FloatArray]:
    slope, scaled, factor = family.link_function.slope(eta, mu), [], response.weights
    for derivative in family.loss_derivatives(response.y, mu, count):
        scaled.append(derivative * (factor := factor * slope))
    if family.link == "identity":
        return scaled
    m2, m3, m4 = family.link_function.bends(eta, mu)
    if count == 2:
        return [scaled[0], scaled[1] + scaled[0] * m2]
    h1, h2, h3, h4 = scaled
    fourth = h4 + 6 * h3 * m2 + h2 * (3 * m2 * m2 + 4 * m3) + h1 * m4
    return [h1, h2 + h1 * m2, h3 + 3 * h2 * m2 + h1 * m3, fourth]
