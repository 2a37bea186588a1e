"""Thin plate regression splines of one variable (Wood 2003, JRSS B 65, 95-114).

The radial function is |r|^3 / 12, so every basis function is a cubic spline. Running sums over the
sorted knots then give products with the kernel, and the basis at any point, in linear time.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import counted, warn
from rstylemodels._base.stream import Stream
from rstylemodels._base.threads import row_blocks
from rstylemodels._formula.values import Value, to_vector
from rstylemodels._smooths.basis import Points
from rstylemodels._smooths.lanczos import leading_eigenpairs
from rstylemodels._smooths.spec import SmoothSpec

MAX_KNOTS = 2000
_CUBE = np.array([1.0, -3.0, 3.0, -1.0]) / 12  # (x - t)^3 / 12, by powers of t


@dataclass(frozen=True, eq=False)
class ThinPlate:
    knots: FloatArray
    pieces: FloatArray  # [power, interval, function]: Taylor coefficients at the interval's knot
    penalty: FloatArray
    null_dimension: int = 2

    def evaluate(self, covariates: Sequence[Value]) -> FloatArray:
        x = to_vector(covariates[0])
        interval = np.searchsorted(self.knots, x, side="right")
        distance = (x - self.knots[np.maximum(interval - 1, 0)])[:, None]
        if not distance.any():
            return self.pieces[0].take(interval, axis=0).T
        values = self.pieces[3].take(interval, axis=0)
        for power in (2, 1, 0):
            values *= distance
            values += self.pieces[power].take(interval, axis=0)
        return values.T

    def penalties(self) -> list[FloatArray]:
        return [self.penalty]


def learn_thin_plate(spec: SmoothSpec, points: Points) -> ThinPlate:
    """The parameterisation is mgcv's, since the meaning of `sp` depends on it."""
    distinct = to_vector(points.covariates[0])
    size, knots = _size(spec, len(distinct)), distinct
    if len(distinct) > MAX_KNOTS:  # mgcv draws these from a stream of its own, seeded with 1
        knots = distinct[np.sort(Stream(1).distinct_integers(len(distinct), MAX_KNOTS))]
    centre = points.counts @ distinct / points.counts.sum()
    unit = np.max(np.abs(knots - centre))
    t = (knots - centre) / unit
    radial, wiggliness = _radial_weights(t, size)
    penalty = np.zeros((size, size))
    penalty[:-2, :-2] = wiggliness / unit**3
    pieces = _pieces(t, radial) / unit ** np.arange(4)[:, None, None]
    raw = ThinPlate(knots, pieces, penalty)
    blocks = row_blocks(len(distinct), 8 * size)
    squares = sum(raw.evaluate([distinct[rows]]) ** 2 @ points.counts[rows] for rows in blocks)
    spreads = np.sqrt(squares / points.counts.sum())
    return replace(raw, pieces=pieces / spreads, penalty=penalty / np.outer(spreads, spreads))


def _size(spec: SmoothSpec, distinct_count: int) -> int:
    size, most = spec.size or 10, min(distinct_count, MAX_KNOTS)
    if size < 3:
        warn(f"k was raised to 3, the least possible, in {spec.label}.")
        size = 3
    if most < 3:
        raise ValueError(
            f"its variable has {counted(most, 'distinct value')}, and a smooth needs at least 3. "
            "Enter it without s()."
        )
    if size > most:
        raise ValueError(
            f"k is {size}, but its variable has {distinct_count} distinct values. "
            f"The largest that fits is k = {most}."
        )
    return size


def _radial_weights(t: FloatArray, size: int) -> tuple[FloatArray, FloatArray]:
    """Each wiggly function's weights on the knots, and the penalty matrix of those functions."""
    powers = t ** np.arange(4)[:, None]
    expansion = _CUBE[:, None] * powers[::-1]

    def kernel_times(vector: FloatArray) -> FloatArray:
        running = (powers * vector).cumsum(axis=1)
        return 2 * np.einsum("pi,pi->i", expansion, running) - running[:, -1] @ expansion

    if size == len(t):
        vectors, kernel = np.eye(size), np.abs(t[:, None] - t) ** 3 / 12
    else:
        values, vectors = leading_eigenpairs(kernel_times, len(t), size)
        kernel = np.diag(values)
    # Weights must be orthogonal to the straight lines. Reflect those two onto the last axes.
    free = np.linalg.qr((powers[:2] @ vectors).T[::-1], mode="complete").Q[::-1, :1:-1]
    return vectors @ free, free.T @ kernel @ free


def _pieces(t: FloatArray, radial: FloatArray) -> FloatArray:
    """The wiggly functions, the constant and the line, on the intervals that the knots make."""
    running = np.zeros((4, len(t) + 1, radial.shape[1]))
    np.cumsum((t ** np.arange(4)[:, None])[:, :, None] * radial, axis=1, out=running[:, 1:])
    cubic, square, linear, constant = _CUBE[:, None, None] * (2 * running - running[:, -1:])
    cubic[[0, -1]] = square[[0, -1]] = 0  # exactly straight beyond the knots
    at = np.concatenate([t[:1], t])[:, None]
    pieces = np.zeros((4, len(at), radial.shape[1] + 2))
    pieces[0, :, :-2] = ((cubic * at + square) * at + linear) * at + constant
    pieces[1, :, :-2] = (3 * cubic * at + 2 * square) * at + linear
    pieces[2, :, :-2] = 3 * cubic * at + square
    pieces[3, :, :-2] = cubic
    pieces[0, :, -2], pieces[0, :, -1], pieces[1, :, -1] = 1, at[:, 0], 1
    return pieces
