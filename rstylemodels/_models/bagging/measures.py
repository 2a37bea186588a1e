"""What bagged trees say of themselves: their error as trees are added, and what they rely on."""

import numpy as np
import pandas as pd

from rstylemodels._models.bagging.bagging import Bagging
from rstylemodels._solvers.cart.routing import LEAF, all_rows, end_nodes, feature_numbers


def error_curve(model: Bagging) -> pd.Series:
    """For each number of trees, the out-of-bag misclassification rate or root mean squared error."""
    x, y, trees = model.features.matrix(model.model_frame), model.target.y, model.trees
    by_class = model.target.method == "class"
    totals, times = np.zeros((len(y), model.values.shape[1])), np.zeros(len(y))
    errors = pd.Series(np.nan, range(1, len(trees.roots) + 1), name="OOB")
    for k, bits in enumerate(model.out_of_bag):
        rows = np.flatnonzero(np.unpackbits(bits, count=len(y))).astype(np.int32)
        tree = trees._replace(roots=trees.roots[k : k + 1])
        totals[rows] += model.values[end_nodes(tree, x, rows)[0]]
        times[rows] += 1
        if (seen := times > 0).any():
            means = totals[seen] / times[seen, None]
            losses = means.argmax(axis=1) != y[seen] if by_class else (means[:, 0] - y[seen]) ** 2
            errors[k + 1] = losses.mean() if by_class else np.sqrt(losses.mean())
    return errors


def importance(model: Bagging) -> pd.Series:
    """Each predictor's gain in the average tree.

    The trees keep no gains. A split is credited with the squared changes that it makes to the
    predictions for the training rows, which for a tree's own sample is its gain.
    """
    nodes, values, x = model.trees.nodes, model.values, model.features.matrix(model.model_frame)
    ends = end_nodes(model.trees, x, all_rows(x.shape[1]))
    counts, levels = np.bincount(ends.ravel(), minlength=len(nodes)), [model.trees.roots]
    while len(splits := levels[-1][nodes["feature"][levels[-1]] != LEAF]):
        levels[-1:] = splits, (nodes["child"][splits, None] + np.arange(2)).ravel()
    gains = np.zeros(len(model.features))
    for splits in levels[-2::-1]:
        children = nodes["child"][splits, None] + np.arange(2)
        counts[splits] += counts[children].sum(axis=1)
        squares = np.sum((values[children] - values[splits, None]) ** 2, axis=2)
        shares = np.sum(counts[children] * squares, axis=1) / len(ends)
        gains += np.bincount(feature_numbers(nodes["feature"][splits]), shares, len(gains))
    return pd.Series(gains, model.features.names)
