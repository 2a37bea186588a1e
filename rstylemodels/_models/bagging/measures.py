"""The averages of bagged trees, their out-of-bag error, and the importance of their predictors.

`values` has a row for each node: its mean, or its probability of each class.
"""

from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._runtime.threads import parallel_map, row_blocks
from rstylemodels._solvers.cart.routing import LEAF, Trees, all_rows, end_nodes, feature_numbers


def averaged(trees: Trees, values: FloatArray, x: FloatArray, out_of_bag: Any) -> FloatArray:
    """Over all the trees or, unless it is None, over those whose bit in `out_of_bag` is set."""

    def average(rows: slice) -> FloatArray:
        ends = end_nodes(trees, np.ascontiguousarray(x[:, rows]), all_rows(rows.stop - rows.start))
        if out_of_bag is None:
            return np.asarray(sum(values[leaves] for leaves in ends)) / len(ends)
        at = np.arange(rows.start, rows.stop)
        votes = out_of_bag[:, at >> 3] >> (7 - at % 8) & 1
        total = sum(values[leaves] * own[:, None] for leaves, own in zip(ends, votes, strict=True))
        with np.errstate(invalid="ignore"):
            return total / votes.sum(axis=0)[:, None]

    return np.vstack(list(parallel_map(average, row_blocks(x.shape[1], len(trees.roots)))))


def mean_error(means: FloatArray, y: FloatArray) -> float:
    """The misclassification rate or root mean squared error, of the rows that have a mean."""
    scored = ~np.isnan(means[:, 0])
    if not scored.any():
        return np.nan
    if means.shape[1] > 1:
        return float(np.mean((means.argmax(axis=1) != y)[scored]))
    return float(np.sqrt(np.mean((means[:, 0] - y)[scored] ** 2)))


def error_curve(
    trees: Trees, values: FloatArray, x: FloatArray, y: FloatArray, out_of_bag: Any
) -> pd.Series:
    """The out-of-bag error for each number of trees."""
    totals, times, errors = np.zeros((len(y), values.shape[1])), np.zeros((len(y), 1)), []
    for root, bits in zip(trees.roots[:, None], out_of_bag, strict=True):
        rows = np.flatnonzero(np.unpackbits(bits, count=len(y))).astype(np.int32)
        totals[rows] += values[end_nodes(trees._replace(roots=root), x, rows)[0]]
        times[rows] += 1
        errors.append(mean_error(totals / np.where(times, times, np.nan), y))
    return pd.Series(errors, range(1, len(errors) + 1), name="OOB")


def importance(trees: Trees, values: FloatArray, x: FloatArray) -> FloatArray:
    """Each predictor's gain in the average tree.

    The trees keep no gains. A split is credited with the squared changes that it makes to the
    predictions for the training rows, which for a tree's own sample is its gain.
    """
    nodes = trees.nodes
    ends = end_nodes(trees, x, all_rows(x.shape[1]))
    counts, levels = np.bincount(ends.ravel(), minlength=len(nodes)), [trees.roots]
    while len(splits := levels[-1][nodes["feature"][levels[-1]] != LEAF]):
        levels[-1:] = splits, (nodes["child"][splits, None] + np.arange(2)).ravel()
    gains = np.zeros(len(x))
    for splits in levels[-2::-1]:
        children = nodes["child"][splits, None] + np.arange(2)
        counts[splits] += counts[children].sum(axis=1)
        squares = np.sum((values[children] - values[splits, None]) ** 2, axis=2)
        shares = np.sum(counts[children] * squares, axis=1) / len(ends)
        gains += np.bincount(feature_numbers(nodes["feature"][splits]), shares, len(gains))
    return gains
