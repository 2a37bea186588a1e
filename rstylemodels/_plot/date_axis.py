"""Draw a column of dates or times on an axis that reads as dates."""

from __future__ import annotations

from typing import Any

from matplotlib import dates
from matplotlib.axis import Axis

from rstylemodels._formula.clocks import Clock


def placed_on(axis: Axis, clock: Clock | None, numbers: Any) -> Any:
    """Where `numbers` lie on `axis`. If they count a `clock`'s units, the axis gets dates as ticks."""
    if clock is None or clock.kind == "duration":  # which reads well in days
        return numbers
    times = clock.times(numbers)
    locator = dates.AutoDateLocator(tz=times.tz)
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=times.tz))
    return dates.date2num(times.to_pydatetime())
