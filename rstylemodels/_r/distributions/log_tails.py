"""The log of a tail probability that is too small for a float.

So far from the centre, the continued fractions converge within a few terms. Equation numbers are
those of the NIST Digital Library of Mathematical Functions.
"""

from __future__ import annotations

import numpy as np
from scipy import special

from rstylemodels._base.arrays import FloatArray

_TERMS = 40


def gamma_tail(x: FloatArray, lower: bool, shape: FloatArray) -> FloatArray:
    """Equation 8.5.1 below, and the even part of 8.9.2 above."""
    leading = shape * np.log(x) - x - special.gammaln(shape)
    if lower:
        return leading + np.log(special.hyp1f1(1, shape + 1, x) / shape)
    rest = np.zeros_like(x)
    for k in range(_TERMS, 0, -1):
        rest = k * (shape - k) / (x - shape + 2 * k + 1 + rest)
    return leading - np.log(x - shape + 1 + rest)


def scaled_gamma_tail(
    x: FloatArray, lower: bool, shape: FloatArray, location: FloatArray, scale: FloatArray
) -> FloatArray:
    return gamma_tail((x - location) / scale, lower, shape)


def beta_tail(log_odds: FloatArray, lower: bool, a: FloatArray, b: FloatArray) -> FloatArray:
    """Equation 8.17.22, at the x that has these `log_odds`."""
    if not lower:
        return beta_tail(-log_odds, True, b, a)
    x = special.expit(log_odds)
    fraction = np.ones_like(x)
    for m in range(_TERMS, 0, -1):
        fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / fraction
        fraction = (
            1 - (a + m - 1) * (a + b + m - 1) * x / ((a + 2 * m - 2) * (a + 2 * m - 1)) / fraction
        )
    leading = a * special.log_expit(log_odds) + b * special.log_expit(-log_odds)
    return leading - special.betaln(a, b) - np.log(a * fraction)


def t_tail(x: FloatArray, lower: bool, df: FloatArray) -> FloatArray:
    finite = beta_tail(np.log(df) - 2 * np.log(np.abs(x)), True, df / 2, np.array(0.5)) - np.log(2)
    return np.where(np.isinf(df), special.log_ndtr(-np.abs(x)), finite)


def f_tail(x: FloatArray, lower: bool, df1: FloatArray, df2: FloatArray) -> FloatArray:
    return beta_tail(np.log(df1 / df2) + np.log(x), lower, df1 / 2, df2 / 2)


def binomial_tail(k: FloatArray, lower: bool, size: FloatArray, prob: FloatArray) -> FloatArray:
    return beta_tail(special.logit(prob), not lower, k + 1, size - k)


def negative_binomial_tail(
    k: FloatArray, lower: bool, size: FloatArray, prob: FloatArray
) -> FloatArray:
    return beta_tail(special.logit(prob), lower, size, k + 1)
