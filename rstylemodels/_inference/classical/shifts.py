"""The order statistics that Hodges and Lehmann (1963) estimate a location by."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._inference.classical.ranks import tie_sum

_MOST_HALVINGS = 200


@dataclass(frozen=True, eq=False)
class Shifts:
    """Every x[i] - y[j], or for one sample every (x[i] + x[j]) / 2 with i <= j. None is stored."""

    x: FloatArray
    y: FloatArray | None = None

    @property
    def count(self) -> int:
        n = len(self.x)
        return n * (n + 1) // 2 if self.y is None else n * len(self.y)

    def ties(self) -> float:
        """The `tie_sum` of the ties that no shift removes: those within a sample."""
        samples = [self.x] if self.y is None else [self.x, self.y]
        counts = (np.unique(sample, return_counts=True)[1] for sample in samples)
        return sum(tie_sum(each.astype(float)) for each in counts)

    @cached_property
    def _terms(self) -> tuple[FloatArray, FloatArray, IntArray]:
        """A shift is first[i] + second[j], for j from starts[i] on. Both ascend."""
        x = np.sort(self.x)
        if self.y is None:
            return x / 2, x / 2, np.arange(len(x))
        return x, np.sort(-self.y), np.zeros(len(x), dtype=int)

    def median(self) -> float:
        middle = {(self.count + 1) // 2, self.count // 2 + 1}
        return sum(map(self.smallest, middle)) / len(middle)

    def smallest(self, k: int) -> float:
        """The k-th smallest, from 1. Bisection narrows each row of the sums to a few candidates."""
        first, second, starts = self._terms
        stops = np.full(len(first), len(second))
        low, high = first[0] + second[0], first[-1] + second[-1]
        for _ in range(_MOST_HALVINGS):
            middle = (low + high) / 2
            if (stops - starts).sum() <= len(self.x) or not low < middle < high:
                break
            places = np.searchsorted(second, middle - first, "right").clip(starts, stops)
            if (below := int((places - starts).sum())) < k:
                low = middle
                starts = places
                k -= below
            else:
                high = middle
                stops = places
            is_open = starts < stops
            first, starts, stops = first[is_open], starts[is_open], stops[is_open]
            low = max(low, np.min(first + second[starts]))
            high = min(high, np.max(first + second[stops - 1]))
        if (stops - starts).sum() > len(self.x):  # so the candidates are tied
            return float(first[0] + second[starts[0]])
        rows, columns = ranges(starts, stops)
        return float(np.partition(first[rows] + second[columns], k - 1)[k - 1])


def ranges(starts: IntArray, stops: IntArray) -> tuple[IntArray, IntArray]:
    """Every (i, j) with j from starts[i] up to stops[i], which is left out."""
    lengths = stops - starts
    rows = np.repeat(np.arange(len(starts)), lengths)
    return rows, np.arange(len(rows)) + np.repeat(stops - np.cumsum(lengths), lengths)
