"""How times and durations become numbers, and how those numbers are read and printed."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray

DAY = 86_400
_YEAR_FIRST = re.compile(r"\s*\d{4}([-/])\d{1,2}\1\d{1,2}(?:[ T].*)?")
_SECOND = np.timedelta64(1, "s")


@dataclass(frozen=True)
class Clock:
    """As R's POSIXct, a time with a zone counts seconds from 1970. As its Date, others count days."""

    kind: Literal["instant", "date", "duration"]
    unit: int = DAY  # in seconds
    zone: str | None = None

    @property
    def description(self) -> str:
        return {
            "instant": "a time with a zone",
            "date": "a date or time without a zone",
            "duration": "a duration",
        }[self.kind]

    def times(self, numbers: Any) -> Any:
        """The pandas times or durations that `numbers` count, to the microsecond."""
        seconds = np.asarray(numbers, dtype=float) * self.unit
        whole = np.floor(seconds)
        fraction = np.rint((seconds - whole) * 1e6)
        spans = whole.astype("timedelta64[s]") + fraction.astype("timedelta64[us]")
        if self.kind == "duration":
            return pd.TimedeltaIndex(spans)
        times = pd.DatetimeIndex(np.datetime64(0, "us") + spans)
        return times if self.zone is None else times.tz_localize("UTC").tz_convert(self.zone)

    def labels(self, numbers: FloatArray) -> list[str]:
        return [_label(time) for time in self.times(numbers)]

    def parse(self, text: str) -> float:
        """Text that names no zone is in this clock's."""
        if self.kind == "duration":
            if not re.search("[a-zA-Z:]", text):
                raise ValueError(f"{text!r} has no unit. Write it as in '2 days'.")
            return float(_seconds(pd.Timedelta(text).to_numpy()) / self.unit)
        if not _YEAR_FIRST.fullmatch(text):
            raise ValueError(
                f"{text!r} is not a date. Write it as in '2024-03-04' or '2024-03-04 09:30'."
            )
        time = pd.Timestamp(text)
        if time.tz is not None and self.zone is None:
            raise ValueError(f"{text!r} has a time zone, but the dates have none.")
        if time.tz is None and self.zone is not None:
            time = time.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")
        return float(_seconds(time.to_numpy() - np.datetime64(0, "s")) / self.unit)


def _label(time: pd.Timestamp) -> str:
    text = str(time.tz_localize(None))
    text = text.rstrip("0") if "." in text else text.removesuffix(" 00:00:00")
    # When the clocks go back, an hour comes twice.
    return f"{text} {time:%z}" if time.fold else text


def _seconds(spans: Any) -> Any:
    """The whole seconds go apart from the rest, so that the dtype's unit changes no bit."""
    whole = spans.astype("timedelta64[s]")
    return whole / _SECOND + (spans - whole) / _SECOND


def read_times(series: pd.Series, name: str) -> tuple[FloatArray, Clock]:
    if series.dtype == object:
        series = _from_objects(series, name)
    if series.dtype.kind == "m":
        return _seconds(pd.TimedeltaIndex(series).to_numpy()) / DAY, Clock("duration")
    times = pd.DatetimeIndex(series)
    clock = Clock("date") if times.tz is None else Clock("instant", 1, _zone_name(times.tz))
    universal = times if times.tz is None else times.tz_convert(None)
    return _seconds(universal.to_numpy() - np.datetime64(0, "s")) / clock.unit, clock


def _from_objects(series: pd.Series, name: str) -> pd.Series:
    present = series.dropna()
    if isinstance(present.iloc[0], datetime.timedelta | np.timedelta64):
        return pd.to_timedelta(series)
    zones = [getattr(time, "tzinfo", None) for time in present]
    if not any(zones):
        return pd.to_datetime(series)
    if not all(zones):
        raise ValueError(f"column {name!r} has times with a zone and times without one.")
    return pd.to_datetime(series, utc=True).dt.tz_convert(zones[0])


def _zone_name(zone: datetime.tzinfo) -> str:
    """A name that pandas reads, whichever library made the zone."""
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    named = re.search(r"[A-Z]\w*(?:/[A-Z][-+\w]*)*(?=(?:'\))?$)", str(zone))
    return named[0] if named else "UTC"
