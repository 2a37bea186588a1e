"""The inner loops of a support vector machine, written so that they vectorise."""

from __future__ import annotations

import math

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.jit import kernel, unordered, vectorised

_FAR = 1e300
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest whole number in the low bits
_TAYLOR = tuple(1 / math.factorial(k) for k in range(11, -1, -1))


@vectorised
def _exp(x: float) -> float:
    """exp(x) for x <= 0, to 1e-14. The C library's is a call, which doesn't vectorise."""
    x = max(x, -700.0)
    shifted = x * (1 / math.log(2)) + _ROUNDER
    rest, series = x - (shifted - _ROUNDER) * math.log(2), 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * np.int64(np.float64(shifted).view(np.int64) + 1023 << 52).view(np.float64)  # type: ignore[return-value]


@vectorised
def _radial_row(products: FloatArray, own: float, others: FloatArray, gamma: float) -> None:
    for j in range(len(products)):
        products[j] = _exp(min(gamma * (2 * products[j] - own - others[j]), 0.0))


@vectorised
def _sigmoid_row(products: FloatArray, gamma: float, coef0: float) -> None:
    for j in range(len(products)):
        z = gamma * products[j] + coef0
        decay = _exp(-2 * abs(z))
        products[j] = math.copysign((1 - decay) / (1 + decay), z)


@kernel
def radial(products: FloatArray, row_squares: FloatArray, column_squares: FloatArray, gamma: float) -> None:
    for i in range(len(products)):
        _radial_row(products[i], row_squares[i], column_squares, gamma)


@kernel
def sigmoid(products: FloatArray, gamma: float, coef0: float) -> None:
    for i in range(len(products)):
        _sigmoid_row(products[i], gamma, coef0)


@unordered
def _extremes(slopes: FloatArray, no_rise: FloatArray, no_fall: FloatArray) -> tuple[float, float]:
    top, bottom = -_FAR, _FAR
    for k in range(len(slopes)):
        up, down = slopes[k] - no_rise[k], slopes[k] + no_fall[k]
        top, bottom = up if up > top else top, down if down < bottom else bottom
    return top, bottom


@vectorised
def _last_at(values: FloatArray, barred: FloatArray, target: float) -> int:
    found = -1
    for k in range(len(values)):
        found = max(found, k if values[k] - barred[k] == target else -1)
    return found


@unordered
def _gains(slopes: FloatArray, no_fall: FloatArray, row: FloatArray, diagonal: FloatArray, top: float, own: float, out: FloatArray) -> float:
    """What the objective would gain by moving each variable against the steepest one."""
    best = 0.0
    for k in range(len(slopes)):
        gap, curvature = max(top - (slopes[k] + no_fall[k]), 0.0), own + diagonal[k] - 2 * row[k]
        out[k] = gain = gap * gap / (curvature if curvature > 0 else 1e-12)
        best = gain if gain > best else best
    return best


@kernel
def smo(
    gram: FloatArray, beta: FloatArray, slopes: FloatArray, bounds: FloatArray, edges: IntArray, target: float, most: int
) -> int:
    """Move pairs of variables until the largest violation is below `target`; give the steps taken.

    The pair is chosen by second-order information (Fan, Chen and Lin 2005, JMLR 6, 1889-1918).
    `edges` bound the groups of variables, each of which keeps its sum.
    """
    count, low, high = len(beta), bounds[0], bounds[1]
    work = np.empty((4, count))
    no_rise, no_fall, diagonal, gains = work[0], work[1], work[2], work[3]
    for k in range(count):
        no_rise[k], no_fall[k], diagonal[k] = _FAR * (beta[k] >= high[k]), _FAR * (beta[k] <= low[k]), gram[k, k]
    for steps in range(most):
        violation, best, i, j = 0.0, 0.0, -1, -1
        for group in range(len(edges) - 1):
            a, b = edges[group], edges[group + 1]
            top, bottom = _extremes(slopes[a:b], no_rise[a:b], no_fall[a:b])
            if top > bottom:
                violation = max(violation, top - bottom)
                first = a + _last_at(slopes[a:b], no_rise[a:b], top)
                gain = _gains(slopes[a:b], no_fall[a:b], gram[first][a:b], diagonal[a:b], top, diagonal[first], gains[a:b])
                if gain > best:
                    best, i, j = gain, first, a + _last_at(gains[a:b], no_fall[a:b], gain)
        if violation < target or i < 0:
            return steps
        curvature, room_up, room_down = diagonal[i] + diagonal[j] - 2 * gram[i, j], high[i] - beta[i], beta[j] - low[j]
        step = min((slopes[i] - slopes[j]) / (curvature if curvature > 0 else 1e-12), room_up, room_down)
        beta[i] = high[i] if step == room_up else beta[i] + step
        beta[j] = low[j] if step == room_down else beta[j] - step
        for k in (i, j):
            no_rise[k], no_fall[k] = _FAR * (beta[k] >= high[k]), _FAR * (beta[k] <= low[k])
        up, down = gram[i], gram[j]
        for k in range(count):
            slopes[k] -= step * (up[k] - down[k])
    return most
