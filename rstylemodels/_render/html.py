"""Render blocks as HTML. All text is escaped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from rstylemodels._render.blocks import Heading, Lines, Note, Preformatted
from rstylemodels._render.document import Grid, Part, captioned_table, parts, single_lines

# Notebooks hand anything between dollar signs to MathJax, unless it has these classes.
_NO_MATH = "tex2jax_ignore mathjax_ignore"
_TABLE = "<table>"
_ALIGN = {side[0]: f'style="text-align: {side}"' for side in ("left", "center", "right")}


def to_html(
    blocks: Iterable[Part],
    caption: str | None = None,
    table_id: str | None = None,
    classes: str | Sequence[str] | None = None,
) -> str:
    """The caption, the id and the classes go to the table, or to one that holds all the parts."""
    content = list(parts(blocks))
    elements = list(map(_element, content))
    opening = _table_opening(caption, table_id, classes)
    if (first := captioned_table(content)) is not None:
        elements[first] = opening + elements[first].removeprefix(_TABLE)
    elif opening != _TABLE:
        elements = [f"{opening}<tr><td {_ALIGN['l']}>", *elements, "</td></tr></table>"]
    body = "\n".join(elements)
    return f'<div class="rstylemodels {_NO_MATH}">\n{body}\n</div>'


def _table_opening(
    caption: str | None, table_id: str | None, classes: str | Sequence[str] | None
) -> str:
    names = classes if classes is None or isinstance(classes, str) else " ".join(classes)
    given = {"id": table_id, "class": names}
    attributes = "".join(f' {key}="{escape(value)}"' for key, value in given.items() if value)
    if caption is None:
        return f"<table{attributes}>"
    return f"<table{attributes}><caption>{escape(single_lines([str(caption)])[0])}</caption>"


def _element(part: Heading | Lines | Preformatted | Grid) -> str:
    if isinstance(part, Grid):
        return _table(part)
    # On one line, since a blank one would end the HTML inside a Markdown page.
    text = escape(part.text).replace("\n", "&#10;")
    if isinstance(part, Preformatted):
        return f"<pre>{text}</pre>"
    if isinstance(part, Heading):
        return f"<p><strong>{text}</strong></p>"
    size = "; font-size: smaller" if isinstance(part, Note) else ""
    return f'<div style="white-space: pre-wrap{size}">{text}</div>'


def _spans(grid: Grid) -> str:
    cells = (f'<th colspan="{n}" {_ALIGN["c"]}>{escape(title)}</th>' for title, n in grid.spans)
    return f"<tr>{''.join(cells)}</tr>" if grid.spans else ""


def _table(grid: Grid) -> str:
    styles = [_ALIGN[side] for side in grid.alignments]
    tags = ["th" if grid.labelled and j == 0 else "td" for j in range(len(styles))]

    def row(cells: list[str], tags: list[str], ruled: bool = False) -> str:
        inner = "".join(
            f"<{tag} {style}>{escape(cell)}</{tag}>"
            for cell, tag, style in zip(cells, tags, styles, strict=True)
        )
        return ('<tr style="border-top: 1px solid">' if ruled else "<tr>") + f"{inner}</tr>"

    headers = _spans(grid) + row(grid.rows[0], ["th"] * len(styles))
    head = f"<thead>{headers}</thead>" if grid.has_header else ""
    body = "".join(row(cells, tags, i in grid.breaks) for i, cells in enumerate(grid.rows[1:]))
    return f"{_TABLE}{head}<tbody>{body}</tbody></table>"
