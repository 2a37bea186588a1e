"""Fisher's exact p-value for a table of any size, by the network of Mehta and Patel (1983).

A table is filled a column at a time. A node is the row totals that remain, in ascending order, an
arc is one column, and a path is a table. An arc's length is the log of its conditional probability.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._inference.classical.shifts import ranges

TIE_TOLERANCE = 1e-7  # probabilities this close count as equal
_MOST_ARCS = 2e7  # in one stage
_MOST_PATHS = 5e8  # that one stage extends
_MOST_KEPT = 4e7


class _Arcs(NamedTuple):
    """Those of one column, in the order of their sources."""

    sources: IntArray
    targets: IntArray
    lengths: FloatArray


class _Paths(NamedTuple):
    """Those that reach one node, by ascending length. Paths of one length are held as one."""

    lengths: FloatArray
    probabilities: FloatArray


def network_p_value(table: IntArray) -> float:
    """The probability of the tables that have these margins and are no more likely than this one."""
    table = table if len(table) <= table.shape[1] else table.T
    rows, columns = np.sort(table.sum(axis=1)), np.sort(table.sum(axis=0))
    margins = _log_factorials(rows) + _log_factorials(columns) - _log_factorials(rows.sum())
    threshold = margins - _log_factorials(table) + TIE_TOLERANCE
    stages = list(_stages(rows, columns))
    paths = [_Paths(np.zeros(1), np.ones(1))]
    p_value = 0.0
    for arcs, bounds in zip(stages, _bounds(stages), strict=True):
        settled, paths = _advance(paths, arcs, threshold - bounds)
        p_value += settled
    return min(p_value, 1.0)


def _log_factorials(counts: IntArray) -> float:
    return float(np.sum(special.gammaln(counts + 1)))


def _require_within(size: float, limit: float) -> None:
    if size > limit:
        raise ValueError("the table is too large for an exact p-value. Pass simulate_p_value=True.")


def _stages(rows: IntArray, columns: IntArray) -> Iterator[_Arcs]:
    """The last column takes what is left, so it needs no arcs."""
    _require_within(rows.sum(), _MOST_ARCS)
    log_factorials = special.gammaln(np.arange(rows.sum() + 1) + 1)
    nodes = rows[:, None].astype(np.int32)  # one in each column
    for stage, total in enumerate(columns[:-1].tolist(), 1):
        sources, cells = _columns(nodes, total)
        remaining = nodes[:, sources] - cells
        count = nodes[:, 0].sum()
        constant = log_factorials[total] + log_factorials[count - total] - log_factorials[count]
        lengths = (log_factorials[nodes].sum(axis=0) + constant)[sources]
        for row in (*cells, *remaining):
            lengths -= log_factorials[row]
        targets = np.zeros(len(sources), dtype=int)
        if stage < len(columns) - 1:
            remaining.sort(axis=0)
            for row in remaining[:-1]:  # the largest follows from the others
                targets, _ = pd.factorize(targets * (int(rows[-1]) + 1) + row)
            nodes = np.empty((len(rows), targets.max() + 1), dtype=np.int32)
            nodes[:, targets] = remaining
        yield _Arcs(sources, targets, lengths)


def _columns(nodes: IntArray, total: int) -> tuple[IntArray, IntArray]:
    """Every way to take `total` from each node: the node that it is for, and its cells."""
    later = nodes.sum(axis=0) - np.cumsum(nodes, axis=0)
    sources = np.arange(nodes.shape[1])
    wanted = np.full(len(sources), total)
    cells: list[IntArray] = []
    for available, beyond in zip(nodes[:-1], later, strict=False):
        starts = np.maximum(wanted - beyond[sources], 0)
        stops = np.minimum(wanted, available[sources]) + 1
        _require_within((stops - starts).sum(), _MOST_ARCS)
        parents, cell = ranges(starts, stops)
        cells = [*(earlier[parents] for earlier in cells), cell.astype(np.int32)]
        sources = sources[parents]
        wanted = wanted[parents] - cell
    return sources, np.array([*cells, wanted], dtype=np.int32)


def _bounds(stages: list[_Arcs]) -> list[FloatArray]:
    """For each stage, the longest and the shortest way on from each of its targets."""
    bounds = [np.zeros((2, 1))]
    for arcs in stages[:0:-1]:
        firsts = np.flatnonzero(np.diff(arcs.sources, prepend=-1))
        longest = np.maximum.reduceat(arcs.lengths + bounds[-1][0, arcs.targets], firsts)
        shortest = np.minimum.reduceat(arcs.lengths + bounds[-1][1, arcs.targets], firsts)
        bounds.append(np.array([longest, shortest]))
    return bounds[::-1]


def _advance(paths: list[_Paths], arcs: _Arcs, limits: FloatArray) -> tuple[float, list[_Paths]]:
    """The probability that this stage settles, and the paths to its targets that stay undecided.

    Every completion counts of a path within its target's first limit, and none beyond the second.
    """
    edges = np.searchsorted(arcs.sources, np.arange(len(paths) + 1))
    windows = np.empty((2, len(arcs.sources)), dtype=int)
    settled = 0.0
    offset = 0
    for node, start, stop in zip(paths, edges, edges[1:], strict=False):
        lengths = arcs.lengths[start:stop]
        places = np.searchsorted(
            node.lengths, limits[:, arcs.targets[start:stop]] - lengths, "right"
        )
        cumulative = np.concatenate([[0], np.cumsum(node.probabilities)])
        settled += np.exp(lengths) @ cumulative[places[0]]
        windows[:, start:stop] = offset + places
        offset += len(node.lengths)
    _require_within(np.sum(windows[1] - windows[0]), _MOST_PATHS)
    every = _Paths(*map(np.concatenate, zip(*paths, strict=True)))
    return float(settled), list(_extended(every, arcs, windows, limits.shape[1]))


def _extended(paths: _Paths, arcs: _Arcs, windows: IntArray, count: int) -> Iterator[_Paths]:
    """For each of `count` targets, the `paths` in each arc's window, with that arc added."""
    used = np.flatnonzero(windows[0] < windows[1])
    used = used[np.argsort(arcs.targets[used])]
    kept = 0
    for incoming in np.split(used, np.searchsorted(arcs.targets[used], np.arange(1, count))):
        starts, stops = windows[:, incoming]
        _require_within(kept + np.sum(stops - starts), _MOST_KEPT)
        which, places = ranges(starts, stops)
        steps = arcs.lengths[incoming]
        lengths = paths.lengths[places] + steps[which]
        merged = _merged(lengths, paths.probabilities[places] * np.exp(steps)[which])
        kept += len(merged.lengths)
        yield merged


def _merged(lengths: FloatArray, probabilities: FloatArray) -> _Paths:
    codes, distinct = pd.factorize(np.rint(lengths * 1e9).astype(np.int64), sort=True)
    return _Paths(distinct / 1e9, np.bincount(codes, probabilities))
