"""Derivatives of half a row's deviance by its linear predictor: the score, and the weights."""

from __future__ import annotations

from itertools import accumulate

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._core.response import Response
from rstylemodels._families.extended import DensityFamily
from rstylemodels._families.families import Family
from rstylemodels._solvers.irls import working_values


def deviance_derivatives(
    family: Family, response: Response, eta: FloatArray, mu: FloatArray, count: int, expected: bool
) -> list[FloatArray]:
    """The first two, or all four. The second is Newton's weight, or Fisher's if `expected`.

    With g the slope of the mean over the variance, half the deviance has the slope -(y - mu) g.
    Below, m, v and g with a number are the derivatives by eta of the mean, the variance and g:
    the first relative to the slope of the mean, and the others relative to the function itself.
    """
    if isinstance(family, DensityFamily) and not expected:
        return _by_the_chain_rule(family, response, eta, mu, count)
    link = family.link_function
    residuals, weights = working_values(family, response, eta, mu)
    first = -weights * residuals
    if count == 2 and (expected or family.is_canonical):
        return [first, weights]
    m2, m3, m4 = link.relative_derivatives(eta, mu)
    if family.is_canonical:  # g is constant
        return [first, weights, weights * m2, weights * m3]
    slope = link.mu_eta(eta, mu)
    d1, d2, d3 = family.variance_function.derivatives(mu)
    v1 = d1 * slope
    g1 = m2 - v1
    if count == 2:
        return [first, weights + first * g1]
    v2 = d2 * np.square(slope) + v1 * m2
    v3 = (d3 * slope + 3 * d2 * m2) * np.square(slope) + v1 * m3
    g2 = m3 - 2 * g1 * v1 - v2
    if expected:
        return [first, weights, weights * (m2 + g1), weights * (m3 + 2 * m2 * g1 + g2)]
    g3 = m4 - 3 * g2 * v1 - 3 * g1 * v2 - v3
    third = weights * (m2 + 2 * g1) + first * g2
    return [first, weights + first * g1, third, weights * (m3 + 3 * m2 * g1 + 3 * g2) + first * g3]


def _by_the_chain_rule(
    family: DensityFamily, response: Response, eta: FloatArray, mu: FloatArray, count: int
) -> list[FloatArray]:
    """Wood, Pya and Säfken (2016), section 3.3."""
    slope = family.link_function.mu_eta(eta, mu)
    factors = accumulate([slope] * (count - 1), np.multiply, initial=response.weights * slope)
    scaled = list(map(np.multiply, family.loss_derivatives(response.y, mu, count), factors))
    if family.link == "identity":
        return scaled
    m2, m3, m4 = family.link_function.relative_derivatives(eta, mu)
    if count == 2:
        return [scaled[0], scaled[1] + scaled[0] * m2]
    h1, h2, h3, h4 = scaled
    fourth = h4 + 6 * h3 * m2 + h2 * (3 * m2 * m2 + 4 * m3) + h1 * m4
    return [h1, h2 + h1 * m2, h3 + 3 * h2 * m2 + h1 * m3, fourth]
