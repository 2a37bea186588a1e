"""One pass over the rows reduces a weighted least-squares problem to a few small matrices."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rstylemodels._base.arrays import BoolArray, FloatArray, joint_triangle
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import Design
from rstylemodels._solvers.least_squares import Reducer
from rstylemodels._solvers.penalised.columns import Columns


@dataclass(frozen=True, eq=False)
class Reduced:
    """With D the dense columns and then the response, and Z the sparse columns."""

    triangle: FloatArray  # R, where R'R = D'WD
    mixed: FloatArray  # Z'WD
    sparse: FloatArray  # Z'WZ
    count: int
    log_precision: float  # the log determinant of W
    is_correlated: bool = False

    @classmethod
    def merged(cls, parts: Sequence[Reduced]) -> Reduced:
        """For the rows of all the `parts`, whose errors are independent."""
        sums: Any = (
            sum(getattr(p, name) for p in parts)
            for name in ("mixed", "sparse", "count", "log_precision")
        )
        triangle = joint_triangle([part.triangle for part in parts])
        return cls(triangle, *sums)

    def diagonal(self, layout: Columns) -> FloatArray:
        """Of X'WX."""
        diagonal = np.empty(layout.width)
        diagonal[~layout.is_sparse] = np.sum(self.triangle[:, :-1] ** 2, axis=0)
        diagonal[layout.is_sparse] = np.diag(self.sparse)
        return diagonal


@dataclass(frozen=True, eq=False)
class Autocorrelation:
    """First-order autoregressive errors, in independent runs of rows."""

    rho: float
    starts: BoolArray

    @property
    def log_precision(self) -> float:
        return -np.count_nonzero(~self.starts) * math.log1p(-(self.rho**2))

    def whitening(self, rows: slice, roots: FloatArray) -> Any:
        """Makes `rows` independent. It multiplies them and the row before, weighted by `roots`."""
        from scipy.sparse import diags_array  # slow to import, and most models never need it

        own = np.where(self.starts[rows], 1, 1 / math.sqrt(1 - self.rho**2))
        lagged = np.where(self.starts[rows], 0, -self.rho * own)
        shape = len(own), len(own) + 1
        return diags_array([lagged * roots[:-1], own * roots[1:]], offsets=[0, 1], shape=shape)


class RowReducer:
    """Remembers from one pass to the next what the model matrix's condition called for."""

    def __init__(self, layout: Columns, rows: Rows, errors: Autocorrelation | None = None) -> None:
        self.layout, self.rows, self.errors = layout, rows, errors
        self.dense = Reducer(Design(layout.dense, rows))

    def reduce(self, target: FloatArray, weights: FloatArray) -> Reduced:
        products: dict[int, tuple[FloatArray, Any]] = {}
        is_weighted = bool(weights.min() != 1 or weights.max() != 1)

        def working(rows: slice, block: FloatArray) -> tuple[FloatArray, FloatArray | None]:
            sparse = self.layout.sparse_part(self.rows, rows)
            y, w = target[rows], weights[rows] if is_weighted else None
            if self.errors is not None:
                y, w = self._whiten(rows, block, target, weights), None
                sparse = None if sparse is None else self._whitened_sparse(rows, weights)
            if sparse is not None:
                weighted = sparse.T if w is None else sparse.T * w
                products[rows.start] = weighted @ np.column_stack([block.T, y]), weighted @ sparse
            return y, w

        triangle = self.dense.triangle(working)
        mixed, sparse = np.zeros((0, triangle.shape[1])), np.zeros((0, 0))
        if products:
            parts = [products[start] for start in sorted(products)]
            mixed = np.sum([part for part, _ in parts], axis=0)
            sparse = functools.reduce(operator.add, (part for _, part in parts)).toarray()
        precision = np.log(weights).sum() if is_weighted else 0.0
        precision += self.errors.log_precision if self.errors else 0.0
        return Reduced(triangle, mixed, sparse, len(target), float(precision), bool(self.errors))

    def _whiten(
        self, rows: slice, block: FloatArray, target: FloatArray, weights: FloatArray
    ) -> FloatArray:
        """Overwrites `block`, and gives the response to go with it."""
        assert self.errors is not None
        reach, before = _with_previous(rows), np.empty((len(block), 1))
        self.dense.source.fill(slice(reach[0], reach[0] + 1), before)
        whitening = self.errors.whitening(rows, np.sqrt(weights[reach]))
        block[:] = (whitening @ np.vstack([before.T, block.T])).T
        return whitening @ target[reach]

    def _whitened_sparse(self, rows: slice, weights: FloatArray) -> Any:
        assert self.errors is not None
        reach = _with_previous(rows)
        whitening = self.errors.whitening(rows, np.sqrt(weights[reach]))
        return whitening @ self.layout.sparse_part(self.rows, reach)


def _with_previous(rows: slice) -> Any:
    return np.maximum(np.arange(rows.start - 1, rows.stop), 0)
