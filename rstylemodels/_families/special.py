"""Special functions that SciPy lacks, or that the likelihoods need faster or steadier."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from rstylemodels._base.arrays import FloatArray

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # the even ones
_SHIFT = 7


def polygammas(x: FloatArray, count: int) -> list[FloatArray]:
    """The first `count` derivatives of log gamma, by recurrence and then the asymptotic series."""
    sums = [np.zeros_like(x) for _ in range(1, count)]
    for step in range(_SHIFT * bool(sums)):
        power = inverse = 1 / (x + step)
        for total in sums:
            total += (power := power * inverse)
    results, inverse = [special.digamma(x)], 1 / (x + _SHIFT)
    for k, total in enumerate(sums, 1):
        terms = [b * math.perm(2 * j + k - 1, k - 1) for j, b in enumerate(_BERNOULLI, 1)]
        tail = np.polyval([*terms[::-1], math.factorial(k - 1)], inverse * inverse)
        tail += math.factorial(k) / 2 * inverse
        results.append((-1) ** (k + 1) * (math.factorial(k) * total + tail * inverse**k))
    return results


def stirling_error(x: FloatArray) -> FloatArray:
    """What Stirling's formula leaves of log gamma. It keeps its digits for huge `x`."""
    terms = [b / (2 * j * (2 * j - 1)) for j, b in enumerate(_BERNOULLI, 1)]
    direct = special.gammaln(x) - (x - 0.5) * np.log(x) + x - math.log(2 * math.pi) / 2
    return np.where(x > 12, np.polyval(terms[::-1], 1 / np.square(x)) / x, direct)


def tweedie_peaks(y: FloatArray, power: float, scale: float) -> FloatArray:
    """The log density of each positive `y` at its own mean, and two derivatives by the log scale.

    This is the series of Dunn and Smyth (2005, Statistics and Computing 15, 267-280). Its terms
    form a bell, so where that is wide, every few of them give the sum to full precision.
    """
    shape, rate = (2 - power) / (power - 1), y ** (2 - power) / (scale * (2 - power))
    centres, group = np.unique(np.rint(rate), return_inverse=True)
    spread = np.sqrt((centres + 1) * (power - 1))
    stride, reach = np.maximum(np.floor(spread / 1.3), 1), np.ceil(9 * spread) + 6
    first = np.maximum(centres - reach, 1)
    steps = np.arange(np.max((centres + reach - first) / stride) + 1)
    counts = first[:, None] + stride[:, None] * steps
    denominators = special.gammaln(counts + 1) + special.gammaln(counts * shape)
    log_z = (1 + shape) * np.log(rate) + shape * math.log(shape)
    logs = (log_z * stride[group])[:, None] * steps - denominators[group]
    largest = logs.max(axis=1)
    logs -= largest[:, None]
    total, mean, square = (np.exp(logs, out=logs) @ steps[:, None] ** np.arange(3)).T
    first, stride, mean = first[group], stride[group], mean / total
    series = log_z * first + largest + np.log(total * stride)
    exponent = (1 + shape) * rate
    slope = exponent - (1 + shape) * (first + stride * mean)
    bend = ((1 + shape) * stride) ** 2 * (square / total - mean**2) - exponent
    return np.array([series - np.log(y) - exponent, slope, bend])
