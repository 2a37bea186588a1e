"""Covariances that are consistent under heteroskedasticity and autocorrelation (Zeileis 2004)."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._core.covariance.equations import Equations
from rstylemodels._formula.design import INTERCEPT
from rstylemodels._runtime.memory import require_memory

_NEGLIGIBLE_WEIGHT = 1e-7


def newey_west(
    equations: Equations,
    lag: int | None = None,
    order: IntArray | None = None,
    *,
    prewhite: int = 1,
    adjust: bool = False,
    sandwich: bool = True,
) -> pd.DataFrame:
    """With Bartlett's weights (Newey and West 1987). `order` puts the rows in order of time."""
    outer = equations.outer_factor(sandwich)
    scores = _all_scores(equations)
    scores, recolouring = _prewhitened(scores if order is None else scores[:, order], prewhite)
    if lag is None:
        lag = _automatic_lag(scores[_slopes(equations)].sum(axis=0), equations.count, prewhite)
    weights = 1 - np.arange(min(lag + 1, scores.shape[1])) / (lag + 1)
    total = _weighted_autocovariances(outer @ recolouring @ scores, weights)
    return equations.labelled(total * (equations.count / equations.df_residual if adjust else 1))


def andrews(equations: Equations, prewhite: int) -> pd.DataFrame:
    """With the quadratic spectral kernel (Andrews 1991): R's ``vcovHAC``, or ``kernHAC``."""
    outer = equations.outer_factor(sandwich=True)
    scores, recolouring = _prewhitened(_all_scores(equations), prewhite)
    bandwidth = _andrews_bandwidth(scores[_slopes(equations)])
    angles = 6 * math.pi / 5 * np.arange(1, scores.shape[1]) / bandwidth
    weights = np.append(1, 3 / angles**2 * (np.sin(angles) / angles - np.cos(angles)))
    last = np.flatnonzero(np.abs(weights) > _NEGLIGIBLE_WEIGHT)[-1]
    total = _weighted_autocovariances(outer @ recolouring @ scores, weights[: last + 1])
    return equations.labelled(total * equations.count / equations.df_residual)


def _all_scores(equations: Equations) -> FloatArray:
    require_memory(4 * equations.count * len(equations.names), "the scores of every row")
    scores = equations.scores(slice(0, equations.count))
    if equations.regression is not None:
        # A row that is fitted exactly has only rounding error, which must not enter a regression.
        return np.where(equations.regression.influence().hat == 1, 0.0, scores)
    return scores


def _slopes(equations: Equations) -> list[int]:
    """The scores that choose a bandwidth: not the intercept's, unless it is alone."""
    return [j for j, name in enumerate(equations.names) if name != INTERCEPT] or [0]


def _prewhitened(scores: FloatArray, order: int) -> tuple[FloatArray, FloatArray]:
    """The residuals of a vector autoregression, and what undoes it (Andrews and Monahan 1992)."""
    width, count = scores.shape
    if not order:
        return scores, np.eye(width)
    if count - order <= order * width:
        raise ValueError(f"{count} rows are too few to prewhiten. Pass prewhite=False.")
    lagged = np.vstack([scores[:, order - lag : count - lag] for lag in range(1, order + 1)])
    lengths = np.linalg.norm(lagged, axis=1, keepdims=True)  # so that units can't decide the rank
    lengths[lengths == 0] = 1
    solution = np.linalg.lstsq((lagged / lengths).T, scores[:, order:].T, rcond=None)[0]
    coefficients = (solution / lengths).T
    persistence = coefficients.reshape(width, order, width).sum(axis=1)
    return scores[:, order:] - coefficients @ lagged, np.linalg.inv(np.eye(width) - persistence)


def _automatic_lag(series: FloatArray, count: int, prewhite: int) -> int:
    """Newey and West (1994), equation 2.2."""
    lags = np.arange(1, math.floor((3 if prewhite else 4) * (count / 100) ** (2 / 9)) + 1)
    autocovariances = np.array([series[lag:] @ series[:-lag] for lag in lags])
    spectrum = series @ series + 2 * autocovariances.sum()
    if spectrum == 0:
        return 0
    return math.floor(1.1447 * ((2 * lags @ autocovariances / spectrum) ** 2 * count) ** (1 / 3))


def _andrews_bandwidth(scores: FloatArray) -> float:
    """From a first-order autoregression of each score (Andrews 1991, equations 6.2 and 6.4)."""
    scores = scores[scores[:, :-1].any(axis=1)]
    if not len(scores):  # a perfect fit, for which any bandwidth gives zero
        return 1.0
    earlier = scores[:, :-1] - scores[:, :-1].mean(axis=1, keepdims=True)
    later = scores[:, 1:] - scores[:, 1:].mean(axis=1, keepdims=True)
    rho = (earlier * later).sum(axis=1) / (earlier**2).sum(axis=1)
    variances = ((later - rho[:, None] * earlier) ** 2).mean(axis=1)
    squared_spectra = variances**2 / (1 - rho) ** 4
    alpha = (4 * rho**2 / (1 - rho) ** 4) @ squared_spectra / squared_spectra.sum()
    return float(1.3221 * (alpha * scores.shape[1]) ** (1 / 5))


def _weighted_autocovariances(scores: FloatArray, weights: FloatArray) -> FloatArray:
    """Their sum over lags of either sign. As a convolution, it costs the same for any lag."""
    from scipy import fft

    count = scores.shape[1]
    length = fft.next_fast_len(count + len(weights), real=True)
    window = 2 * fft.rfft(weights, length).real - weights[0]
    smoothed = fft.irfft(fft.rfft(scores, length) * window, length)[:, :count]
    return np.asarray(scores @ smoothed.T)
