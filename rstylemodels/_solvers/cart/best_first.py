"""Grow a boosting tree best first, by least squares (Friedman 2001).

A split has three children, as in R's gbm: the low side, the high side, and the missing values.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._runtime.jit import kernel, light_subroutine, unsigned
from rstylemodels._solvers.cart.presorted import (
    ROW,
    Sample,
    best_cut_by_squares,
    known_count,
    midpoint,
    partition,
    tally_levels,
    write_subset,
)
from rstylemodels._solvers.cart.routing import FACTOR, LEAF, Trees, feature_of, side_of
from rstylemodels._solvers.cart.splitting import Work
from rstylemodels._solvers.cart.subsets import SQUARES, TIE, best_subset

GROWING = np.dtype(
    [(name, "f8") for name in ("cut", "gain")]
    + [(name, "i8") for name in ("feature", "child", "start", "stop")]
)


@light_subroutine
def _sums(terms: FloatArray, keys: IntArray) -> tuple[float, float]:
    weight = total = 0.0
    for key in keys:
        weight += terms[unsigned(key & ROW), 0]
        total += terms[unsigned(key & ROW), 1]
    return weight, total


@light_subroutine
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
        missing, missing_total = _sums(sample.terms, stretch[len(keys) :])
        if sample.level_counts[feature]:
            found = tally_levels(sample, keys, t)
            rule.gain = best_subset(SQUARES, t, found, least, 0)
        else:
            found = best_cut_by_squares(
                sample.terms,
                keys,
                weight - missing,
                total - missing_total,
                least,
                monotone[feature],
                rule,
            )
        if not found or rule.gain < 0:
            continue
        if missing > 0:  # what parting the missing values from the rest gains
            rule.gain += (
                (missing_total - missing * total / weight) ** 2
                * weight
                / (missing * (weight - missing))
            )
        if rule.gain > node.gain * TIE:
            node.gain, node.feature = rule.gain, feature
            if sample.level_counts[feature]:
                node.feature, node.cut = FACTOR - feature, room
                write_subset(t, found, subsets, room)
                # As in R, a level that the node lacks goes with the high side.
                subsets[room + 1] = 1
            else:
                node.cut = midpoint(sample.x[feature], keys, found)


@light_subroutine
def _new_leaf(node: Any, start: int, stop: int) -> None:
    node.start, node.stop = start, stop
    node.child = node.feature = LEAF
    node.gain = node.cut = 0.0


@kernel
def grow_best_first(
    sample: Sample, work: Work, least: int, monotone: IntArray, nodes: Any, subsets: IntArray
) -> int:
    """Fill `nodes` until they run out or no split gains, and give how many there are."""
    room, count, searched = len(subsets) // len(nodes), 1, 0
    _new_leaf(nodes[0], 0, work.keys.shape[1])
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
        _new_leaf(nodes[count], node.start, node.start + low)
        _new_leaf(nodes[count + 1], node.start + low, node.start + low + high)
        _new_leaf(nodes[count + 2], node.start + low + high, node.stop)
        node.child, searched, count = count, count, count + 3
    for at in range(count):
        if nodes[at].child < 0:
            nodes[at].feature, nodes[at].gain = LEAF, 0.0
    return count


@kernel
def append_tree(growing: Any, subsets: IntArray, trees: Trees, root: int, free: int) -> int:
    """Write a grown tree at `root` in `trees`, and its subsets at `free`. Gives where they end."""
    for k in range(len(growing)):
        grown, node = growing[k], trees.nodes[root + k]
        node.cut, node.feature, node.child = grown.cut, grown.feature, root + grown.child
        trees.fallbacks[root + k, 2] = node.child + 2
        if grown.feature <= FACTOR:
            node.cut, start = free, int(grown.cut)
            for i in range(start, start + 2 + subsets[start]):
                trees.subsets[free], free = subsets[i], free + 1
    return free


@kernel
def describe_nodes(
    growing: Any,
    least: int,
    steps: FloatArray,
    leaf: IntArray,
    weights: FloatArray,
    out: FloatArray,
) -> None:
    """Fill `out` with each node's value, weight and gain, from the leaves' `steps` and rows."""
    for at in range(len(growing)):
        out[at, 0], out[at, 1], out[at, 2] = steps[at], 0.0, growing[at].gain
    for i in range(len(leaf)):
        out[leaf[i], 1] += weights[i]
    for at in range(len(growing) - 1, -1, -1):
        low = growing[at].child
        if low < 0:
            continue
        high, missing = low + 1, low + 2
        total = out[low, 1] * out[low, 0] + out[high, 1] * out[high, 0]
        weight = out[low, 1] + out[high, 1]
        if (
            growing[missing].stop - growing[missing].start < least
        ):  # too few for a value of their own
            out[missing, 0] = total / weight
        out[at, 1] = weight + out[missing, 1]
        out[at, 0] = (total + out[missing, 1] * out[missing, 0]) / out[at, 1]
