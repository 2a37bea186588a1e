"""A model matrix held in memory, in blocks of rows that are dense beside some sparse columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._formula.blueprint import Rows
from rstylemodels._runtime.memory import require_memory
from rstylemodels._runtime.threads import parallel_map, row_blocks
from rstylemodels._solvers.penalised.columns import Columns
from rstylemodels._solvers.penalised.matrices import weighted_cross_product


@dataclass(frozen=True, eq=False)
class RowBlock:
    rows: slice
    dense: FloatArray  # transposed
    sparse: Any  # every row has as many entries; None if there are no such columns

    def times(self, coefficients: FloatArray) -> FloatArray:
        """X times a vector, or times each row of a matrix."""
        count = len(self.dense)
        products = coefficients[..., :count] @ self.dense
        return (
            products
            if self.sparse is None
            else products + (self.sparse @ coefficients[..., count:].T).T
        )

    def sums(self, weights: FloatArray) -> FloatArray:
        """X' times a vector, or times each row of a matrix."""
        sums = weights @ self.dense.T
        return sums if self.sparse is None else np.hstack([sums, weights @ self.sparse])

    def cross_product(self, weights: FloatArray) -> FloatArray:
        dense = weighted_cross_product(self.dense, weights)
        if self.sparse is None:
            return dense
        weighted = self.sparse.T * weights
        mixed = weighted @ self.dense.T
        return np.block([[dense, mixed.T], [mixed, (weighted @ self.sparse).toarray()]])

    def leverages(self, matrix: FloatArray) -> FloatArray:
        """The diagonal of X `matrix` X'."""
        count, length = self.dense.shape
        images = matrix[:count, :count] @ self.dense
        if self.sparse is None:
            return np.einsum("ij,ij->j", images, self.dense)
        images += 2 * (self.sparse @ matrix[count:, :count]).T
        columns = count + self.sparse.indices.reshape(length, -1)
        entries = self.sparse.data.reshape(length, -1)
        among = np.einsum(
            "ia,iab,ib->i", entries, matrix[columns[:, :, None], columns[:, None]], entries
        )
        return np.einsum("ij,ij->j", images, self.dense) + among


class ModelMatrix:
    def __init__(self, layout: Columns, source: Rows, to_model: FloatArray) -> None:
        """`to_model` gives the dense columns' coefficients from the working ones."""
        count, width = len(source), layout.dense.width
        require_memory(
            count * width, f"a model matrix of {count:,} rows; bam() holds none. This one"
        )

        def build(rows: slice) -> RowBlock:
            layout.dense.fill(source, rows, block := np.empty((width, rows.stop - rows.start)))
            return RowBlock(rows, to_model.T @ block, layout.sparse_part(source, rows))

        # Each block's cross-product is formed whole, so a block must be long enough to repay that.
        fewest = min(layout.width**2 // 16, 100_000) if layout.is_sparse.any() else 1024
        self.blocks = list(parallel_map(build, row_blocks(count, 2 * width, fewest)))

    def summed(self, function: Callable[[RowBlock], tuple[Any, ...]]) -> list[Any]:
        parts = parallel_map(function, self.blocks)
        totals = list(next(parts))
        for part in parts:
            totals = [total + item for total, item in zip(totals, part, strict=True)]
        return totals

    def joined(self, function: Callable[[RowBlock], FloatArray]) -> FloatArray:
        """The rows run along the last axis."""
        return np.concatenate(list(parallel_map(function, self.blocks)), axis=-1)
