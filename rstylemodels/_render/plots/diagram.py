"""Draw any tree of labelled boxes, so that nothing overlaps or is cut off.

Everything is measured in points at one font size. A new figure is made as large as the tree needs;
on given Axes, the text is scaled to fit.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from rstylemodels._render.plots import canvas

_FONT, _LINE, _GAP, _PAD = 10.0, 12.5, 9.0, 4.0
_LARGEST = 200 * 72  # points; a larger figure can't be rendered, so its text shrinks instead


@dataclass(eq=False)
class Box:
    text: str = ""
    colour: Any = "white"
    above: str = ""  # a caption on the edge that comes in
    below: str = ""  # a caption on the bar that goes out
    tag: str = ""
    children: list[Box] = field(default_factory=list)
    x: float = 0.0  # from the parent while laying out, and then from the root
    level: int = 0

    def walk(self) -> Iterator[Box]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def half_width(self) -> float:
        captions = max(
            _width(self.above, "bold"), _width(self.below, "bold"), _width(self.tag, "normal")
        )
        return max(_width(self.text, "normal"), captions) / 2 + _PAD


@functools.lru_cache(maxsize=4096)
def _width(text: str, weight: Any) -> float:
    font = FontProperties(size=_FONT, weight=weight)
    widths = (
        text_to_path.get_text_width_height_descent(line, font, False)[0]
        for line in text.splitlines()
    )
    return 1.06 * max(widths, default=0.0)  # hinting makes drawn text a little wider


def _height(text: str) -> float:
    return _LINE * len(text.splitlines())


def _lay_out(box: Box, level: int, floor: int | None) -> list[tuple[float, float]]:
    """Place the children as close as their outlines allow, and give this subtree's outline."""
    reach = box.half_width
    box.level = level
    if not box.children:
        box.level = level if floor is None else floor
        return [(-_PAD, _PAD)] * (box.level - level) + [(-reach, reach)]
    outline: list[tuple[float, float]] = []
    for child in box.children:
        edges = _lay_out(child, level + 1, floor)
        child.x = max(
            (right + _GAP - left for (_, right), (left, _) in zip(outline, edges, strict=False)),
            default=0,
        )
        if child is box.children[-1] and box.below:
            # The bar must show on both sides of its caption.
            child.x = max(child.x, _width(box.below, "bold") + 3 * _GAP)
        moved = [(left + child.x, right + child.x) for left, right in edges]
        shared = [(old[0], new[1]) for old, new in zip(outline, moved, strict=False)]
        outline = shared + max(outline, moved, key=len)[len(shared) :]
    middle = box.children[-1].x / 2
    for child in box.children:
        child.x -= middle
    reach = max(reach, middle)
    return [(-reach, reach), *((left - middle, right - middle) for left, right in outline)]


def _depth(box: Box) -> int:
    return max((1 + _depth(child) for child in box.children), default=0)


def draw_tree(
    root: Box, fallen_leaves: bool, cex: float | None, ax: Any, headroom: float = 0
) -> Axes:
    outline = _lay_out(root, 0, _depth(root) if fallen_leaves else None)
    boxes = list(root.walk())
    for box in boxes:
        for child in box.children:
            child.x += box.x
    rows, bottom = _rows(boxes, len(outline))
    left, right = min(edge[0] for edge in outline) - _GAP, max(edge[1] for edge in outline) + _GAP
    panel, scale = _panel(right - left, bottom, cex, ax, headroom)
    panel.set(xlim=(left, right), ylim=(bottom, 0))
    panel.axis("off")
    lines = []
    for box in boxes:
        caption, centre, bar = rows[box.level]
        if box.children:
            lines += [[(box.x, centre), (box.x, bar)]]
            lines += [[(box.x, bar), (c.x, bar), (c.x, rows[c.level][1])] for c in box.children]
        _write(panel, box.x, caption, box.above, scale)
        _write(panel, box.x, bar, box.below, scale)
        _write(panel, box.x, centre, box.text, scale, box.colour)
        _write(
            panel, box.x, centre - _height(box.text) / 2 - _PAD - 5, box.tag, 0.7 * scale, "white"
        )
    panel.add_collection(
        LineCollection(lines, colors="0.25", linewidths=0.8, zorder=1), autolim=False
    )
    return panel


def _rows(boxes: list[Box], count: int) -> tuple[list[tuple[float, float, float]], float]:
    """For each level, the heights of its captions, its boxes and its bars."""
    rows, top = [], 0.0
    for level in range(count):
        members = [box for box in boxes if box.level == level]
        above, own, below = (
            max((_height(getattr(b, part)) for b in members), default=0)
            for part in ("above", "text", "below")
        )
        caption = top + _GAP + above / 2
        centre = (
            caption
            + above / 2
            + 11 * any(box.tag for box in members)
            + _PAD * (1 + bool(above))
            + own / 2
        )
        bar = centre + own / 2 + _PAD + _GAP * bool(own) + below / 2
        rows.append((caption, centre, bar))
        top = bar + below / 2
    return rows, top


def _panel(
    width: float, height: float, cex: float | None, ax: Any, headroom: float
) -> tuple[Axes, float]:
    if ax is not None:
        [panel] = canvas.panels(1, ax)
        room = np.asarray(panel.get_window_extent().size) * 72 / panel.figure.dpi
        return panel, cex or min(room[0] / width, room[1] / height, 1.3)
    scale = min(cex or 1.0, _LARGEST / width)
    size = max(width * scale * 1.1, 430), max(height * scale, 250) + headroom
    figure = plt.figure(figsize=(size[0] / 72, size[1] / 72))
    return figure.add_axes((0, 0, 1, 1 - headroom / size[1])), scale


def _write(ax: Axes, x: float, y: float, text: str, scale: float, colour: Any = None) -> None:
    if not text:
        return
    frame = {"boxstyle": "square,pad=0.1", "facecolor": "white", "edgecolor": "none"}
    if colour is not None:
        frame = {"boxstyle": "round,pad=0.3", "facecolor": colour, "edgecolor": "0.25"}
    ax.text(
        x,
        y,
        text,
        size=_FONT * scale,
        weight="bold" if colour is None else "normal",
        color="black",
        ha="center",
        va="center",
        bbox=frame | {"linewidth": 0.7},
        parse_math=False,
    )
