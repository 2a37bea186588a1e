"""Grow a boosting tree best first, by least squares (Friedman 2001).

A split has three children, as in R's gbm: the low side, the high side, and the missing values.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.jit import kernel, subroutine, unsigned
from rstylemodels._cart.presorted import (
    ROW,
    Sample,
    best_cut_by_squares,
    known_count,
    midpoint,
    partition,
    tally_levels,
    write_subset,
)
from rstylemodels._cart.routing import FACTOR, LEAF, UNKNOWN, Trees, feature_of, side_of
from rstylemodels._cart.splitting import Work
from rstylemodels._cart.subsets import SQUARES, TIE, best_subset

BUD = np.dtype(
    [(name, "f8") for name in ("cut", "gain")]
    + [(name, "i8") for name in ("feature", "child", "start", "stop")]
)


@subroutine
def _sums(terms: FloatArray, keys: IntArray) -> tuple[float, float]:
    weight = total = 0.0
    for key in keys:
        weight, total = (
            weight + terms[unsigned(key & ROW), 0],
            total + terms[unsigned(key & ROW), 1],
        )
    return weight, total


@subroutine
def _search(
    sample: Sample,
    work: Work,
    node: Any,
    least: int,
    monotone: IntArray,
    subsets: IntArray,
    room: int,
) -> None:
    """Note the node's best split. A subset of levels is written at `room`."""
    rule, t = work.trial[0], work.tallies
    weight, total = _sums(sample.terms, work.keys[0, node.start : node.stop])
    for feature in range(len(work.keys)):
        stretch = work.keys[feature, node.start : node.stop]
        keys = stretch[: known_count(stretch)]
        if len(keys) < 2 * least or keys[0] >> 32 == keys[-1] >> 32:
            continue
        lost, lost_total = _sums(sample.terms, stretch[len(keys) :])
        if sample.level_counts[feature]:
            found = tally_levels(sample, keys, t)
            rule.gain = best_subset(SQUARES, t, found, least, 0)
        else:
            found = best_cut_by_squares(
                sample.terms,
                keys,
                weight - lost,
                total - lost_total,
                least,
                monotone[feature],
                rule,
            )
        if not found or rule.gain < 0:
            continue
        if lost > 0:  # what parting the missing values from the rest gains
            rule.gain += (
                (lost_total - lost * total / weight) ** 2 * weight / (lost * (weight - lost))
            )
        if rule.gain > node.gain * TIE:
            node.gain, node.feature = rule.gain, feature
            if sample.level_counts[feature]:
                node.feature, node.cut = FACTOR - feature, room
                write_subset(t, found, subsets, room)
                subsets[room + 1] = (
                    1  # as in R, a level that the node lacks goes with the high side
                )
            else:
                node.cut = midpoint(sample.x[feature], keys, found)


@subroutine
def _bud(node: Any, start: int, stop: int) -> None:
    node.start, node.stop, node.child, node.feature, node.gain, node.cut = (
        start,
        stop,
        -1,
        LEAF,
        0.0,
        0.0,
    )


@kernel
def grow_best_first(
    sample: Sample, work: Work, least: int, monotone: IntArray, nodes: Any, subsets: IntArray
) -> int:
    """Fill `nodes` until they run out or no split gains, and give how many there are."""
    room, count, searched = len(subsets) // len(nodes), 1, 0
    _bud(nodes[0], 0, work.keys.shape[1])
    while count + 3 <= len(nodes):
        chosen = -1
        for at in range(count):
            if at >= searched:
                _search(sample, work, nodes[at], least, monotone, subsets, at * room)
            if nodes[at].child < 0 and nodes[at].gain > (0.0 if chosen < 0 else nodes[chosen].gain):
                chosen = at
        if chosen < 0:
            break
        node, low, high = nodes[chosen], 0, 0
        for key in work.keys[0, node.start : node.stop]:
            side = side_of(
                node.feature, node.cut, subsets, sample.x[feature_of(node.feature), key & ROW]
            )
            work.sides[key & ROW], low, high = side, low + (side == 0), high + (side == 1)
        for feature in range(len(work.keys) if count + 6 <= len(nodes) else 0):
            partition(work.keys[feature, node.start : node.stop], work.sides, low, high, work.spare)
        _bud(nodes[count], node.start, node.start + low)
        _bud(nodes[count + 1], node.start + low, node.start + low + high)
        _bud(nodes[count + 2], node.start + low + high, node.stop)
        node.child, searched, count = count, count, count + 3
    for at in range(count):
        if nodes[at].child < 0:
            nodes[at].feature, nodes[at].gain = LEAF, 0.0
    return count


@kernel
def marginal_effects(
    trees: Trees, values: FloatArray, weights: FloatArray, places: IntArray, grid: FloatArray
) -> FloatArray:
    """The sum of the trees at each row of `grid`, averaged over the other features (Friedman 2001).

    `places` gives each feature's column in `grid`, or -1. Splits on others go both ways, by weight.
    """
    effects, pending, shares = np.zeros(len(grid)), np.empty(256, np.int64), np.empty(256)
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
