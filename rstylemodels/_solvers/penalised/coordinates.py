"""Coefficients in which the penalties are diagonal, and any smoothing parameters are safe to use."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from rstylemodels._base.arrays import EPSILON, FloatArray, IntArray, qr_triangle
from rstylemodels._smooths.smooth import Smooth
from rstylemodels._solvers.least_squares import independent_columns, triangular_inverse
from rstylemodels._solvers.penalised.columns import Columns
from rstylemodels._solvers.penalised.matrices import block_diagonal, invert
from rstylemodels._solvers.penalised.penalties import Penalties


class _Axes(NamedTuple):
    """One smooth's share of the coordinates. Vectors are columns, in its own coefficients."""

    free: FloatArray
    penalised: FloatArray
    duals: FloatArray  # these read the penalised coordinates off its coefficients
    diagonals: FloatArray  # for each smoothing parameter, its weight on each coordinate and extra
    extras: FloatArray  # combinations of the coordinates, for penalties that aren't diagonal


class Coordinates:
    """First the unpenalised directions, then each smooth's penalised ones, and last the sparse.

    The first are made orthonormal over the data, and the next orthogonal to them. A huge smoothing
    parameter then can't leak into what it doesn't penalise, and a badly scaled column does no harm.

    A penalty is a weighted sum of squares of the coordinates. Only a tensor product of three or
    more margins can need `extras`: further combinations to square.
    """

    def __init__(self, layout: Columns, penalties: Penalties, triangle: FloatArray) -> None:
        placed = sorted(layout.placed, key=lambda pair: pair[0].is_sparse)
        axes = [_axes(smooth, span, penalties) for smooth, span in placed]
        dense, parametric = (
            axes[: len(layout.dense.placed)],
            np.eye(layout.width - sum(s.width for s, _ in placed)),
        )
        free = block_diagonal(parametric, *(a.free for a in dense))
        penalised = block_diagonal(parametric[:, :0], *(a.penalised for a in dense))
        self._duals = block_diagonal(parametric[:, :0], *(a.duals for a in dense))
        self._penalised, self._is_sparse = penalised, layout.is_sparse
        self.null_dimension = free.shape[1]  # counting any that are aliased
        self._whiten(free, penalised, triangle)
        self.width = self.dense_to_model.shape[1] + int(layout.is_sparse.sum())
        unpenalised = np.zeros((len(penalties.given), self.free_count))
        counts = [a.extras.shape[1] for a in axes]
        on_axes = [a.diagonals[:, :count] for a, count in zip(axes, counts, strict=True)]
        on_extras = [a.diagonals[:, count:] for a, count in zip(axes, counts, strict=True)]
        self.diagonals = np.hstack([unpenalised, *on_axes, *on_extras])
        self.extras = block_diagonal(unpenalised[:0], *(a.extras for a in axes))

    def _whiten(self, free: FloatArray, penalised: FloatArray, triangle: FloatArray) -> None:
        rotated = qr_triangle(triangle @ np.hstack([free, penalised]))
        kept, reduced = independent_columns(rotated, free.shape[1], 1e-7)
        count = self.free_count = len(kept)
        upper = reduced[:count, :count]
        overlap = reduced[:count, reduced.shape[1] - penalised.shape[1] :]
        from_free = upper @ free[:, kept].T + overlap @ self._duals.T
        self._dense_from_model = np.vstack([from_free, self._duals.T])
        self._overlap = overlap
        self._free, self._kept, self._triangle = free, kept, triangle
        if count:
            penalised = penalised - free[:, kept] @ solve_triangular(upper, overlap)
        self.dense_to_model = np.hstack([free[:, kept] @ triangular_inverse(upper), penalised])
        self.log_jacobian = -float(np.log(np.abs(np.diag(upper))).sum())

    def undetermined(self) -> tuple[IntArray, FloatArray]:
        """The directions that neither the rows nor a penalty settle, and the coefficient that each
        is named after."""
        kept, lost = self._free[:, self._kept], np.delete(self._free, self._kept, axis=1)
        rotation = np.linalg.qr(self._triangle @ kept)
        aliases = triangular_inverse(rotation.R) @ rotation.Q.T @ self._triangle @ lost
        dense, directions = ~self._is_sparse, np.zeros((lost.shape[1], len(self._is_sparse)))
        directions[:, dense] = (lost - kept @ aliases).T
        return np.flatnonzero(dense)[np.abs(lost).argmax(axis=0)], directions

    def _spread(self, dense: FloatArray, working: FloatArray) -> FloatArray:
        result = np.empty((len(self._is_sparse), *working.shape[1:]))
        result[~self._is_sparse] = dense @ working[: dense.shape[1]]
        result[self._is_sparse] = working[dense.shape[1] :]
        return result

    def coefficients(self, working: FloatArray) -> FloatArray:
        """The model's own, for a vector of coordinates or for each column of a matrix."""
        return self._spread(self.dense_to_model, working)

    def covariance(self, working: FloatArray) -> FloatArray:
        return self.coefficients(self.coefficients(working).T)

    def information(self, working: FloatArray) -> FloatArray:
        dense = self._dense_from_model.T
        return self._spread(dense, self._spread(dense, working).T)

    @cached_property
    def penalised_span(self) -> FloatArray:
        """The directions that are orthogonal, in the model's coefficients, to the unpenalised."""
        span = np.eye(self.width)[:, self.free_count :]
        span[: self.free_count, : self._overlap.shape[1]] = self._overlap
        return span

    def lifted(self, matrix: FloatArray) -> FloatArray:
        """A symmetric matrix on the coordinates, extended to the extras."""
        if not len(self.extras):
            return matrix
        mixed = self.extras @ matrix
        return np.block([[matrix, mixed.T], [mixed, mixed @ self.extras.T]])

    def penalty(self, weights: FloatArray) -> FloatArray:
        matrix = np.diag(weights[: self.width])
        return (
            matrix + self.extras.T * weights[self.width :] @ self.extras
            if len(self.extras)
            else matrix
        )

    def penalty_times(self, weights: FloatArray, vectors: FloatArray) -> FloatArray:
        """Penalties times vectors, which broadcast against each other but for the last axis."""
        products = weights[..., : self.width] * vectors
        if len(self.extras):
            products += (weights[..., self.width :] * (vectors @ self.extras.T)) @ self.extras
        return products

    def log_determinant(self, weights: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Of the total penalty over its range, with derivatives by the log of each row's scale."""
        total, own = weights.sum(axis=0), slice(self.free_count, self.width)
        if len(self.extras):
            inverse = np.zeros((self.width, self.width))
            inverse[own, own], value = invert(self.penalty(total)[own, own])
            lifted = self.lifted(inverse)
            gradient, overlaps = weights @ np.diag(lifted), weights @ lifted**2 @ weights.T
        else:
            value, shares = float(np.log(total[own]).sum()), weights[:, own] / total[own]
            gradient, overlaps = shares.sum(axis=1), shares @ shares.T
        return value, gradient, np.diag(gradient) - overlaps


def _axes(smooth: Smooth, span: slice, penalties: Penalties) -> _Axes:
    own = [p for p in penalties.items if p.span == span and penalties.given[p.parameter] != 0]
    matrices, width = [penalty.matrix for penalty in own], smooth.width
    if smooth.is_sparse:
        if len(own) < len(smooth.penalties):
            raise ValueError(
                f"to leave {smooth.label} unpenalised, give sp = 0 in the term itself."
            )
        nothing = np.zeros((0, 0))
        axes = _Axes(
            nothing, nothing, nothing, np.array(list(map(np.diag, matrices))), np.zeros((0, width))
        )
    elif own:
        is_whole = len(own) == len(smooth.penalties)
        axes = _diagonalised(matrices, smooth.null_dimension if is_whole else None)
    else:
        nothing = np.zeros((width, 0))
        axes = _Axes(np.eye(width), nothing, nothing, np.zeros((0, 0)), np.zeros((0, 0)))
    diagonals = np.zeros((len(penalties.given), axes.diagonals.shape[1]))
    diagonals[[penalty.parameter for penalty in own]] = axes.diagonals
    return axes._replace(diagonals=diagonals)


def _diagonalised(matrices: list[FloatArray], null_dimension: int | None) -> _Axes:
    """Whiten the sum of the penalties; one rotation then serves them all, if any does."""
    sizes = np.array([np.linalg.norm(matrix) for matrix in matrices])
    stack = np.array(matrices) / sizes[:, None, None]
    values, vectors = np.linalg.eigh(stack.sum(axis=0))
    nulls = len(values) - _rank(values) if null_dimension is None else null_dimension
    free, vectors, roots = vectors[:, :nulls], vectors[:, nulls:], np.sqrt(values[nulls:])
    count = len(roots)
    if len(stack) == 1:
        return _Axes(free, vectors, vectors, sizes[:, None] * values[nulls:], np.zeros((0, count)))
    ranks = [_rank(own) for own in np.linalg.eigvalsh(stack)]
    stack = (vectors / roots).T @ stack @ (vectors / roots)
    rotation = np.linalg.eigh(np.tensordot(np.sqrt(np.arange(len(stack))), stack, 1))[1]
    stack = rotation.T @ stack @ rotation
    diagonals, extras = np.einsum("kii->ki", stack).copy(), np.zeros((0, count))
    if np.abs(stack - diagonals[:, None] * np.eye(count)).max() < 1e-7:
        for diagonal, rank in zip(diagonals, ranks, strict=True):
            diagonal[np.argsort(diagonal)[: count - rank]] = 0
    else:
        pairs = [
            (v[-r:], u[:, -r:].T) for v, u, r in zip(*np.linalg.eigh(stack), ranks, strict=True)
        ]
        diagonals = np.hstack([0 * diagonals, block_diagonal(*(v[None] for v, _ in pairs))])
        extras = np.vstack([u for _, u in pairs])
    penalised, duals = vectors / roots @ rotation, vectors * roots @ rotation
    return _Axes(free, penalised, duals, sizes[:, None] * np.maximum(diagonals, 0), extras)


def _rank(eigenvalues: FloatArray) -> int:
    return int(np.count_nonzero(eigenvalues > eigenvalues[-1] * EPSILON**0.85))
