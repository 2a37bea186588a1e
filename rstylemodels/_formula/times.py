"""Times in expressions: beside text, beside each other, and in sums."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rstylemodels._formula.clocks import Clock
from rstylemodels._formula.values import Factor, Operand, Time, to_vector


def clock_among(values: Sequence[Operand]) -> Clock | None:
    return next((value.clock for value in values if isinstance(value, Time)), None)


def on_clock(value: Operand, clock: Clock) -> Time:
    """Text is read as times, and plain numbers are taken to count the clock's units."""
    if isinstance(value, Factor):
        used = value.recoded(value.used_levels())
        return Time(used.by_level([clock.parse(level) for level in used.levels], np.nan), clock)
    if not isinstance(value, Time):
        return Time(to_vector(value), clock)
    if value.clock.kind != clock.kind:
        raise ValueError(f"one is {clock.description}, and the other {value.clock.description}.")
    if value.clock.unit == clock.unit:
        return Time(value.values, clock)
    return Time(value.values * value.clock.unit / clock.unit, clock)


def time_sum(operator: str, left: Operand, right: Operand, clock: Clock) -> Time:
    """For + and -. `clock` is that of either side."""
    clocks = [side.clock for side in (left, right) if isinstance(side, Time)]
    clock = next((own for own in clocks if own.kind != "duration"), clock)
    span = Clock("duration", clock.unit)
    are_times = [
        isinstance(side, Factor) or (isinstance(side, Time) and side.clock.kind != "duration")
        for side in (left, right)
    ]
    first, second = (
        on_clock(side, clock if is_time else span).values
        for side, is_time in zip((left, right), are_times, strict=True)
    )
    values = first + second if operator == "+" else first - second
    return Time(values, clock if sum(are_times) == 1 else span)
