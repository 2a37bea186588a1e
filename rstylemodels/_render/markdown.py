"""Render blocks as Markdown that GitHub and Pandoc read alike. All text is escaped."""

from __future__ import annotations

import re
from collections.abc import Iterable

from rstylemodels._render.blocks import Heading, Lines, Preformatted
from rstylemodels._render.document import Grid, Part, parts, single_lines

# Markup, and what becomes a link, an emoji, a citation, a dash or a curly quote.
_MARKUP = re.compile(r"""[\\`*_{}\[\]<>#|$&~^@"']|:(?=\S)|(?<=-)-|(?<=\.)\.|(?<=www)\.""")
_OPENS_A_BLOCK = re.compile(r"^(?:\(?\w+(?=[.)](?: |$))|(?=[-+=:%]))")


def to_markdown(blocks: Iterable[Part], caption: str | None = None) -> str:
    """The caption stands above the first table, where Pandoc and Quarto look for one."""
    pieces = list(parts(blocks))
    elements = list(map(_element, pieces))
    if caption is not None:
        first = next((i for i, piece in enumerate(pieces) if isinstance(piece, Grid)), 0)
        elements.insert(first, f"Table: {_escaped(single_lines([str(caption)])[0])}")
    return "\n\n".join(elements) + "\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _element(part: Heading | Lines | Preformatted | Grid) -> str:
    if isinstance(part, Grid):
        return "\n\n".join(map(_table, part.within(100)))
    if isinstance(part, Preformatted):
        return fenced(part.text)
    if isinstance(part, Heading):
        return f"**{_escaped(part.text)}**"
    lines = (_OPENS_A_BLOCK.sub(r"\g<0>\\", _escaped(line)) for line in part.text.split("\n"))
    return "\\\n".join(lines)


def fenced(text: str, language: str = "text") -> str:
    """A code block whose fence is longer than any run of backticks in `text`."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _table(grid: Grid) -> str:
    rows, sides = [list(map(_escaped, row)) for row in grid.rows], grid.alignments
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    layout = list(zip(widths, sides, strict=True))
    rows.insert(1, [":".ljust(w, "-") if side == "l" else ":".rjust(w, "-") for w, side in layout])
    padded = (
        [
            c.ljust(w) if side == "l" else c.rjust(w)
            for c, (w, side) in zip(row, layout, strict=True)
        ]
        for row in rows
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)
