"""R's binomial, Poisson, exponential and gamma draws. Each loads numba only when it is called."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._r.arguments import r_function
from rstylemodels._r.random import draw_count, recycled
from rstylemodels._r.stream import current_stream

_BATCH = 1 << 22  # draws between chances to hear Ctrl-C


@r_function
def rbinom(n: int, size: ArrayLike, prob: ArrayLike) -> IntArray:
    """`n` counts of successes in `size` trials.

    >>> set_seed(1)
    >>> rbinom(5, size=10, prob=0.3).tolist()
    [2, 2, 3, 5, 2]
    """
    from rstylemodels._r.samplers import binomials

    count = draw_count("n", n)
    sizes = _parameter("size", size, count, high=2**31 - 2)
    if np.any(sizes != np.floor(sizes)):
        raise ValueError("size must hold whole numbers.")
    return _drawn(binomials, count, np.int64, sizes, _parameter("prob", prob, count, high=1))


@r_function
def rpois(n: int, lambda_: ArrayLike) -> IntArray:
    """`n` Poisson counts with the mean `lambda_`.

    >>> set_seed(1)
    >>> rpois(5, lambda_=4).tolist()
    [3, 3, 4, 7, 2]
    """
    from rstylemodels._r.samplers import poissons

    count = draw_count("n", n)
    return _drawn(poissons, count, np.int64, _parameter("lambda_", lambda_, count, high=1e18))


@r_function
def rexp(n: int, rate: ArrayLike = 1) -> FloatArray:
    """`n` exponential draws, with the mean ``1 / rate``.

    >>> set_seed(1)
    >>> rexp(3, rate=2).round(2)
    array([0.38, 0.59, 0.07])
    """
    from rstylemodels._r.samplers import exponentials

    count = draw_count("n", n)
    scale = 1 / _positive("rate", rate, count)
    draws = _drawn(exponentials, count, float)
    draws *= scale
    return draws


@r_function
def rgamma(
    n: int, shape: ArrayLike, rate: ArrayLike | None = None, scale: ArrayLike | None = None
) -> FloatArray:
    """`n` gamma draws. Give `rate` or its inverse `scale`; both are 1 by default.

    >>> set_seed(1)
    >>> rgamma(3, shape=2, scale=10).round(1)
    array([ 8.3, 35.7, 34.6])
    """
    from rstylemodels._r.samplers import gammas

    if rate is not None and scale is not None:
        raise TypeError("give rate or scale, but not both.")
    count = draw_count("n", n)
    if scale is None:
        scales = 1 / _positive("rate", 1 if rate is None else rate, count)
    else:
        scales = _parameter("scale", scale, count)
    shapes = _parameter("shape", shape, count) * (scales > 0)  # R makes no draw for a sure zero
    draws = _drawn(gammas, count, float, shapes)
    draws *= scales
    return draws


def _parameter(argument: str, value: ArrayLike, count: int, high: float = math.inf) -> FloatArray:
    """One value for every draw, or one for each."""
    values = np.atleast_1d(recycled(argument, value, count))
    if len(values) and not 0 <= values.min() <= values.max() <= high:
        limits = f"be from 0 to {high:.10g}" if math.isfinite(high) else "not be negative"
        raise ValueError(f"{argument} must {limits}.")
    return values


def _positive(argument: str, value: ArrayLike, count: int) -> FloatArray:
    values = np.atleast_1d(recycled(argument, value, count))
    if np.any(values <= 0):
        raise ValueError(f"{argument} must be above 0.")
    return values


def _drawn(
    sampler: Callable[..., None], count: int, dtype: Any, *parameters: FloatArray
) -> FloatArray:
    from rstylemodels._r.scalar_draws import BLOCK

    out = np.empty(count, dtype)
    with current_stream().lent(np.zeros(1, BLOCK)[0]) as state:
        for start in range(0, count, _BATCH):
            rows = slice(start, start + _BATCH)
            given = (values if len(values) == 1 else values[rows] for values in parameters)
            sampler(state, out[rows], *given)
    return out
