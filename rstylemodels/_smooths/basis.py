"""What a kind of basis provides, and the form that every spline of one variable takes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.errors import counted, warn
from rstylemodels._base.schema import Saveable, Schema, fields_of
from rstylemodels._runtime.threads import parallel_map, row_blocks
from rstylemodels._smooths.points import Points
from rstylemodels._smooths.spec import MarginSpec


class Basis(Saveable):
    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def evaluate(self, variables: Sequence[FloatArray]) -> FloatArray:
        """One row for each basis function, and one column for each point."""

    @abstractmethod
    def mixed(self, mixing: FloatArray) -> Basis:
        """The basis whose functions are the combinations in the columns of `mixing`."""

    def to_schema(self) -> Schema:
        return fields_of(self)

    @classmethod
    def from_schema(cls, schema: Schema) -> Self:
        return cls(**schema)


@dataclass(frozen=True, eq=False)
class Piecewise(Basis, kind="piecewise"):
    """Polynomials between knots, and beyond them unless the functions are periodic."""

    knots: FloatArray
    pieces: FloatArray  # [power, interval, function]: Taylor coefficients at the interval's knot
    is_periodic: bool = False

    @property
    def width(self) -> int:
        return self.pieces.shape[2]

    @cached_property
    def _by_function(self) -> FloatArray:
        """[function, power from the highest, interval]"""
        return np.ascontiguousarray(self.pieces[::-1].transpose(2, 0, 1))

    def evaluate(self, variables: Sequence[FloatArray]) -> FloatArray:
        [x], knots = variables, self.knots
        if self.is_periodic:
            x = knots[0] + (x - knots[0]) % (knots[-1] - knots[0])
        interval = _intervals(knots, x)
        distance = x - knots.take(interval - 1, mode="clip")
        if not distance.any():
            return self.pieces[0].take(interval, axis=0).T
        if len(x) < 2 * len(knots):
            powers = np.vander(distance, len(self.pieces), increasing=True)
            return np.einsum("pik,ip->ki", self.pieces.take(interval, axis=1), powers)
        # A function at a time, so that its coefficients and its values both stay in cache.
        values, term = np.empty((self.width, len(x))), np.empty(len(x))
        for own, pieces in zip(values, self._by_function, strict=True):
            pieces[0].take(interval, out=own, mode="clip")
            for coefficients in pieces[1:]:
                own *= distance
                own += coefficients.take(interval, out=term, mode="clip")
        return values

    def mixed(self, mixing: FloatArray) -> Piecewise:
        return replace(self, pieces=self.pieces @ mixing)


def _intervals(knots: FloatArray, x: FloatArray) -> IntArray:
    """How many knots are at or below each value. An even grid spares most values a search."""
    if len(x) < 2 * len(knots):
        return np.searchsorted(knots, x, side="right")
    count = max(len(x), 1024)

    def cells(values: FloatArray) -> IntArray:
        places = (values - knots[0]) * (count / (knots[-1] - knots[0]))
        return np.fmin(np.fmax(places, 0), count - 1).astype(np.intp)

    inside = np.bincount(cells(knots))
    own = cells(x)
    intervals = (np.cumsum(inside) - inside).take(own)
    intervals += knots.take(intervals) <= x
    crowded = np.flatnonzero((inside > 1).take(own))
    intervals[crowded] = np.searchsorted(knots, x[crowded], side="right")
    return intervals


def with_straight_tails(knots: FloatArray, pieces: FloatArray, is_periodic: bool) -> Piecewise:
    """From Taylor coefficients at every knot, a spline that goes on along its end tangents."""
    pieces = np.concatenate([pieces[:, :1], pieces], axis=1)
    pieces[2:, [0, -1]] = 0
    return Piecewise(knots, pieces, is_periodic)


@dataclass(frozen=True, eq=False)
class Spline:
    """A basis as it is learned: with its penalty, and its values at the training points."""

    basis: Basis
    penalty: FloatArray
    null_dimension: int  # how many directions the penalty leaves alone
    constant: FloatArray | None  # the coefficients of the function 1, if it is in the basis
    table: FloatArray

    @classmethod
    def at(
        cls, points: Points, basis: Basis, penalty: FloatArray, nulls: int, constant: FloatArray
    ) -> Spline:
        table = np.empty((basis.width, len(points)))

        def fill(rows: slice) -> None:
            table[:, rows] = basis.evaluate(list(points.columns[:, rows]))

        list(
            parallel_map(fill, row_blocks(len(points), 8 * basis.width * len(points.columns) ** 3))
        )
        return cls(basis, penalty, nulls, constant, table)

    def mixed(self, mixing: FloatArray) -> Spline:
        """A `mixing` that is not square is taken to remove the constant."""
        keeps_constant = self.constant is not None and len(mixing) == mixing.shape[1]
        return Spline(
            self.basis.mixed(mixing),
            mixing.T @ self.penalty @ mixing,
            max(self.null_dimension - (len(mixing) - mixing.shape[1]), 0),
            np.linalg.solve(mixing, self.constant) if keeps_constant else None,  # type: ignore[arg-type]
            mixing.T @ self.table,
        )


def orthogonal_to(vector: FloatArray) -> FloatArray:
    return np.linalg.qr(vector[:, None], mode="complete").Q[:, 1:]


def basis_size(spec: MarginSpec, default: int, least: int, distinct_count: float) -> int:
    """`k`, raised to the least that the basis allows, and checked against the data."""
    size = spec.size or max(default, least)
    names = ", ".join(node.text for node in spec.covariates)
    if size < least:
        warn(f"k was raised to {least}, the least possible, for {names}.")
        size = least
    if distinct_count < least:
        raise ValueError(
            f"{names} has {counted(int(distinct_count), 'distinct value')}, and this smooth needs "
            f"at least {least}. Enter it without a smooth."
        )
    if size > distinct_count:
        raise ValueError(
            f"k is {size}, but {names} has {distinct_count} distinct values. "
            f"The largest that fits is k = {distinct_count}."
        )
    return size


def checked_knots(knots: FloatArray, counts: Sequence[int]) -> FloatArray:
    if len(knots) not in counts:
        raise ValueError(
            f"this basis takes {' or '.join(map(str, counts))} knots at this k, not {len(knots)}."
        )
    if len(ordered := np.unique(knots)) < len(knots):
        raise ValueError("a knot is repeated.")
    return ordered


def require_within(x: FloatArray, low: float, high: float) -> None:
    if x[0] < low or x[-1] > high:
        raise ValueError(
            f"the knots span {low:g} to {high:g}, but the data runs from {x[0]:g} to {x[-1]:g}."
        )
