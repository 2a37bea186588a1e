"""B-splines with a penalty on differences (Eilers and Marx 1996, Statistical Science 11, 89-121)."""

from __future__ import annotations

import math

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.splines import spline_values
from rstylemodels._smooths.basis import (
    Piecewise,
    Spline,
    basis_size,
    checked_knots,
    require_within,
    with_straight_tails,
)
from rstylemodels._smooths.points import Points
from rstylemodels._smooths.spec import MarginSpec


def learn_p_spline(spec: MarginSpec, points: Points, knots: FloatArray | None) -> Spline:
    (degree, order), x = _orders(spec), points.columns[0]
    size = basis_size(spec, 10, max(degree, order) + 1, math.inf)
    knots = _ends(x) if knots is None else checked_knots(knots[0], [size + degree + 1, 2])
    if len(knots) == 2:
        require_within(x, *knots)
        low, high = knots + np.array([-0.001, 0.001]) * np.ptp(knots)
        knots = low + (high - low) / (size - degree) * np.arange(-degree, size + 1)
    require_within(x, knots[degree], knots[size])
    differences = np.diff(np.eye(size), order, axis=0)
    basis = _piecewise(knots, np.eye(size), degree, is_periodic=False)
    return Spline.at(points, basis, differences.T @ differences, order, np.ones(size))


def learn_cyclic_p_spline(spec: MarginSpec, points: Points, knots: FloatArray | None) -> Spline:
    (degree, order), x = _orders(spec), points.columns[0]
    size = basis_size(spec, 10, max(degree, order) + 1, math.inf)
    knots = _ends(x) if knots is None else checked_knots(knots[0], [size + 1, 2])
    require_within(x, knots[0], knots[-1])
    if len(knots) == 2:
        knots = np.linspace(knots[0], knots[1], size + 1)
    turns, places = np.divmod(np.arange(-degree, size + degree + 1), size)
    identity, extended = np.eye(size), knots[places] + turns * np.ptp(knots)
    differences = np.linalg.matrix_power(np.roll(identity, 1, axis=1) - identity, order)
    basis = _piecewise(
        extended, identity[np.arange(size + degree) % size], degree, is_periodic=True
    )
    return Spline.at(points, basis, differences.T @ differences, min(order, 1), np.ones(size))


def _orders(spec: MarginSpec) -> tuple[int, int]:
    """The degree of the spline and the order of the differences."""
    basis, penalty = [2 if m is None else m for m in (spec.order or (None,)) * 2][:2]
    return basis + 1, penalty


def _ends(distinct: FloatArray) -> FloatArray:
    if len(distinct) < 2:
        raise ValueError("its variable is constant.")
    return distinct[[0, -1]]


def _piecewise(knots: FloatArray, weights: FloatArray, degree: int, is_periodic: bool) -> Piecewise:
    inner = knots[degree:-degree]
    pieces = [
        spline_values(knots, weights, degree, inner, power) / math.factorial(power)
        for power in range(degree + 1)
    ]
    return with_straight_tails(inner, np.array(pieces), is_periodic)
