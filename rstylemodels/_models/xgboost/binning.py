"""Bin the predictors whose values the library's 32-bit numbers would merge.

A tree uses only the order of a predictor's values, so the number of a value's bin serves as well.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rstylemodels._base.arrays import BoolArray, FloatArray, IntArray
from rstylemodels._base.tables import is_sparse

SAMPLE_SIZE = 4096  # rows; it is also the most bins
_LIBRARY_BINS = 256
_WHOLE_LIMIT = 2**24  # from here on, 32 bits can't hold every integer
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Bins:
    edges: FloatArray
    numbers: FloatArray  # what the library sees below the first edge, and from each edge on

    def __call__(self, values: FloatArray) -> FloatArray:
        found = self.numbers[np.searchsorted(self.edges, values, "right")]
        return np.where(np.isnan(values), np.nan, found)

    def edge_at(self, threshold: float) -> float:
        """The library's threshold on the predictor's own scale."""
        return float(np.r_[-np.inf, self.edges, np.inf][np.searchsorted(self.numbers, threshold)])

    def only_at(self, thresholds: Collection[float]) -> Bins:
        """Without the edges that no tree splits at, as those would only record the training values."""
        starts = np.unique(np.searchsorted(self.numbers, list(thresholds)))
        starts = starts[(starts > 0) & (starts < len(self.numbers))]
        return Bins(self.edges[starts - 1], self.numbers[np.r_[0, starts]])


def binned(x: Any, bins: Mapping[int, Bins]) -> Any:
    if not bins:
        return x
    x = x.astype(float)
    for j, own in bins.items():
        if is_sparse(x):
            x.data[x.indices == j] = own(x.data[x.indices == j])
        else:
            x[:, j] = own(x[:, j])
    return x


def learn_bins(x: Any) -> dict[int, Bins]:
    """Bins for each column that needs them. Ordinary columns have none, and so give R's numbers."""
    found = {}
    for j in _candidates(x).tolist():
        column = x.data[x.indices == j] if is_sparse(x) else x[:, j].astype(float)
        values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        if len(values) > 1 and _merges_widely(values, counts):
            found[j] = _bins(values, counts)
    return found


def _candidates(x: Any) -> IntArray:
    """The columns that are large or have merged values in a sample, which spares sorting them all."""
    if x.dtype.itemsize < 4 or x.dtype == np.float32:
        return np.empty(0, dtype=int)
    if x.shape[0] > SAMPLE_SIZE:
        x = x[np.sort(np.random.default_rng(0).integers(x.shape[0], size=SAMPLE_SIZE))]
    if is_sparse(x):
        order = np.lexsort((x.data, x.indices))
        return np.unique(x.indices[order][_is_candidate(x.data[order])])
    return np.flatnonzero(_is_candidate(np.sort(x, axis=0).astype(float, copy=False)).any(axis=0))


def _is_candidate(rising: FloatArray) -> BoolArray:
    found: BoolArray = np.abs(rising) > _WHOLE_LIMIT
    found[1:] |= _is_merged_with_last(rising)
    return found


def _is_merged_with_last(rising: FloatArray) -> BoolArray:
    with np.errstate(over="ignore", invalid="ignore"):
        single = rising.astype(np.float32)
        merged: BoolArray = (single[1:] == single[:-1]) & (rising[1:] != rising[:-1])
    # Values that differ by rounding alone, like 0.1 + 0.2 and 0.3, are meant to be one.
    later, earlier = rising[1:][merged], rising[:-1][merged]
    merged[merged] = later - earlier >= np.minimum(1e-13 * np.abs(later), 1)
    return merged


def _merges_widely(values: FloatArray, counts: IntArray) -> bool:
    """Whether the library would lose a boundary between its bins."""
    if np.abs(values).max() > _LARGEST:
        return True
    merged = _is_merged_with_last(values)
    if len(values) <= _LIBRARY_BINS:
        return bool(merged.any())
    starts = np.flatnonzero(np.r_[True, ~merged])
    hidden = np.add.reduceat(counts, starts) - np.maximum.reduceat(counts, starts)
    return bool(hidden.max() > max(counts.sum() / _LIBRARY_BINS, 1))


def _bins(values: FloatArray, counts: IntArray) -> Bins:
    starts = np.arange(1, len(values))
    if len(values) > SAMPLE_SIZE:
        quantiles = (np.cumsum(counts) - counts) * SAMPLE_SIZE // counts.sum()
        starts = np.unique(quantiles, return_index=True)[1][1:]
    below, above = values[starts - 1], values[starts]
    edges = np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf))
    return Bins(edges, np.arange(len(edges) + 1.0))
