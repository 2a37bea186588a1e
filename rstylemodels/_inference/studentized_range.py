"""The distributions behind Tukey's and Dunnett's comparisons, for many values at once.

Each is that of a maximum of normal differences, divided by an estimate of their scale (Hochberg
and Tamhane 1987, appendix 3). Both integrals use the trapezoidal rule, which converges
geometrically on smooth, fast-decaying functions. Upper tails keep their relative accuracy.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike
from scipy import special

from rstylemodels._base.arrays import FloatArray

_WIDEST = 50.0  # a wider difference of normals has a probability under 1e-270
_DEGREE = 300
_Z_STEP = 0.08
_Z = np.arange(-10, 10, _Z_STEP)
_DEPTH = 30.0  # the scale's density is followed down to exp(-30) of its peak
_MOST_DF = 1e8  # past it, the scale is as good as known


def tukey_tail(q: ArrayLike, means: float, df: ArrayLike) -> FloatArray:
    """R's ``ptukey(q, means, df, lower.tail=FALSE)``."""
    return _studentized(_log_range_tail(means), q, df)


def tukey_quantile(level: float, means: float, df: float) -> float:
    """R's ``qtukey``."""
    return _quantile(_log_range_tail(means), level, df)


def dunnett_tail(t: ArrayLike, comparisons: int, df: ArrayLike) -> FloatArray:
    """The chance that the largest of some absolute t ratios, correlated by a half, exceeds `t`."""
    return _studentized(_log_dunnett_tail(comparisons), math.sqrt(2) * np.asarray(t), df)


def dunnett_quantile(level: float, comparisons: int, df: float) -> float:
    return _quantile(_log_dunnett_tail(comparisons), level, df) / math.sqrt(2)


@lru_cache
def _log_range_tail(means: float) -> Chebyshev:
    """Of the range of standard normals: given the largest, another lies over `width` below it."""

    def log_tail(width: FloatArray) -> FloatArray:
        largest = _Z + width[:, None] / 2
        below = special.ndtr(largest)
        density = means * _normal_density(largest) * below ** (means - 1)
        far = special.ndtr(largest - width[:, None]) / below
        return np.log(_Z_STEP * np.sum(density * _at_least_one(far, means - 1), axis=1))

    return Chebyshev.interpolate(log_tail, _DEGREE, [0, _WIDEST])


@lru_cache
def _log_dunnett_tail(comparisons: int) -> Chebyshev:
    """Of the largest distance of some standard normals from another, the control."""

    def log_tail(width: FloatArray) -> FloatArray:
        width = width[:, None]
        control = _Z + width / 2
        above, below = special.ndtr(-control - width), special.ndtr(control - width)
        share = below / (above + below)  # by symmetry, the two sides have equal integrals
        integrand = 2 * share * _normal_density(control) * _at_least_one(above + below, comparisons)
        return np.log(_Z_STEP * integrand.sum(axis=1))

    return Chebyshev.interpolate(log_tail, _DEGREE, [0, _WIDEST])


def _normal_density(z: FloatArray) -> FloatArray:
    return np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)


def _at_least_one(probability: FloatArray, trials: float) -> FloatArray:
    return -np.expm1(special.xlog1py(trials, -np.minimum(probability, 1)))


def _known_scale(log_tail: Chebyshev, width: FloatArray) -> FloatArray:
    return np.where(width >= _WIDEST, 0.0, np.exp(log_tail(np.clip(width, 0, _WIDEST))))


def _studentized(log_tail: Chebyshev, q: ArrayLike, df: ArrayLike) -> FloatArray:
    widths, dfs = np.broadcast_arrays(np.asarray(q, dtype=float), np.asarray(df, dtype=float))
    tail = np.where(dfs > 0, _known_scale(log_tail, widths), np.nan)
    estimated = np.isfinite(widths) & (widths > 0) & (dfs > 0) & (dfs < _MOST_DF)
    if estimated.any():
        tail[estimated] = _over_scale(log_tail, widths[estimated], dfs[estimated])
    return np.minimum(tail, 1)


def _over_scale(log_tail: Chebyshev, q: FloatArray, df: FloatArray) -> FloatArray:
    """Integrate over the log of the scale's estimate, whose square is chi-squared over `df`."""
    reach = _DEPTH / df
    peak = -np.log1p(q**2 / (2 * df)) / 2  # a far tail comes from small estimates
    low = peak - reach - np.sqrt(reach)
    high = np.minimum(np.log1p(2 * reach + 2 * np.sqrt(reach)) / 2, np.log(_WIDEST / q))
    high = np.maximum(high, low)
    count = math.ceil(np.max((high - low) / np.minimum(0.04, 0.35 / np.sqrt(df)))) + 2
    log_scale = np.linspace(low, high, count)
    half = df / 2
    constant = math.log(2) + half * np.log(half) - half - special.gammaln(half)
    density = np.exp(constant + df * log_scale - half * np.expm1(2 * log_scale))
    integrand = density * _known_scale(log_tail, q * np.exp(log_scale))
    return integrand.sum(axis=0) * (high - low) / (count - 1)


def _quantile(log_tail: Chebyshev, level: float, df: float) -> float:
    from scipy.optimize import brentq

    if not df > 0:
        return math.nan

    def excess(q: float) -> float:
        return float(_studentized(log_tail, q, df)) - (1 - level)

    high = 8.0
    while excess(high) > 0:
        high *= 4
    return float(brentq(excess, 0, high, xtol=1e-11))
