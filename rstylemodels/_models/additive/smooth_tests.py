"""Tests that a smooth is zero."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, lapack

from rstylemodels._base.arrays import EPSILON, FloatArray, qr_triangle
from rstylemodels._inference.tests import f_tail
from rstylemodels._models.additive.chi_square_sum import upper_tail
from rstylemodels._models.additive.posterior import Posterior
from rstylemodels._solvers.least_squares import triangular_inverse
from rstylemodels._solvers.penalised.matrices import pseudoinverse, square_root


def wald_test(
    coefficients: FloatArray,
    covariance: FloatArray,
    information: FloatArray,
    df: float,
    residual_df: float,
) -> tuple[float, float, float]:
    """The statistic, its reference degrees of freedom, and the p-value.

    This is the test of Wood (2013, Biometrika 100, 221-228). It uses a pseudoinverse of fractional
    rank `df`, of the covariance of the smooth's fitted values. `residual_df` is infinite if the
    scale is known.
    """
    triangle, is_singular = lapack.dpotrf(information)
    if is_singular:
        triangle = qr_triangle(square_root(information).T)
    variances, vectors = np.linalg.eigh(triangle @ covariance @ triangle.T)
    variances, vectors = variances[::-1], (vectors * np.where(vectors[0] < 0, -1, 1))[:, ::-1]
    usable = int(np.sum(variances > variances[0] * EPSILON**0.9))
    df = min(df, usable)
    if not usable:
        return math.nan, 0.0, math.nan
    whole, fraction = math.floor(df), df % 1
    count = max(math.ceil(df), 1)
    scores = (triangle @ coefficients) @ vectors[:, :count] / np.sqrt(variances[:count])
    if not (fraction and whole):
        statistic = float(scores @ scores)
        return statistic, df, float(f_tail(statistic / count, count, residual_df))
    statistics = _fractional_statistics(scores, variances[count - 2 : count], fraction)
    larger = (1 + fraction + math.sqrt(1 - fraction**2)) / 2
    weights = [1.0] * (whole - 1) + [larger, 1 + fraction - larger]
    p_values = [_tail(statistic, weights, residual_df) for statistic in statistics]
    return statistics[0], df, sum(p_values) / 2


def variance_test(
    coefficients: FloatArray,
    posterior: Posterior,
    span: slice,
    random: Sequence[slice],
    residual_df: float,
) -> tuple[float, float, float]:
    """The same, for a term that can shrink to zero (Wood 2013, Biometrika 100, 1005-1010).

    Under the null hypothesis the `random` terms vary from sample to sample, as the errors do.
    """
    found, information = posterior.smoothness, posterior.information
    variances = np.zeros(len(information))  # of the random terms' coefficients, over the scale
    for penalty in found.penalties.items:
        if penalty.span in random and (parameter := found.parameters[penalty.parameter]):
            variances[penalty.span] = 1 / (parameter * np.diag(penalty.matrix))
    influence, own = posterior.influence[span], posterior.covariance[span, span]
    null_covariance = influence @ posterior.covariance[:, span]
    if variances.any():
        null_covariance += posterior.scale * influence * variances @ influence.T
        is_fixed = variances == 0
        total = found.penalties.stack(found.parameters, len(variances)).sum(axis=0)
        total += information * variances @ information + information
        inverse = np.zeros_like(total)
        inverse[np.ix_(is_fixed, is_fixed)] = pseudoinverse(total[np.ix_(is_fixed, is_fixed)])
        own = inverse[span, span] * posterior.scale
    whitening = triangular_inverse(cholesky(own)).T
    scores = whitening @ coefficients[span]
    weights = np.linalg.eigvalsh(whitening @ null_covariance @ whitening.T)
    weights = weights[weights > weights[-1] * 1e-10]  # rounding can reach 1e-11
    statistic = float(scores @ scores)
    return statistic, len(weights), _tail(statistic, weights.tolist(), residual_df)


def _fractional_statistics(
    scores: FloatArray, variances: FloatArray, fraction: float
) -> list[float]:
    """The last two directions share one degree of freedom and a fraction, with either sign."""
    (x, y), (u, v) = scores[-2:].tolist(), np.sqrt(variances).tolist()
    a, b, c = 1 / u**2, math.sqrt(fraction * (1 - fraction) / 2) / (u * v), fraction / v**2
    # The root of [[a, b], [b, c]] is that matrix plus `shift` on its diagonal, rescaled.
    shift, rest = math.sqrt(a * c - b * b), float(scores[:-2] @ scores[:-2])
    lengths = (
        math.hypot((a + shift) * first + b * y * v, b * first + (c + shift) * y * v)
        for first in (x * u, -x * u)
    )
    return [rest + length**2 / (a + c + 2 * shift) for length in lengths]


def _tail(statistic: float, weights: list[float], residual_df: float) -> float:
    ones = [1.0] * len(weights)
    if math.isinf(residual_df):
        return upper_tail(weights, ones, statistic)
    denominator = max(1, round(residual_df))
    return upper_tail([*weights, -statistic / denominator], [*ones, denominator], 0.0)
