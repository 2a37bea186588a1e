"""The radial functions of thin plate splines: products with their matrix, and bases from them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._runtime.threads import parallel_map
from rstylemodels._smooths.basis import Basis, Piecewise

_TILE_CELLS = 1 << 15  # distances in hand at once, so that they stay in cache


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
        self.knots, degree = knots[0], 2 * order - 1
        self.unit = np.max(np.abs(self.knots - centre))
        self.powers = ((self.knots - centre) / self.unit) ** np.arange(degree + 1)[:, None]
        self.polynomials, self.penalty_scale = self.powers[:order], self.unit**-degree
        binomials = [(-1) ** j * math.comb(degree, j) for j in range(degree + 1)]
        self.binomials = _coefficient(order, 1) * np.array(binomials)  # (x - t)^degree, by t's
        self.expansion = self.binomials[:, None] * self.powers[::-1]

    def times(self, vector: FloatArray) -> FloatArray:
        running = (self.powers * vector).cumsum(axis=1)
        return 2 * np.einsum("pi,pi->i", self.expansion, running) - running[:, -1] @ self.expansion

    def basis(self, weights: FloatArray) -> Piecewise:
        """The wiggly functions that have these weights on the knots, and then the polynomials."""
        order, (count, wiggly) = len(self.polynomials), weights.shape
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
class Radial(Basis, kind="radial"):
    """Combinations of a radial function at each knot and of some polynomials."""

    knots: FloatArray  # less the centre; a row for each variable
    centre: FloatArray
    order: int
    weights: FloatArray  # a row for each knot, and then for each polynomial

    @property
    def width(self) -> int:
        return self.weights.shape[1]

    def evaluate(self, variables: Sequence[FloatArray]) -> FloatArray:
        x, count = np.array(variables) - self.centre[:, None], self.knots.shape[1]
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
        self.knots, self.centre, self.order = knots - centre[:, None], centre, order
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

    def basis(self, weights: FloatArray) -> Radial:
        nulls = len(self.polynomials)
        whole = np.pad(weights, (0, nulls))
        whole[-nulls:, -nulls:] = np.eye(nulls)
        return Radial(self.knots, self.centre, self.order, whole)


class _Distances:
    """Squared distances come from one matrix product, with the squared lengths appended."""

    def __init__(self, x: FloatArray, knots: FloatArray, order: int) -> None:
        (self.dimension, count), self.order = x.shape, order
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
    return np.array([np.prod(x ** powers[:, None], axis=0) for powers in _powers(len(x), order)])


def _powers(dimension: int, order: int) -> IntArray:
    chosen = itertools.combinations_with_replacement(range(dimension + 1), order - 1)
    powers = np.array([np.bincount((*c, dimension), minlength=dimension)[:-1] for c in chosen])
    return powers[np.lexsort(powers.T)]
