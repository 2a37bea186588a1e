"""Kernels between sets of points, dense or sparse, in tiles that stay in cache."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.threads import parallel_map, thread_count
from rstylemodels._svm import loops

KERNELS = ("linear", "polynomial", "radial", "sigmoid")
_TILE_CELLS = 1 << 16
_WORTH_A_THREAD = 300_000  # cells


@dataclass(frozen=True, eq=False)
class Points:
    x: Any  # an array, or a CSR array
    squares: FloatArray

    @classmethod
    def of(cls, x: Any) -> Points:
        return cls(x, (x * x).sum(axis=1) if sparse.issparse(x) else np.einsum("ij,ij->i", x, x))

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: IntArray | slice) -> Points:
        return Points(self.x[rows], self.squares[rows])


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float
    degree: int
    coef0: float

    def between(self, rows: Points, columns: Points) -> FloatArray:
        tile = rows.x @ columns.x.T
        tile = tile.toarray(order="C") if sparse.issparse(tile) else np.ascontiguousarray(tile)
        if self.name == "radial":
            loops.radial(tile, rows.squares, columns.squares, self.gamma)
        elif self.name == "sigmoid":
            loops.sigmoid(tile, self.gamma, self.coef0)
        elif self.name == "polynomial":
            base = self.gamma * tile + self.coef0
            tile[:] = base
            for _ in range(self.degree - 1):  # many times faster than a power
                tile *= base
        return tile

    def expand(self, centres: Points, weights: FloatArray, at: Points) -> FloatArray:
        """For each point of `at`, the kernel to each of `centres` times its row of `weights`."""
        if self.name == "linear":
            return at.x @ (centres.x.T @ weights)
        cells = _TILE_CELLS * (16 if sparse.issparse(at.x) else 1)
        height = max(min(len(centres), int(cells**0.5)), 1)
        width, pieces = cells // height, [centres[i : i + height] for i in range(0, len(centres), height)]
        out = np.zeros((len(at), *weights.shape[1:]))

        def fill(stretch: range) -> None:
            for start in stretch:
                points, total = at[start : start + width], out[start : start + width]
                for k, piece in enumerate(pieces):
                    total += self.between(points, piece) @ weights[k * height : (k + 1) * height]

        starts, work = range(0, len(at), width), len(at) * len(centres)
        jobs = 1 if work < _WORTH_A_THREAD else thread_count() * (1 + work // 50_000_000)
        step = max(-(-len(starts) // jobs), 1)
        list(parallel_map(fill, [starts[i : i + step] for i in range(0, len(starts), step)]))
        return out
