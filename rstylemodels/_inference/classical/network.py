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
_MOST_KEPT = 2e7  # arcs or paths in memory
_MOST_STEPS = 5e8  # arcs or paths that one stage goes through
_BATCH = 1 << 18  # arcs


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
    _require_within(rows.sum(), _MOST_KEPT)
    nodes = rows[:, None].astype(np.int32)  # one in each column
    paths = [_Paths(np.zeros(1), np.ones(1))]
    p_value = 0.0
    for stage, total in enumerate(columns[:-2].tolist(), 1):
        sources, lengths, remaining = _choices(nodes, total)
        targets, nodes = _distinct(remaining)
        arcs = _Arcs(sources, targets, lengths)
        settled, windows = _settle(paths, arcs, threshold - _bounds(nodes, columns[stage:]))
        p_value += settled
        reached = dict(_extended(paths, arcs, windows))
        if not reached:
            return min(p_value, 1.0)
        nodes = nodes[:, list(reached)]
        paths = list(reached.values())
    return min(p_value + _last_two_columns(nodes, paths, int(columns[-2]), threshold), 1.0)


def _last_two_columns(nodes: IntArray, paths: list[_Paths], total: int, threshold: float) -> float:
    """The last column takes what is left, so these arcs settle every path, and none is kept."""
    most_arcs = np.prod(np.minimum(nodes[:-1], total) + 1.0, axis=0).max()
    step = max(int(_BATCH / most_arcs), 1)
    p_value = 0.0
    for start in range(0, len(paths), step):
        sources, lengths, _ = _choices(nodes[:, start : start + step], total)
        _require_within(len(sources) * len(paths) / step, _MOST_STEPS)
        arcs = _Arcs(sources, np.zeros_like(sources), lengths)
        p_value += _settle(paths[start : start + step], arcs, np.full((1, 1), threshold))[0]
    return p_value


def _log_factorials(counts: IntArray) -> float:
    return float(np.sum(special.gammaln(counts + 1)))


def _require_within(size: float, limit: float) -> None:
    if size > limit:
        raise ValueError("the table is too large for an exact p-value. Pass simulate_p_value=True.")


def _choices(nodes: IntArray, total: int) -> tuple[IntArray, FloatArray, IntArray]:
    """For each way to fill the next column: its node, its length, and the totals that remain."""
    sources, cells = _columns(nodes, total)
    remaining = nodes[:, sources] - cells
    count = nodes[:, 0].sum()
    log_factorials = special.gammaln(np.arange(count + 1) + 1)
    constant = log_factorials[total] + log_factorials[count - total] - log_factorials[count]
    lengths = (log_factorials[nodes].sum(axis=0) + constant)[sources]
    for row in (*cells, *remaining):
        lengths -= log_factorials[row]
    return sources, lengths, remaining


def _distinct(remaining: IntArray) -> tuple[IntArray, IntArray]:
    """The node that each set of totals is, and those nodes."""
    remaining = np.sort(remaining, axis=0)
    targets = np.zeros(remaining.shape[1], dtype=int)
    for row in remaining[:-1]:  # the largest follows from the others
        targets, _ = pd.factorize(targets * (int(row.max()) + 1) + row)
    nodes = np.empty((len(remaining), targets.max() + 1), dtype=np.int32)
    nodes[:, targets] = remaining
    return targets, nodes


def _columns(nodes: IntArray, total: int) -> tuple[IntArray, IntArray]:
    """Every way to take `total` from each node: the node that it is for, and its cells."""
    later = nodes.sum(axis=0) - np.cumsum(nodes, axis=0)
    sources = np.arange(nodes.shape[1])
    wanted = np.full(len(sources), total)
    cells: list[IntArray] = []
    for available, beyond in zip(nodes[:-1], later, strict=False):
        starts = np.maximum(wanted - beyond[sources], 0)
        stops = np.minimum(wanted, available[sources]) + 1
        _require_within((stops - starts).sum(), _MOST_KEPT)
        parents, cell = ranges(starts, stops)
        cells = [*(earlier[parents] for earlier in cells), cell.astype(np.int32)]
        sources = sources[parents]
        wanted = wanted[parents] - cell
    return sources, np.array([*cells, wanted], dtype=np.int32)


def _bounds(nodes: IntArray, columns: IntArray) -> FloatArray:
    """For each node, one length that no way on from it exceeds, and one that none falls short of.

    Given its margins, a table is a set of Poisson counts, none more likely than its own mode.
    """
    count = columns.sum()
    by_rows = special.gammaln(nodes + 1).sum(axis=0)
    by_columns = _log_factorials(columns)
    shortest = np.maximum(by_rows, by_columns) - _log_factorials(count)
    totals = np.arange(nodes.max() + 1)
    means = np.outer(totals, columns) / count
    modes = np.floor(means)
    at_modes = np.sum(special.xlogy(modes, means) - special.gammaln(modes + 1), axis=1)
    longest = (at_modes - special.xlogy(totals, totals))[nodes].sum(axis=0) + by_rows
    longest += by_columns - _log_factorials(count) - columns @ np.log(columns / count)
    return np.array([np.maximum(longest, shortest), shortest])


def _settle(paths: list[_Paths], arcs: _Arcs, limits: FloatArray) -> tuple[float, IntArray]:
    """The probability that these arcs settle, and for each the window of paths that stay undecided.

    Every completion counts of a path within its target's first limit, and none beyond the second.
    """
    edges = np.searchsorted(arcs.sources, np.arange(len(paths) + 1))
    windows = np.empty((len(limits), len(arcs.sources)), dtype=int)
    settled = 0.0
    offset = 0
    for node, start, stop in zip(paths, edges, edges[1:], strict=False):
        lengths = arcs.lengths[start:stop]
        room = limits[:, arcs.targets[start:stop]] - lengths
        places = np.searchsorted(node.lengths, room, "right")
        cumulative = np.concatenate([[0], np.cumsum(node.probabilities)])
        settled += np.exp(lengths) @ cumulative[places[0]]
        windows[:, start:stop] = offset + places
        offset += len(node.lengths)
    return float(settled), windows


def _extended(paths: list[_Paths], arcs: _Arcs, windows: IntArray) -> Iterator[tuple[int, _Paths]]:
    """Each target that undecided paths reach, and those paths with their arcs added."""
    _require_within(np.sum(windows[1] - windows[0]), _MOST_STEPS)
    every = _Paths(*map(np.concatenate, zip(*paths, strict=True)))
    used = np.flatnonzero(windows[0] < windows[1])
    used = used[np.argsort(arcs.targets[used])]
    targets, firsts = np.unique(arcs.targets[used], return_index=True)
    kept = 0
    for target, incoming in zip(targets, np.split(used, firsts)[1:], strict=True):
        starts, stops = windows[:, incoming]
        _require_within(kept + np.sum(stops - starts), _MOST_KEPT)
        which, places = ranges(starts, stops)
        steps = arcs.lengths[incoming]
        lengths = every.lengths[places] + steps[which]
        merged = _merged(lengths, every.probabilities[places] * np.exp(steps)[which])
        kept += len(merged.lengths)
        yield target, merged


def _merged(lengths: FloatArray, probabilities: FloatArray) -> _Paths:
    codes, distinct = pd.factorize(np.rint(lengths * 1e9).astype(np.int64), sort=True)
    return _Paths(distinct / 1e9, np.bincount(codes, probabilities))
