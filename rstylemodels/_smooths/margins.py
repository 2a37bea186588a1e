"""The margins whose product is a smooth: a spline of some variables, or a random effect."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rstylemodels._base.arrays import EPSILON, FloatArray, IntArray
from rstylemodels._base.errors import listing
from rstylemodels._base.schema import Saveable, Schema, restored, saved
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.values import Factor, to_vector
from rstylemodels._smooths.basis import Basis, Spline
from rstylemodels._smooths.cubic import learn_cubic, learn_cyclic
from rstylemodels._smooths.p_splines import learn_cyclic_p_spline, learn_p_spline
from rstylemodels._smooths.points import Points
from rstylemodels._smooths.spec import MarginSpec
from rstylemodels._smooths.thin_plate import learn_thin_plate


@dataclass(frozen=True, eq=False)
class SplineMargin(Saveable, kind="spline margin"):
    variables: tuple[str, ...]
    basis: Basis
    table: FloatArray | None = None  # while fitting: the basis at the distinct points,
    index: IntArray | None = None  # and the point of each row

    @property
    def width(self) -> int:
        return self.basis.width

    def values(self, source: Rows, rows: Any, out: FloatArray | None = None) -> FloatArray:
        if self.table is not None and self.index is not None:
            return self.table.take(self.index[rows], axis=1, out=out, mode="clip")
        variables = [to_vector(source.variables[text][rows]) for text in self.variables]
        values = self.basis.evaluate(variables)
        return np.ascontiguousarray(values) if out is None else np.positive(values, out=out)

    def mixed(self, mixing: FloatArray) -> SplineMargin:
        table = None if self.table is None else mixing.T @ self.table
        return replace(self, basis=self.basis.mixed(mixing), table=table)

    def for_new_rows(self) -> SplineMargin:
        return SplineMargin(self.variables, self.basis)

    def to_schema(self) -> Schema:
        return {"variables": self.variables, "functions": saved(self.basis)}

    @classmethod
    def from_schema(cls, schema: Schema) -> SplineMargin:
        return cls(tuple(schema["variables"]), restored(schema["functions"], Basis))


@dataclass(frozen=True, eq=False)
class RandomMargin(Saveable, kind="level margin"):
    """A coefficient for each combination of its factors' levels, times its numeric variables."""

    variables: tuple[str, ...]
    width: int

    @classmethod
    def of(cls, variables: Sequence[str], source: Rows) -> RandomMargin:
        values = (source.variables[text] for text in variables)
        return cls(
            tuple(variables), math.prod(len(v.levels) for v in values if isinstance(v, Factor))
        )

    def entries(self, source: Rows, rows: Any) -> tuple[IntArray, FloatArray]:
        """Each row's one column, and what stands there."""
        values = [source.variables[text][rows] for text in reversed(self.variables)]
        columns, entries = np.zeros(len(values[0]), np.intp), np.ones(len(values[0]))
        for value in values:
            if isinstance(value, Factor):
                columns = columns * len(value.levels) + np.maximum(value.codes, 0)
                entries[value.codes < 0] = np.nan
            else:
                entries *= to_vector(value)
        return columns, entries

    def values(self, source: Rows, rows: Any, out: FloatArray | None = None) -> FloatArray:
        columns, entries = self.entries(source, rows)
        out = np.empty((self.width, len(columns))) if out is None else out
        out[:] = 0 * entries
        out[columns, np.arange(len(columns))] = entries
        return out

    def for_new_rows(self) -> RandomMargin:
        return self

    def to_schema(self) -> Schema:
        return {"variables": self.variables, "columns": self.width}

    @classmethod
    def from_schema(cls, schema: Schema) -> RandomMargin:
        return cls(tuple(schema["variables"]), schema["columns"])


Learner = Callable[[MarginSpec, Points, FloatArray | None], Spline]


def _shrinking(learn: Learner, steps: bool) -> Learner:
    """Give the unpenalised directions a tenth of the least penalty, or with `steps` ever less."""

    def learn_shrinking(spec: MarginSpec, points: Points, knots: FloatArray | None) -> Spline:
        spline = learn(spec, points, knots)
        if not (count := spline.null_dimension):
            return spline
        values, vectors = np.linalg.eigh(spline.penalty)
        nulls = constant_first(vectors[:, :count], spline)
        sizes = values[count] * 0.1 ** (np.arange(count, 0, -1) if steps else 1)
        return replace(spline, penalty=spline.penalty + nulls * sizes @ nulls.T, null_dimension=0)

    return learn_shrinking


def constant_first(nulls: FloatArray, spline: Spline) -> FloatArray:
    """Orthonormal vectors of one span, of which the first stands for the constant function."""
    if spline.constant is None or not nulls.size:
        return nulls
    return nulls @ np.linalg.qr((spline.constant @ nulls)[:, None], mode="complete").Q


SPLINES: dict[str, Learner] = {
    "tp": learn_thin_plate,
    "ts": _shrinking(learn_thin_plate, steps=False),
    "cr": learn_cubic,
    "cs": _shrinking(learn_cubic, steps=True),
    "cc": learn_cyclic,
    "ps": learn_p_spline,
    "cp": learn_cyclic_p_spline,
}


def learn_spline(spec: MarginSpec, points: Points, knots: FloatArray | None) -> Spline:
    if spec.basis not in SPLINES:
        known = listing([*SPLINES, "re", "fs"], "or")
        raise ValueError(f"bs = {spec.basis!r} is not supported here. The bases are {known}.")
    if len(spec.covariates) > 1 and spec.basis not in ("tp", "ts"):
        raise ValueError(f"bs = {spec.basis!r} takes one variable. For several, use te().")
    for node, values in zip(spec.covariates, points.columns, strict=True):
        if len(spec.covariates) > 1 and not np.ptp(values):
            raise ValueError(f"{node.text} is constant. Leave it out of the smooth.")
    return SPLINES[spec.basis](spec, points, knots)


def by_values(spline: Spline, points: Points) -> Spline:
    """With its values at evenly spaced points as coefficients, if that is stable."""
    grid = np.linspace(points.columns[0, 0], points.columns[0, -1], spline.basis.width)
    values = spline.basis.evaluate([grid]).T
    return (
        spline.mixed(np.linalg.inv(values)) if np.linalg.cond(values) < EPSILON**-0.66 else spline
    )


def by_wiggliness(spline: Spline, points: Points) -> Spline:
    """With a diagonal penalty, and functions that are uncorrelated over the rows.

    The penalised ones come first, and have a mean square of 1 together. The others have it each.
    """
    count, moments = spline.null_dimension, spline.table * points.shares @ spline.table.T
    values, vectors = np.linalg.eigh(spline.penalty)
    nulls = constant_first(vectors[:, :count], spline)
    nulls = nulls @ np.linalg.inv(np.linalg.cholesky(nulls.T @ moments @ nulls)).T
    wiggly = vectors[:, count:] / np.sqrt(values[count:])
    wiggly -= nulls @ (nulls.T @ moments @ wiggly)
    squares, rotation = np.linalg.eigh(wiggly.T @ moments @ wiggly)
    mixed = spline.mixed(np.hstack([wiggly @ rotation / math.sqrt(squares.mean()), nulls]))
    diagonal = np.repeat([1 / squares.mean(), 0], [len(squares), count])
    return replace(mixed, penalty=np.diag(diagonal))
