"""Cubic splines whose coefficients are their values at the knots.

See Wood (2017), Generalized Additive Models, sections 5.3.1 and 5.3.2.
"""

from __future__ import annotations

import math

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._smooths.basis import Spline, basis_size, checked_knots, with_straight_tails
from rstylemodels._smooths.points import Points
from rstylemodels._smooths.spec import MarginSpec


def learn_cubic(spec: MarginSpec, points: Points, knots: FloatArray | None) -> Spline:
    size = basis_size(spec, 10, 3, len(points))
    knots = _spread(points.columns[0], size) if knots is None else checked_knots(knots[0], [size])
    return _through(knots, np.eye(size), points)


def learn_cyclic(spec: MarginSpec, points: Points, knots: FloatArray | None) -> Spline:
    """Two knots give only the ends of the cycle."""
    x = points.columns[0]
    if knots is not None:
        knots = checked_knots(knots[0], [basis_size(spec, 10, 4, math.inf), 2])
    if knots is None or len(knots) == 2:
        x = x if knots is None else np.union1d(x, knots)
        if knots is not None and (x[0] < knots[0] or x[-1] > knots[1]):
            raise ValueError(f"the data runs outside the cycle from {knots[0]:g} to {knots[1]:g}.")
        knots = _spread(x, basis_size(spec, 10, 4, len(x)))
    identity = np.eye(len(knots) - 1)
    return _through(knots, np.vstack([identity, identity[0]]), points)


def _spread(distinct: FloatArray, count: int) -> FloatArray:
    return np.interp(np.linspace(0, len(distinct) - 1, count), np.arange(len(distinct)), distinct)


def _through(knots: FloatArray, values: FloatArray, points: Points) -> Spline:
    """The splines through the columns of `values`: periodic if those repeat, and else natural."""
    is_periodic, gaps = len(values) > values.shape[1], np.diff(knots)[:, None]
    bending = values if is_periodic else values[:, 1:-1]  # where the curvature is free
    slopes, left, right = np.diff(values, axis=0) / gaps, bending[:-1], bending[1:]
    kinks = (left - right).T @ slopes
    overlap = (left.T @ (gaps * (2 * left + right)) + right.T @ (gaps * (left + 2 * right))) / 6
    solved = np.linalg.solve(overlap, kinks)
    curvature = bending @ solved
    pieces = np.zeros((4, *values.shape))
    pieces[0], pieces[2] = values, curvature / 2
    pieces[1, :-1] = slopes - gaps * (2 * curvature[:-1] + curvature[1:]) / 6
    pieces[1, -1] = slopes[-1] + gaps[-1] * (curvature[-2] + 2 * curvature[-1]) / 6
    pieces[3, :-1] = np.diff(curvature, axis=0) / (6 * gaps)
    basis = with_straight_tails(knots, pieces, is_periodic)
    return Spline.at(points, basis, kinks.T @ solved, 2 - is_periodic, np.ones(basis.width))
