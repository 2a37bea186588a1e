"""Plots as images, for a document."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt

_DPI, _SHOWN_DPI = 140, 70  # two pixels for each that a page shows


def captured(draw: Callable[[], Any]) -> list[tuple[bytes, int]]:
    """A PNG and a width for each figure that `draw` opens. None stays open for a notebook to show."""
    before = plt.get_fignums()
    current = plt.gcf() if before else None
    try:
        with plt.ioff():
            draw()
        return [_png(plt.figure(number)) for number in plt.get_fignums() if number not in before]
    finally:
        for number in set(plt.get_fignums()).difference(before):
            plt.close(number)
        if current is not None:
            plt.figure(current)


def _png(figure: Any) -> tuple[bytes, int]:
    buffer = io.BytesIO()
    dpi = min(_DPI, 4000 / max(figure.get_size_inches()))
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return buffer.getvalue(), round(figure.get_figwidth() * _SHOWN_DPI)
