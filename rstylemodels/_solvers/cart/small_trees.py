"""Evaluate boosting's trees. They are small, so it is quickest to apply each split to all rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._runtime.jit import kernel, light_subroutine, signed, unsigned
from rstylemodels._runtime.progress import progress
from rstylemodels._runtime.threads import parallel_map
from rstylemodels._solvers.cart.routing import LEAF, UNKNOWN, Trees, feature_of, side_of

_IN_CACHE = 2048  # rows
_STEPS_IN_A_JOB = 1 << 20  # rows times trees


@light_subroutine
def _child(node: Any, subsets: IntArray, value: float, missing: int) -> int:
    side = side_of(node.feature, node.cut, subsets, value)
    return missing if side == UNKNOWN else node.child + side


@kernel
def sweep(
    trees: Trees, root: int, x: FloatArray, level_counts: IntArray, first: int, ends: IntArray
) -> None:
    """Write the node where each row from `first` on ends. The trees have no surrogates."""
    for i in range(len(ends)):
        ends[i] = root
    table, at, last = np.empty(len(ends) // 4 + 1, np.int32), root - 1, root
    while at < last:
        at += 1
        node = trees.nodes[at]
        if node.feature == LEAF:
            continue
        feature, low, cut = feature_of(node.feature), node.child, node.cut
        values, levels = x[feature, first : first + len(ends)], level_counts[feature]
        missing = max(trees.fallbacks[at, 2], at) if len(trees.fallbacks) else at
        last = max(last, low + 1, missing)
        if node.feature >= 0:
            for i in range(len(ends)):
                child = low + (values[i] >= cut) if values[i] == values[i] else missing
                ends[i] = child if ends[i] == at else ends[i]
        elif 0 < levels < len(table):  # enough rows to pay for looking up each level once
            for level in range(levels):
                table[level] = _child(node, trees.subsets, float(level), missing)
            table[levels] = missing
            for i in range(len(ends)):
                level = int(values[i] if 0 <= values[i] < levels else levels)
                child = table[unsigned(level)]
                ends[i] = child if ends[i] == at else ends[i]
        else:
            for i in range(len(ends)):
                if ends[i] == at:
                    ends[i] = _child(node, trees.subsets, values[i], missing)


@kernel
def _add_values(
    trees: Trees,
    values: FloatArray,
    x: FloatArray,
    level_counts: IntArray,
    first: int,
    totals: FloatArray,
) -> None:
    for start in range(0, len(totals), _IN_CACHE):
        block = totals[start : start + _IN_CACHE]
        ends = np.empty(len(block), np.int32)
        for root in trees.roots:
            sweep(trees, signed(root), x, level_counts, first + start, ends)
            for i in range(len(block)):
                block[i] += values[unsigned(ends[i])]


def summed_values(
    trees: Trees, values: FloatArray, x: FloatArray, level_counts: IntArray
) -> FloatArray:
    """For each column of `x`, the sum of the values of the nodes where it ends."""
    totals, step = np.zeros(x.shape[1]), max(_STEPS_IN_A_JOB // len(trees.roots), _IN_CACHE)
    starts = range(0, len(totals), step)

    def add(first: int) -> None:
        _add_values(trees, values, x, level_counts, first, totals[first : first + step])

    with progress("predict", len(starts)):
        list(parallel_map(add, starts))
    return totals


@kernel
def marginal_effects(
    trees: Trees, values: FloatArray, weights: FloatArray, places: IntArray, grid: FloatArray
) -> FloatArray:
    """The sum of the trees at each row of `grid`, averaged over the other features (Friedman 2001).

    `places` gives each feature's column in `grid`, or -1. Splits on others go both ways, by weight.
    """
    effects = np.zeros(len(grid))
    pending, shares = np.empty(len(values), np.int64), np.empty(len(values))
    for point in range(len(grid)):
        for root in trees.roots:
            pending[0], shares[0], depth = root, 1.0, 1
            while depth:
                depth -= 1
                node, share = trees.nodes[pending[depth]], shares[depth]
                if node.feature == LEAF:
                    effects[point] += share * values[pending[depth]]
                elif places[feature_of(node.feature)] >= 0:
                    side = side_of(
                        node.feature,
                        node.cut,
                        trees.subsets,
                        grid[point, places[feature_of(node.feature)]],
                    )
                    pending[depth], depth = node.child + (2 if side == UNKNOWN else side), depth + 1
                else:
                    for child in range(node.child, node.child + 2):
                        pending[depth] = child
                        shares[depth] = (
                            share * weights[child] / (weights[node.child] + weights[node.child + 1])
                        )
                        depth += 1
    return effects
