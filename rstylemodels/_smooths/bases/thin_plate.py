"""Thin plate regression splines (Wood 2003, JRSS B 65, 95-114).

The parameterisation is mgcv's, since the meaning of `sp` depends on it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import blas

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._formula.functions.registry import integer
from rstylemodels._r.numbers import format_number
from rstylemodels._r.stream import Stream
from rstylemodels._runtime.threads import parallel_map
from rstylemodels._smooths.basis import MarginSpec, register
from rstylemodels._smooths.lanczos import leading_eigenpairs
from rstylemodels._smooths.margins import Functions
from rstylemodels._smooths.points import Points, distinct_points
from rstylemodels._smooths.spline import Piecewise, Spline, SplineBasis, basis_size

_TILE_CELLS = 1 << 15  # distances in hand at once, so that they stay in cache


def learn_thin_plate(spec: MarginSpec, points: Points, knots: FloatArray | None) -> Spline:
    dimension = len(points.columns)
    centre = points.columns @ points.shares
    order = _order(spec, dimension)
    nulls = math.comb(order + dimension - 1, dimension)
    size = basis_size(spec, nulls + 1, len(points), polynomials=nulls)
    knots = (
        _subsample(points, centre, spec) if knots is None else distinct_points(list(knots)).columns
    )
    if size > knots.shape[1]:
        raise ValueError(f"k is {size}, but there are only {knots.shape[1]} knots.")
    kernel = (LineKernel if dimension == 1 else SpaceKernel)(knots, centre, order)
    weights, wiggliness = _radial_weights(kernel, size)
    penalty = np.zeros((size, size))
    penalty[:-nulls, :-nulls] = wiggliness * kernel.penalty_scale
    functions = kernel.functions(weights)
    raw = Spline.at(points, functions, penalty, null_dimension=nulls, constant=np.eye(size)[-nulls])
    root_mean_squares = np.sqrt(raw.table**2 @ points.shares)
    if not root_mean_squares.all():
        raise ValueError("one of its variables is constant.")
    spline = raw.mixed(np.diag(1 / root_mean_squares))
    return _wiggly_part(spline) if spec.m[1:] == (0,) else spline


def _order(spec: MarginSpec, dimension: int) -> int:
    """`m` is the order of the penalised derivative; by default, the least that looks smooth."""
    order = next(iter(spec.m), None)
    if order and 2 * order <= dimension:
        raise ValueError(f"m must be at least {dimension // 2 + 1} for {dimension} variables.")
    if any(spec.m[1:]):
        raise ValueError("the second number in m can only be 0, which drops the polynomial part.")
    return order or (dimension + 1) // 2 + 1


def _subsample(points: Points, centre: FloatArray, spec: MarginSpec) -> FloatArray:
    """mgcv draws from a stream of its own. Points of several variables it first sorts as text."""
    most = spec.xt.get("max.knots", 2000)
    if len(points) <= most:
        return points.columns
    drawn = Stream(spec.xt.get("seed", 1)).distinct_integers(len(points), most)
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


def _wiggly_part(spline: Spline) -> Spline:
    """Without the polynomials, and centred."""
    count = spline.functions.width - spline.null_dimension
    mixing = np.eye(spline.functions.width, count)
    mixing[count] = -spline.table[:count] @ spline.points.shares
    return replace(spline.mixed(mixing), null_dimension=0)


def _coefficient(m: int, d: int) -> float:
    """Of the radial function, for derivatives of order m in d dimensions (Wood 2003, section 2)."""
    common = 4**m * math.pi ** (d / 2) * math.factorial(m - 1)
    if d % 2:
        return math.gamma(d / 2 - m) / common
    return float(2 * (-1) ** (m + 1 + d // 2) / (common * math.factorial(m - d // 2)))


class LineKernel:
    """For one variable the radial function is an odd power of the distance.

    Every basis function is then a spline. Running sums over the sorted knots give products with the
    matrix, and the basis at any point, in linear time.
    """

    def __init__(self, knots: FloatArray, centre: FloatArray, order: int) -> None:
        self.knots = knots[0]
        degree = 2 * order - 1
        self.unit = np.max(np.abs(self.knots - centre))
        self.powers = ((self.knots - centre) / self.unit) ** np.arange(degree + 1)[:, None]
        self.polynomials = self.powers[:order]
        self.penalty_scale = self.unit**-degree
        binomials = [(-1) ** j * math.comb(degree, j) for j in range(degree + 1)]
        self.binomials = _coefficient(order, 1) * np.array(binomials)  # (x - t)^degree, by t's
        self.expansion = self.binomials[:, None] * self.powers[::-1]

    def times(self, vector: FloatArray) -> FloatArray:
        running = (self.powers * vector).cumsum(axis=1)
        return 2 * np.einsum("pi,pi->i", self.expansion, running) - running[:, -1] @ self.expansion

    def functions(self, weights: FloatArray) -> Piecewise:
        """The wiggly functions that have these weights on the knots, and then the polynomials."""
        order = len(self.polynomials)
        count, wiggly = weights.shape
        running = np.zeros((2 * order, count + 1, wiggly))
        np.cumsum(self.powers[:, :, None] * weights, axis=1, out=running[:, 1:])
        pieces = np.zeros((2 * order, count + 1, wiggly + order))
        pieces[::-1, :, :wiggly] = self.binomials[:, None, None] * (2 * running - running[:, -1:])
        pieces[order:, [0, -1]] = 0  # beyond the knots, the higher powers cancel exactly
        pieces[np.arange(order), :, wiggly + np.arange(order)] = 1
        at = np.concatenate([self.powers[1, :1], self.powers[1]])[:, None]
        for lowest in range(2 * order - 1):  # Horner's shift of origin to each interval's knot
            for power in reversed(range(lowest, 2 * order - 1)):
                pieces[power] += at * pieces[power + 1]
        return Piecewise(self.knots, pieces / self.unit ** np.arange(2 * order)[:, None, None])


@dataclass(frozen=True, eq=False)
class Radial(Functions, kind="radial"):
    """Combinations of a radial function at each knot and of some polynomials."""

    knots: FloatArray  # less the centre; a row for each variable
    centre: FloatArray
    order: int
    weights: FloatArray  # a row for each knot, and then for each polynomial

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    def evaluate(self, variables: Sequence[FloatArray]) -> FloatArray:
        x = np.array(variables) - self.centre[:, None]
        count = self.knots.shape[1]
        values = _monomials(x, self.order).T @ self.weights[count:]
        distances = _Distances(x, self.knots, self.order)
        for rows in distances.tiles:
            values[rows] += distances.radial(rows) @ self.weights[:count]
        return values.T

    def mixed(self, mixing: FloatArray) -> Radial:
        return replace(self, weights=self.weights @ mixing)


class SpaceKernel:
    """For several variables the matrix is formed."""

    penalty_scale = 1.0

    def __init__(self, knots: FloatArray, centre: FloatArray, order: int) -> None:
        self.knots = knots - centre[:, None]
        self.centre = centre
        self.order = order
        self.polynomials = _monomials(self.knots, order)
        self.matrix = np.zeros((knots.shape[1],) * 2)  # only the lower triangle is filled
        distances = _Distances(self.knots, self.knots, order)

        def fill(tiles: list[slice]) -> None:
            for rows in tiles:
                self.matrix[rows, : rows.stop] = distances.radial(rows, rows.stop)

        tiles = distances.tiles
        list(parallel_map(fill, [tiles[i : i + 16] for i in range(0, len(tiles), 16)]))

    def times(self, vector: FloatArray) -> FloatArray:
        return blas.dsymv(1.0, self.matrix.T, vector)

    def functions(self, weights: FloatArray) -> Radial:
        nulls = len(self.polynomials)
        whole = np.pad(weights, (0, nulls))
        whole[-nulls:, -nulls:] = np.eye(nulls)
        return Radial(self.knots, self.centre, self.order, whole)


class _Distances:
    """Squared distances come from one matrix product, with the squared lengths appended."""

    def __init__(self, x: FloatArray, knots: FloatArray, order: int) -> None:
        self.dimension, count = x.shape
        self.order = order
        self.left = np.column_stack([*x, np.sum(x**2, axis=0), np.ones(count)])
        self.right = np.vstack([-2 * knots, np.ones(knots.shape[1]), np.sum(knots**2, axis=0)])
        size = max(_TILE_CELLS // knots.shape[1], 1)
        self.tiles = [slice(i, min(i + size, count)) for i in range(0, count, size)]

    def radial(self, rows: slice, knot_count: int | None = None) -> FloatArray:
        squares = self.left[rows] @ self.right[:, :knot_count]
        np.maximum(squares, 1e-100, out=squares)
        is_odd = self.dimension % 2
        values = np.sqrt(squares) if is_odd else np.log(squares)
        for _ in range(self.order - (self.dimension + 1) // 2):
            values *= squares
        values *= _coefficient(self.order, self.dimension) / (2 - is_odd)
        return values


def _monomials(x: FloatArray, order: int) -> FloatArray:
    """Those of degree below `order`, with the first variable's power changing fastest."""
    chosen = itertools.combinations_with_replacement(range(len(x) + 1), order - 1)
    powers = np.array([np.bincount((*c, len(x)))[:-1] for c in chosen])
    return np.array([np.prod(x ** own[:, None], axis=0) for own in powers[np.lexsort(powers.T)]])


THIN_PLATE = SplineBasis(
    code="tp",
    title="TPRS",
    learn=learn_thin_plate,
    default_k=(8, 27, 100),  # besides the polynomials
    xt=dict.fromkeys(("max.knots", "seed"), partial(integer, low=1)),
    is_multivariate=True,
)
register(THIN_PLATE)
register(
    replace(
        THIN_PLATE, code="ts", title="TPRS (shrink)", shrinkage=partial(np.full, fill_value=0.1)
    )
)
