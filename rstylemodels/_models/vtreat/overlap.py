"""Tell whether rows are those that a plan learned from, without keeping any of them.

The rows are hashed into a few buckets, and only the buckets' counts are kept. That is about a bit
for each row, too little to recover a value. Two independent samples differ in their counts as a
chi-squared test expects, and samples that share most of their rows differ by far less.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pandas as pd
from scipy import special

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.schema import Schema, fields_of
from rstylemodels._formula.values import Factor, Value, to_vector

Hashes = npt.NDArray[np.uint64]

_MOST_BUCKETS = 1024
_FALSE_ALARMS = 1e-5  # the probability that new rows are taken for the old, in each comparison
_MOST_ROWS = 5  # times the plan's own; among more, those are too few to matter
_ODD = np.uint64(0x9E3779B97F4A7C15)


def hashed(value: Value) -> Hashes:
    """A factor goes by its labels. A number's last digits are dropped, as a text file may change them."""
    if isinstance(value, Factor):
        labels = pd.util.hash_array(np.array(value.levels, dtype=object), categorize=False)
        return value.by_level(labels, np.uint64(1))  # type: ignore[no-any-return]
    numbers = to_vector(value)
    bits = np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64)
    return pd.util.hash_array((bits + np.uint64(2048)) >> np.uint64(12))  # type: ignore[no-any-return]


def _joined(hashes: Iterable[Hashes]) -> Hashes:
    return functools.reduce(lambda a, b: pd.util.hash_array(a * _ODD + b), hashes)


def _bucketed(keys: Hashes, count: int) -> IntArray:
    return np.bincount((keys % np.uint64(count)).astype(np.intp), minlength=count)


def _pairs(keys: Hashes) -> IntArray:
    """For each row, how many others have its key."""
    codes = pd.factorize(keys)[0]
    return np.bincount(codes)[codes] - 1  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False)
class Histogram:
    columns: tuple[str, ...]
    has_outcome: bool
    counts: IntArray
    dispersion: float  # that of new rows with the same predictors, as a share of the chi-squared's
    has_repeats: bool

    @classmethod
    def of(
        cls, columns: tuple[str, ...], has_outcome: bool, keys: Hashes, dispersion: float
    ) -> Histogram:
        counts = _bucketed(keys, int(np.clip(len(keys) // 2, 2, _MOST_BUCKETS)))
        has_repeats = len(pd.unique(keys)) < 0.9 * len(keys)
        return cls(columns, has_outcome, counts, dispersion, has_repeats)

    def is_mostly_among(self, keys: Hashes) -> bool:
        old, new = self.counts, _bucketed(keys, len(self.counts))
        old_size, new_size = old.sum(), new.sum()
        if new_size <= old_size / 2 or not self.dispersion:
            return False
        if self.has_repeats and len(pd.unique(keys)) == new_size and not self.has_outcome:
            return False  # a table of the levels
        filled = old + new > 0
        if (df := np.count_nonzero(filled) - 1) < 1:
            return False
        balance = np.sqrt(old_size / new_size)
        statistic = np.sum((new * balance - old / balance)[filled] ** 2 / (old + new)[filled])
        shared = (1 - statistic / df) * (old_size + new_size) / 2
        relative = statistic / self.dispersion
        is_significant = special.chdtr(df, relative) < _FALSE_ALARMS
        # The dispersion is only an estimate, so one below 1 needs a margin.
        has_margin = relative / df < 0.5 or self.dispersion > 0.9
        return bool(shared > old_size / 2 and is_significant and has_margin)


@dataclass(frozen=True, eq=False)
class RowSummary:
    row_count: int
    usual: int | None  # the hash of an outcome that is so common that it identifies nothing
    histograms: tuple[Histogram, ...]
    # Of each histogram's keys. One could confirm a guess at a row, so a lean file has none.
    checksums: tuple[int, ...] = ()

    @classmethod
    def of(cls, columns: Mapping[str, Value], coded: Sequence[str], outcome: Value) -> RowSummary:
        """Of whole rows, and of each `coded` column with the outcome, as the rest may be edited."""
        hashes = {name: hashed(column) for name, column in columns.items()}
        outcomes = hashed(outcome)
        codes, distinct = pd.factorize(outcomes)
        sizes = np.bincount(codes)
        is_common = sizes.max() > max(len(codes) / 4, 9)
        usual = int(distinct[sizes.argmax()]) if is_common else None
        informative = outcomes != np.uint64(usual or 0)
        whole = _joined(hashes.values())
        # With few levels, a new sample can be as balanced as the old one was.
        is_fine = len(pd.unique(whole)) > len(whole) / 10
        histograms = [Histogram.of(tuple(hashes), False, whole, float(is_fine))]
        checksums = [int(whole.sum())]
        for names in dict.fromkeys([tuple(hashes), *((name,) for name in coded)]):
            predictors = whole if len(names) > 1 else hashes[names[0]]
            keys = _joined([predictors, outcomes])[informative]
            peers = _pairs(predictors)[informative].sum()
            agreement = _pairs(keys).sum() / peers if peers else 0.0
            histograms.append(Histogram.of(names, True, keys, 1 - agreement))
            checksums.append(int(keys.sum()))
        return cls(len(whole), usual, tuple(histograms), tuple(checksums))

    def to_schema(self) -> Schema:
        histograms = list(map(fields_of, self.histograms))
        return {"nobs": self.row_count, "usual": self.usual, "histograms": histograms}

    @classmethod
    def from_schema(cls, schema: Schema, checksums: Sequence[int]) -> RowSummary:
        histograms = tuple(Histogram(**item) for item in schema["histograms"])
        return cls(schema["nobs"], schema.get("usual"), histograms, tuple(checksums))

    def could_be(self, row_count: int) -> bool:
        return self.row_count / 2 < row_count <= _MOST_ROWS * self.row_count

    def is_mostly_in(self, columns: Mapping[str, Value], outcome: Value | None) -> bool:
        """With an outcome, rows whose predictors repeat the old ones are still new if it differs."""
        hashes = {name: hashed(column) for name, column in columns.items()}
        if outcome is not None:
            outcomes = hashed(outcome)
            informative = outcomes != np.uint64(self.usual or 0)
        for histogram in self.histograms:
            is_usable = histogram.has_outcome == (outcome is not None)
            if not (is_usable and hashes.keys() >= set(histogram.columns)):
                continue
            keys = _joined(hashes[name] for name in histogram.columns)
            is_as_many = len(keys) == self.row_count
            if outcome is not None:
                keys = _joined([keys, outcomes])[informative]
            is_whole = is_as_many and histogram.columns == self.histograms[0].columns
            if is_whole and int(keys.sum()) in self.checksums:
                return True
            if histogram.is_mostly_among(keys):
                return True
        return False
