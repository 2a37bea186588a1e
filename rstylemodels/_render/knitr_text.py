"""A table as the Markdown that knitr prints."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from rstylemodels._render.document import Annotation, Grid, single_lines
from rstylemodels._render.markdown import aligned, pipe_rule, text_line
from rstylemodels._render.text import width_of

# What would be read as markup, and no more, so that an ordinary table has R's very text.
_MARKUP = re.compile(
    r"[\\`$]|<(?=[A-Za-z/!?])|&(?=#?\w+;)|(?<=\])[(\[{:]|(?<=\[)\^|(?<!\w)@|(?<=\{)[{#.=]"
    r"|(?<![^\W_])_|_(?![^\W_])"
)
_IN_PAIRS = re.compile(r"([*~^])(?!\1).+\1|~~.*~~")


def knitr_text(grid: Grid, annotation: Annotation, is_simple: bool) -> str:
    """A pipe table, or Pandoc's simple one."""
    rows = [list(map(_plain, row)) for row in grid.rows]
    lines = (_simple_lines if is_simple else _pipe_lines)(rows, grid.alignments)
    captions = single_lines([annotation.caption] if annotation.caption else [])
    above = [f"Table: {_plain(caption)}" for caption in captions]
    notes = map(text_line, single_lines(annotation.notes))
    return "\n\n".join([*above, "\n".join(lines), *notes])


def _plain(cell: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", cell)
    return re.sub("[*~^]", r"\\\g<0>", text) if _IN_PAIRS.search(text) else text


def _pipe_lines(rows: list[list[str]], sides: str) -> Iterator[str]:
    rows = [[cell.replace("|", "&#124;") for cell in row] for row in rows]
    return (f"|{'|'.join(cells)}|" for cells in _padded(rows, sides, pipe_rule))


def _simple_lines(rows: list[list[str]], sides: str) -> Iterator[str]:
    return map("  ".join, _padded(rows, sides, lambda width, _: "-" * width))


def _padded(
    rows: list[list[str]], sides: str, rule: Callable[[int, str], str]
) -> Iterator[list[str]]:
    """With a rule under the headers."""
    layout = []
    for column, side in zip(zip(*rows, strict=True), sides, strict=True):
        margin = 2 if side == "c" else 1
        layout.append((max(3, max(map(width_of, column)) + margin), side))
    for row in [rows[0], [rule(*place) for place in layout], *rows[1:]]:
        yield [aligned(cell, *place) for cell, place in zip(row, layout, strict=True)]
