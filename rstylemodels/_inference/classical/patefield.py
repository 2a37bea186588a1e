"""Random tables with given margins (Patefield 1981)."""

from __future__ import annotations

import math

from rstylemodels._base.arrays import IntArray
from rstylemodels._r.scalar_draws import State, uniform
from rstylemodels._runtime.jit import kernel, subroutine


@kernel
def fill_tables(state: State, tables: IntArray, rows: IntArray, columns: IntArray) -> None:
    """Each cell is hypergeometric, given those before it. The last row and column take the rest."""
    for table in tables:
        left = table[-1]
        for j in range(len(columns)):
            left[j] = columns[j]
        for i in range(len(rows) - 1):
            wanted = rows[i]
            total = left.sum()
            for j in range(len(columns) - 1):
                if total == 0:
                    break
                table[i, j] = _hypergeometric(state, wanted, left[j], total)
                wanted -= table[i, j]
                total -= left[j]
                left[j] -= table[i, j]
            table[i, -1] = wanted
            left[-1] -= wanted


@subroutine
def _hypergeometric(state: State, row: int, column: int, total: int) -> int:
    """By inversion, from the count nearest the mean and then above and below it in turn."""
    rest = total - row - column
    centre = int(row * (column / total) + 0.5)
    at_centre = math.exp(
        _log_choose(column, centre)
        + _log_choose(total - column, row - centre)
        - _log_choose(total, row)
    )
    target = uniform(state)
    while True:
        above = below = centre
        at_above = at_below = cumulative = at_centre
        if cumulative >= target:
            return centre
        while at_above > 0 or at_below > 0:
            at_above *= (row - above) / (above + 1) * (column - above) / (rest + above + 1)
            cumulative += at_above
            above += at_above > 0
            if cumulative >= target:
                return above
            at_below *= below / (row - below + 1) * (rest + below) / (column - below + 1)
            cumulative += at_below
            below -= at_below > 0
            if cumulative >= target:
                return below
        target = cumulative * uniform(state)  # rounding left the sum short of the target


@subroutine
def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)
