"""Splits on other features that mimic a node's split (Therneau and Atkinson 2023, section 5.2)."""

from __future__ import annotations

from typing import Any

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._runtime.jit import light_subroutine, unsigned
from rstylemodels._solvers.cart.presorted import ROW
from rstylemodels._solvers.cart.subsets import Tallies


@light_subroutine
def side_weights(keys: IntArray, signed_weights: FloatArray) -> tuple[float, float, int]:
    """The weight on each side, and the rows on either. A weight is negative on the low side."""
    low = high = 0.0
    count = 0
    for key in keys:
        signed_weight = signed_weights[unsigned(key & ROW)]
        low -= min(signed_weight, 0.0)
        high += max(signed_weight, 0.0)
        count += signed_weight != 0
    return low, high, count


@light_subroutine
def surrogate_cut(
    keys: IntArray, signed_weights: FloatArray, totals: tuple[float, float, int], rule: Any
) -> int:
    """Where the best cut falls, or 0 if none beats the majority. Two rows must go each way."""
    low, high, count = totals
    rule.gain, chosen, lowest = max(low, high), 0, keys[0] >> 32
    above, rows_above, margin = 0.0, 0, 1e-10 * (low + high)
    for i in range(len(keys) - 1, 0, -1):
        key = keys[unsigned(i)]
        if key >> 32 == lowest:
            break
        signed_weight = signed_weights[unsigned(key & ROW)]
        above, rows_above = above + signed_weight, rows_above + (signed_weight != 0)
        agreement = max(low + above, high - above)
        differs = (key ^ keys[unsigned(i - 1)]) >> 32 != 0
        if (agreement > rule.gain - margin) & differs and 2 <= rows_above <= count - 2:
            chosen, rule.gain, rule.reversed = i, agreement, high - above > low + above
    return chosen if rule.gain > max(low, high) + margin else 0


@light_subroutine
def surrogate_subset(
    keys: IntArray, signed_weights: FloatArray, t: Tallies, majority: int, rule: Any
) -> int:
    """Send each level the way that most of its rows went. Gives the number of levels, or 0."""
    present, start, disagreements = 0, 0, 0
    rule.gain, rule.reversed = 0.0, 0
    for stop in range(1, len(keys) + 1):
        if stop == len(keys) or keys[stop] >> 32 != keys[start] >> 32:
            low, high, count = side_weights(keys[start:stop], signed_weights)
            if count:
                side = majority if low == high else int(high > low)
                t.levels[present].code, t.levels[present].side = keys[start] >> 32, side
                rule.gain += max(low, high)
                for key in keys[start:stop]:
                    disagreements += signed_weights[key & ROW] * (2 * side - 1) < 0
                present += 1
            start = stop
    return present if disagreements > 1 else 0
