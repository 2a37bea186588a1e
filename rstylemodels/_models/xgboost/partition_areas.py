"""xgboost's "auc" and "aucpr" over the rows of all its workers.

The library averages each worker's own area, which is wrong or undefined if the classes lie apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._models.xgboost.library import library
from rstylemodels._validate.ranking import area_under_curve, tallies

AREAS = ("auc", "aucpr")
_BINS = 8192  # for each of the positives and the negatives, on each worker


def pooled_areas(metrics: Sequence[str], scores: Any, matrix: Any) -> list[tuple[str, float]]:
    """Every worker calls this in each round, and gets the same answer."""
    labels, weights = matrix.get_label(), matrix.get_weight()
    own = _sketches(scores, labels, weights if len(weights) else np.ones(len(labels)))
    with library() as xgb:
        ranks = range(xgb.collective.get_world_size())
        gathered = [xgb.collective.broadcast(own, rank) for rank in ranks]
    curves = [
        tallies(*np.concatenate(sketches, axis=1))
        for sketches in zip(*filter(None, gathered), strict=True)
    ]
    return [(metric, _area(metric, curves)) for metric in metrics]


def _sketches(scores: Any, labels: Any, weights: Any) -> list[FloatArray]:
    """One for two classes; otherwise one for each class against the rest."""
    if not len(labels):
        return []
    weights = weights.astype(float)
    if scores.ndim == 1:
        return [_sketch(scores, weights * labels, weights * (1 - labels))]
    return [
        _sketch(column, weights * (labels == k), weights * (labels != k))
        for k, column in enumerate(scores.T)
    ]


def _sketch(scores: Any, positives: FloatArray, negatives: FloatArray) -> FloatArray:
    """Rising scores with the weight of each class. A bin holds little of either, however rare."""
    table = np.array(tallies(scores.astype(float), positives, negatives))
    if table.shape[1] <= 2 * _BINS:
        return table
    shares = sum((np.cumsum(mass) - mass / 2) / mass.sum() for mass in table[1:] if mass.any())
    starts = np.unique(np.floor(shares * _BINS), return_index=True)[1]
    middles = (starts + np.r_[starts[1:], table.shape[1]] - 1) // 2
    return np.vstack([table[0, middles], np.add.reduceat(table[1:], starts, axis=1)])


def _area(metric: str, curves: Sequence[Any]) -> float:
    """As in the library, classes count by their size in "auc", and equally in "aucpr"."""
    if not all(positives.any() and negatives.any() for _, positives, negatives in curves):
        return np.nan
    if metric == "aucpr":
        return float(
            np.mean(
                [
                    _precision_area(positives[::-1], negatives[::-1])
                    for _, positives, negatives in curves
                ]
            )
        )
    areas = [area_under_curve(*curve) for curve in curves]
    return float(np.average(areas, weights=[positives.sum() for _, positives, _ in curves]))


def _precision_area(positives: FloatArray, negatives: FloatArray) -> float:
    """From the highest score down. Within a tie, both classes arrive at an even rate.

    Keilwagen, Grosse and Grau (2014), "Area under precision-recall curves".
    """
    sizes = positives + negatives
    shares = positives / sizes
    earlier = np.cumsum(sizes) - sizes
    excess = np.cumsum(positives) - positives - shares * earlier
    growth = np.log1p(np.divide(sizes, earlier, out=np.zeros(len(sizes)), where=earlier > 0))
    return float(shares @ (positives + excess * growth) / positives.sum())
