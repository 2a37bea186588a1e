"""Render blocks as HTML. All text is escaped."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from rstylemodels._report.blocks import Block, Heading, Lines, Preformatted
from rstylemodels._report.document import Grid, parts

# Notebooks hand anything between dollar signs to MathJax, unless it has these classes.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
_ALIGN = {"l": 'style="text-align: left"', "r": 'style="text-align: right"'}


def to_html(blocks: Iterable[Block]) -> str:
    body = "\n".join(map(_element, parts(blocks)))
    return f'<div class="rstylemodels {_NO_MATH}">\n{body}\n</div>'


def _element(part: Heading | Lines | Preformatted | Grid) -> str:
    if isinstance(part, Grid):
        return _table(part)
    # On one line, since a blank one would end the HTML inside a Markdown page.
    text = escape(part.text).replace("\n", "&#10;")
    if isinstance(part, Preformatted):
        return f"<pre>{text}</pre>"
    if isinstance(part, Heading):
        return f"<p><strong>{text}</strong></p>"
    return f'<div style="white-space: pre-wrap">{text}</div>'


def _table(grid: Grid) -> str:
    styles = [_ALIGN[side] for side in grid.alignments]
    tags = ["th"] * grid.labelled + ["td"] * (len(styles) - grid.labelled)

    def row(cells: list[str], tags: list[str], ruled: bool = False) -> str:
        inner = "".join(
            f"<{tag} {style}>{escape(cell)}</{tag}>"
            for cell, tag, style in zip(cells, tags, styles, strict=True)
        )
        return ('<tr style="border-top: 1px solid">' if ruled else "<tr>") + f"{inner}</tr>"

    head = row(grid.rows[0], ["th"] * len(styles))
    body = "".join(row(cells, tags, i in grid.breaks) for i, cells in enumerate(grid.rows[1:]))
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
