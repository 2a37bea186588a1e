"""A smooth term: any basis, centred over the training rows, with its penalties scaled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import listing
from rstylemodels._base.threads import row_blocks
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.values import Value, to_vector
from rstylemodels._smooths.basis import Basis, Points
from rstylemodels._smooths.spec import SmoothSpec
from rstylemodels._smooths.thin_plate import learn_thin_plate

BASES: dict[str, Callable[[SmoothSpec, Points], Basis]] = {"tp": learn_thin_plate}


@dataclass(frozen=True, eq=False)
class Smooth:
    spec: SmoothSpec
    basis: Basis
    constraint: FloatArray  # the basis coefficients that each of the term's coefficients stands for
    penalties: tuple[FloatArray, ...]
    null_dimension: int

    @property
    def label(self) -> str:
        return self.spec.label

    @property
    def width(self) -> int:
        return self.constraint.shape[1]

    def covariates(self, source: Rows, rows: Any = slice(None)) -> list[Value]:
        return [source.variables[node.text][rows] for node in self.spec.covariates]

    def evaluate(self, covariates: Sequence[Value], out: FloatArray | None = None) -> FloatArray:
        return np.matmul(self.constraint.T, self.basis.evaluate(covariates), out=out)


def learn_smooth(spec: SmoothSpec, source: Rows) -> Smooth:
    try:
        if spec.basis not in BASES:
            raise ValueError(f"bs = {spec.basis!r} is not supported; use {listing(BASES, 'or')}.")
        points = _distinct_points(spec, source)
        basis = BASES[spec.basis](spec, points)
    except ValueError as error:
        raise ValueError(f"in {spec.label}: {error}") from None
    sums, largest_row = _survey(basis, points)
    constraint = np.linalg.qr(sums[:, None], mode="complete").Q[:, 1:]
    # mgcv's scaling, which brings each penalty to about the size of the basis's cross-product.
    scaled = [s * (largest_row**2 / np.linalg.norm(s, 1)) for s in basis.penalties()]
    penalties = () if spec.unpenalised else tuple(constraint.T @ s @ constraint for s in scaled)
    null_dimension = constraint.shape[1] if spec.unpenalised else basis.null_dimension - 1
    return Smooth(spec, basis, constraint, penalties, null_dimension)


def _distinct_points(spec: SmoothSpec, source: Rows) -> Points:
    if len(spec.covariates) > 1:
        raise ValueError("a smooth of several variables is not supported. Give each its own s().")
    values, counts = np.unique(
        to_vector(source.variables[spec.covariates[0].text]), return_counts=True
    )
    return Points([values], counts)


def _survey(basis: Basis, points: Points) -> tuple[FloatArray, float]:
    """The basis's column sums over the training rows, and its largest absolute row sum."""
    sums, largest_row = [], 0.0
    for rows in row_blocks(len(points.counts), 64):
        values = basis.evaluate([covariate[rows] for covariate in points.covariates])
        sums.append(values @ points.counts[rows])
        largest_row = max(largest_row, np.max(np.ones(len(values)) @ np.abs(values)))
    return np.sum(sums, axis=0), largest_row
