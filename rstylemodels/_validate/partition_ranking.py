"""The exact area under the ROC curve, when no one process holds all the scores.

Each partition's scores become a sketch: a few thousand bins, with the rows of each kind in each. If
that merged no distinct scores, it gives the area. Otherwise the scores are shuffled so that each bin's
meet on one worker, which counts the pairs that the bin had taken for ties.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import collecting_warnings
from rstylemodels._distributed.lazy import by_partition
from rstylemodels._distributed.partitions import Partitions
from rstylemodels._validate.ranking import area_under_curve, tallies

_BINS = 4096
_COLUMNS = {"curve": "int32", "bin": "int32", "score": float, "cases": float, "controls": float}


class Sketch(NamedTuple):
    starts: FloatArray  # the least score of each bin, rising
    cases: FloatArray
    controls: FloatArray
    is_exact: bool

    @classmethod
    def of(cls, scores: FloatArray, cases: Any, controls: Any, is_exact: bool = True) -> Sketch:
        scores, cases, controls = tallies(scores, cases, controls)
        if len(scores) <= _BINS:
            return cls(scores, cases, controls, is_exact)
        sizes = cases + controls
        firsts = np.unique((np.cumsum(sizes) - sizes) * _BINS // sizes.sum(), return_index=True)[1]
        return cls(
            scores[firsts], np.add.reduceat(cases, firsts), np.add.reduceat(controls, firsts), False
        )

    @classmethod
    def merged(cls, sketches: Sequence[Sketch]) -> Sketch:
        starts, cases, controls, exact = zip(*sketches, strict=True)
        return cls.of(
            np.concatenate(starts), np.concatenate(cases), np.concatenate(controls), all(exact)
        )

    @property
    def area(self) -> float:
        return area_under_curve(self.starts, self.cases, self.controls)


def binned(curves: Sequence[tuple[FloatArray, Any]], sketches: Sequence[Sketch]) -> pd.DataFrame:
    """A partition's distinct scores. Each curve is some scores, and which of them are positive."""
    tables = [pd.DataFrame(columns=list(_COLUMNS))]
    for number, (scores, is_case) in enumerate(curves):
        scores, cases, controls = tallies(scores, is_case, ~is_case)
        bins = np.searchsorted(sketches[number].starts, scores, "right")
        tables.append(
            pd.DataFrame(dict(zip(_COLUMNS, (number, bins, scores, cases, controls), strict=True)))
        )
    return pd.concat(tables[1:] or tables, ignore_index=True).astype(_COLUMNS)


def exact_areas(
    partitions: Partitions, scores: Callable[[pd.DataFrame], pd.DataFrame]
) -> Mapping[int, float]:
    """By curve. `scores` gives a partition's, as `binned` does."""

    def quietly(part: pd.DataFrame) -> pd.DataFrame:
        with collecting_warnings():  # the first pass has warned of these rows
            return scores(part)

    meta = binned([], [])
    unlabelled = partitions.data.reset_index(drop=True)
    by_bin = by_partition(unlabelled, quietly, meta).shuffle(["curve", "bin"], ignore_index=True)
    bins = by_bin.map_partitions(_by_bin, meta=_by_bin(meta)).compute()
    return {curve: _area(table) for curve, table in bins.groupby("curve")}


def _by_bin(scores: pd.DataFrame) -> pd.DataFrame:
    """Each bin's rows of each kind. The gains add up to the pairs won by untying its scores."""
    bins = (
        scores.groupby(["curve", "bin"], as_index=False)[["cases", "controls"]]
        .sum()
        .assign(gain=0.0)
    )
    for curve, own in bins.groupby("curve"):
        gain = _pairs(scores[scores["curve"] == curve], "score") - _pairs(own, "bin")
        bins.loc[own.index[0], "gain"] = gain
    return bins


def _pairs(table: pd.DataFrame, by: str) -> float:
    """How many have the positive above the negative, a tie counting half."""
    order, cases, controls = (table[name].to_numpy() for name in (by, "cases", "controls"))
    return np.nan_to_num(area_under_curve(order, cases, controls)) * cases.sum() * controls.sum()


def _area(bins: pd.DataFrame) -> float:
    count = bins["cases"].sum() * bins["controls"].sum()
    return (_pairs(bins, "bin") + bins["gain"].sum()) / count if count else np.nan
