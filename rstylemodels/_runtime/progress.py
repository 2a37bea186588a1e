"""A progress bar for work that runs long. It never writes to a log."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from rstylemodels._base.settings import settings

PATIENCE = 2.0  # seconds before a bar appears
_current = threading.local()


class _Bar:
    def __init__(self, title: str, total: int | None, unit: str) -> None:
        self.title, self.total, self.unit = title, total, unit
        self.started = time.monotonic()
        self.done = 0
        self.display: Any = None

    def advance(self, unit: str) -> None:
        if unit != self.unit:
            return
        self.done += 1
        if self.display is not None:
            self.display.update()
        elif settings.progress and time.monotonic() - self.started >= PATIENCE:
            from tqdm.auto import tqdm

            self.display = tqdm(
                desc=self.title,
                total=self.total,
                initial=self.done,
                unit=f" {self.unit}",
                leave=False,
                # None means "only on a terminal"; a notebook is not one, but has a reader.
                disable=False if "ipykernel" in sys.modules else None,
            )


@contextmanager
def progress(title: str, total: int | None = None, unit: str = "blocks") -> Iterator[None]:
    """Count this thread's `advance` calls in `unit`. Of nested bars, the outermost shows."""
    if getattr(_current, "bar", None) is not None:
        yield
        return
    bar = _current.bar = _Bar(title, total, unit)
    try:
        yield
    finally:
        _current.bar = None
        if bar.display is not None:
            bar.display.close()


def count_in(unit: str, total: int | None) -> None:
    """Give a bar that only counts blocks something better to count."""
    if (bar := getattr(_current, "bar", None)) is not None and bar.unit == "blocks" != unit:
        bar.unit, bar.total, bar.done = unit, total, 0
        if bar.display is not None:
            bar.display.unit = f" {unit}"
            bar.display.reset(total)


def stop_when(cancelled: threading.Event) -> None:
    """Make this worker give up at its next `advance` once `cancelled` is set."""
    _current.cancelled = cancelled


def advance(unit: str = "blocks") -> None:
    if (cancelled := getattr(_current, "cancelled", None)) is not None and cancelled.is_set():
        raise CancelledError
    if (bar := getattr(_current, "bar", None)) is not None:
        bar.advance(unit)
