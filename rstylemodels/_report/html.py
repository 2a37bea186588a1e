"""Render blocks as HTML for notebooks. All text is escaped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from rstylemodels._report.blocks import Block, Heading, NamedValues, Preformatted, Table

# Notebooks hand anything between dollar signs to MathJax, unless it has these classes.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def to_html(blocks: Iterable[Block]) -> str:
    body = "\n".join(filter(None, map(_element, blocks)))
    return f'<div class="rstylemodels {_NO_MATH}">\n{body}\n</div>'


def _element(block: Block) -> str:
    if isinstance(block, Table):
        rows = zip(block.row_labels, *block.columns, strict=True)
        return _table(["", *block.headers], [_row(cells, label) for label, *cells in rows])
    if isinstance(block, NamedValues):
        return _table(block.names, [_row(block.cells)])
    if isinstance(block, Preformatted):
        return f"<pre>{escape(block.text)}</pre>"
    text = escape(block.text.removeprefix("---\n").strip())
    if isinstance(block, Heading):
        return f"<p><strong>{text}</strong></p>"
    return f'<div style="white-space: pre-wrap">{text}</div>' if text else ""


def _table(headers: Sequence[str], rows: list[str]) -> str:
    head = "".join(f"<th>{escape(header)}</th>" for header in headers)
    return (
        f'<table style="text-align: right"><thead><tr>{head}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table>"
    )


def _row(cells: Sequence[str], label: str | None = None) -> str:
    start = "" if label is None else f'<th style="text-align: left">{escape(label)}</th>'
    return f"<tr>{start}{''.join(f'<td>{escape(cell.strip())}</td>' for cell in cells)}</tr>"
