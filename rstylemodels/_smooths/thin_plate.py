"""Thin plate regression splines (Wood 2003, JRSS B 65, 95-114).

The parameterisation is mgcv's, since the meaning of `sp` depends on it.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._r.numbers import format_number
from rstylemodels._r.stream import Stream
from rstylemodels._smooths.basis import Spline, basis_size
from rstylemodels._smooths.kernels import LineKernel, SpaceKernel
from rstylemodels._smooths.lanczos import leading_eigenpairs
from rstylemodels._smooths.points import Points, distinct_points
from rstylemodels._smooths.spec import MarginSpec


def learn_thin_plate(spec: MarginSpec, points: Points, knots: FloatArray | None) -> Spline:
    dimension, centre = len(points.columns), points.columns @ points.shares
    order = _order(spec, dimension)
    nulls = math.comb(order + dimension - 1, dimension)
    size = basis_size(spec, nulls + (8, 27, 100)[min(dimension, 3) - 1], nulls + 1, len(points))
    knots = (
        _subsample(points, centre, spec) if knots is None else distinct_points(list(knots)).columns
    )
    if size > knots.shape[1]:
        raise ValueError(f"k is {size}, but there are only {knots.shape[1]} knots.")
    kernel = (LineKernel if dimension == 1 else SpaceKernel)(knots, centre, order)
    weights, wiggliness = _radial_weights(kernel, size)
    penalty = np.zeros((size, size))
    penalty[:-nulls, :-nulls] = wiggliness * kernel.penalty_scale
    raw = Spline.at(points, kernel.basis(weights), penalty, nulls, np.eye(size)[-nulls])
    spreads = np.sqrt(raw.table**2 @ points.shares)
    if not spreads.all():
        raise ValueError("one of its variables is constant.")
    spline = raw.mixed(np.diag(1 / spreads))
    return _wiggly_part(spline, points) if spec.order[1:] == (0,) else spline


def _order(spec: MarginSpec, dimension: int) -> int:
    """Of the derivative that is penalised. By default, the least that looks smooth."""
    order = next(iter(spec.order), None)
    if order and 2 * order <= dimension:
        raise ValueError(f"m must be at least {dimension // 2 + 1} for {dimension} variables.")
    if any(spec.order[1:]):
        raise ValueError("the second number in m can only be 0, which drops the polynomial part.")
    return order or (dimension + 1) // 2 + 1


def _subsample(points: Points, centre: FloatArray, spec: MarginSpec) -> FloatArray:
    """mgcv draws from a stream of its own. Points of several variables it first sorts as text."""
    if len(points) <= spec.most_knots:
        return points.columns
    drawn = Stream(spec.seed).distinct_integers(len(points), spec.most_knots)
    if len(centre) > 1:
        drawn = _text_order(points.columns[0] - centre[0], points.columns[1:].T - centre[1:])[drawn]
    return points.columns[:, np.sort(drawn)]


def _text_order(first: FloatArray, others: FloatArray) -> IntArray:
    """The other variables matter only where the first is tied."""
    columns = [first] if np.diff(first).all() else [first, *others.T]
    keys = []
    for column in columns:
        values, index = np.unique(column, return_inverse=True)
        texts = [
            f"{v:.15g}" if 1e-3 < abs(v) < 1e5 else format_number(v, 15) for v in values.tolist()
        ]
        keys.append(np.argsort(np.argsort(np.array(texts, dtype=bytes)))[index])
    return np.lexsort(keys[::-1])


def _radial_weights(kernel: LineKernel | SpaceKernel, size: int) -> tuple[FloatArray, FloatArray]:
    """Each wiggly function's weights on the knots, and the penalty matrix of those functions."""
    nulls, knot_count = kernel.polynomials.shape
    if size == knot_count:
        vectors = np.eye(size)
        reduced = np.array([kernel.times(vector) for vector in vectors])
    else:
        values, vectors = leading_eigenpairs(kernel.times, knot_count, size)
        reduced = np.diag(values)
    # Weights must be orthogonal to the polynomials. Reflect those onto the last axes.
    overlaps = (kernel.polynomials @ vectors).T[::-1]
    # Symmetric knots make half of these zero. The sign of their rounding error must not choose the
    # reflection, since the penalty's scale, and so the meaning of `sp`, follows from it.
    overlaps[np.abs(overlaps) < 1e-9 * np.abs(overlaps).max(axis=0)] = 0
    rotation = np.linalg.qr(overlaps, mode="complete").Q
    free = rotation[::-1, : nulls - 1 : -1]
    return vectors @ free, free.T @ reduced @ free


def _wiggly_part(spline: Spline, points: Points) -> Spline:
    """Without the polynomials, and centred."""
    count = spline.basis.width - spline.null_dimension
    mixing = np.eye(spline.basis.width, count)
    mixing[count] = -spline.table[:count] @ points.shares
    return replace(spline.mixed(mixing), null_dimension=0)
