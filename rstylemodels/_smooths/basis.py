"""What a kind of basis must provide."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._formula.values import Value


class Basis(Protocol):
    def evaluate(self, covariates: Sequence[Value]) -> FloatArray:
        """One row for each basis function, and one column for each point."""

    def penalties(self) -> list[FloatArray]: ...

    @property
    def null_dimension(self) -> int:
        """How many directions no penalty touches."""


@dataclass(frozen=True, eq=False)
class Points:
    """The distinct values of a smooth's covariates in training, and how many rows have each."""

    covariates: Sequence[Value]
    counts: IntArray
