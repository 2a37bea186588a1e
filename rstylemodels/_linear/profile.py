"""Confidence limits from the profile likelihood, on R's grid and with R's interpolation."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.errors import listing, warn
from rstylemodels._fit.blocks import transposed
from rstylemodels._fit.regression import fitting_rows
from rstylemodels._linear.refits import Problems, Refitter

if TYPE_CHECKING:
    from rstylemodels._linear.glm import GLM

_USUAL_STEPS, _MOST_STEPS = 5, 9  # to each side of the estimate


def profile_limits(model: GLM, columns: IntArray, tails: FloatArray) -> FloatArray:
    """Where the signed root of the rise in deviance meets the normal quantiles of `tails`."""
    limits = np.full((len(columns), 2), np.nan)
    estimable = np.isin(columns, model.solution.kept)
    if not (estimable.any() and model.dispersion > 0):
        return limits
    df, beyond = model.scale()[1], tails[0] / 4
    reach = -(special.ndtri(beyond) if math.isinf(df) else special.stdtrit(df, beyond))
    profiles = _profiles(model, np.searchsorted(model.solution.kept, columns[estimable]), reach)
    limits[estimable] = [
        _crossings(*pair, special.ndtri(tails)) for pair in zip(*profiles, strict=True)
    ]
    if len(lost := columns[estimable & np.isnan(limits).any(axis=1)]):
        names = listing(model.coefficient_names[j] for j in lost)
        warn(f"a limit is missing for {names}: the likelihood never falls far enough on that side.")
    return limits


def _profiles(model: GLM, chosen: IntArray, reach: float) -> tuple[FloatArray, FloatArray]:
    """For each chosen coefficient, a grid of values and their statistics: NaN beyond `reach`."""
    kept = model.solution.kept
    estimates, root = model.estimates[kept], model.solution.covariance_root[kept]
    rows, response = fitting_rows(model.model_frame, model.response)
    x = transposed(model.design(rows))
    refitter = Refitter(x, model.family, response, rows.offset, model.control)
    # To first order, the other coefficients follow their regression on the one that is moved.
    strides = root[chosen] @ root.T / np.hypot.reduce(root[chosen], axis=1)[:, None]
    strides *= math.sqrt(model.dispersion) * reach / _USUAL_STEPS
    strides, fixed = np.vstack([-strides, strides]), np.tile(chosen, 2)
    places, sides = np.tile(estimates, (len(fixed), 1)), np.arange(len(fixed))
    values = estimates[fixed, None] + strides[sides, fixed, None] * np.arange(_MOST_STEPS + 1)
    roots = np.full(values.shape, np.nan)
    roots[:, 0] = 0
    for step in range(1, _MOST_STEPS + 1):
        if not len(sides := sides[roots[sides, step - 1] < reach]):
            break
        free = np.arange(len(kept)) != fixed[sides, None]
        start = places[sides] + strides[sides]
        fitted, deviances = refitter.fit(Problems(np.tile(kept, (len(sides), 1)), start, free))
        strides[sides], places[sides] = fitted - places[sides], fitted
        roots[sides, step] = np.sqrt(np.maximum(deviances - model.deviance, 0) / model.dispersion)
    (below, above), (falling, rising) = np.split(values, 2), np.split(roots, 2)
    return np.hstack([below[:, :0:-1], above]), np.hstack([-falling[:, :0:-1], rising])


def _crossings(values: FloatArray, roots: FloatArray, levels: FloatArray) -> FloatArray:
    known = ~np.isnan(roots)
    values, roots = values[known], roots[known]
    if len(values) < 4:
        return np.full(len(levels), np.nan)
    grid = np.linspace(0, len(values) - 1, 3 * len(values))
    smooth = _spline(roots, grid)
    order = np.argsort(smooth)
    found = np.interp(levels, smooth[order], grid[order], np.nan, np.nan)
    return np.asarray(values[0] + (values[1] - values[0]) * found)


def _spline(y: FloatArray, at: FloatArray) -> FloatArray:
    """Forsythe, Malcolm and Moler's (1977) cubic spline through `y` at 0, 1, 2, ...

    At each end its third derivative is that of the cubic through the last four points.
    """
    count, bends = len(y), np.diff(y, 2)
    system = 4 * np.eye(count) + np.eye(count, k=1) + np.eye(count, k=-1)
    system[0, :2], system[-1, -2:] = (-1, 1), (-1, 1)
    ends = bends[1] - bends[0], bends[-1] - bends[-2]
    second = np.linalg.solve(system, np.concatenate([ends[:1], 6 * bends, ends[1:]]))
    left = np.minimum(at.astype(int), count - 2)
    t = at - left
    curve = (2 - t) * second[left] + (1 + t) * second[left + 1]
    return np.asarray((1 - t) * y[left] + t * y[left + 1] - t * (1 - t) * curve / 6)
