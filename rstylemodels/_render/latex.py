"""Render blocks as LaTeX that needs only booktabs. All text is escaped."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from rstylemodels._render.blocks import Heading, Lines, Note, Preformatted
from rstylemodels._render.document import Grid, Part, parts, single_lines

_ESCAPES = str.maketrans(
    {
        **{symbol: f"\\{symbol}" for symbol in "#$%&_{}"},
        **{symbol: f"{{{symbol}}}" for symbol in "[]*"},  # after \\ they would be its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "≤": r"\ensuremath{\le}",
        "≥": r"\ensuremath{\ge}",
    }
)
_PAGE_WIDTH, _PAGE_ROWS = 80, 40  # a tabular can't break, so a larger table comes in pieces


def to_latex(
    blocks: Iterable[Part],
    caption: str | tuple[str, str] | None = None,
    label: str | None = None,
    position: str | None = None,
) -> str:
    """With a caption, a label or a position, the result is a floating table."""
    content = list(parts(blocks))
    pieces = (piece for part in content for piece in _paragraphs(part))
    body = "\n\n".join(f"\\smallskip\\noindent\n{piece}" for piece in pieces) + "\n"
    if caption is None and label is None and position is None:
        return body
    opening = list(_float_opening(caption, label, position))
    if all(isinstance(part, Grid | Note) for part in content):  # running text stays to the left
        opening.append(r"\centering")
    return "\n".join([*opening, body + "\\end{table}\n"])


def _float_opening(
    caption: str | tuple[str, str] | None, label: str | None, position: str | None
) -> Iterator[str]:
    """A label and a position can't be escaped, so they are validated."""
    if position is not None and not re.fullmatch("[htbpH!]+", str(position)):
        raise ValueError(f"position must be made of h, t, b, p, H and !, not {position!r}.")
    if label is not None and not re.fullmatch(r"[\w:./+ -]+", str(label)):
        raise ValueError(f"label may hold letters, digits, spaces and _:./+-, but is {label!r}.")
    yield r"\begin{table}" + ("" if position is None else f"[{position}]")
    if caption is not None:
        texts = caption if isinstance(caption, tuple) else [caption]
        full, *short = map(_escaped, single_lines(map(str, texts)))
        yield rf"\caption[{short[0]}]{{{full}}}" if short else rf"\caption{{{full}}}"
    if label is not None:
        yield rf"\label{{{label}}}"


def _escaped(text: str) -> str:
    """Doubled hyphens and commas are parted, or they would join as ligatures."""
    return text.translate(_ESCAPES).replace("--", "-{}-{}").replace(",,", ",{},{}")


def _paragraphs(part: Heading | Lines | Preformatted | Grid) -> Iterator[str]:
    if isinstance(part, Grid):
        for grid in part.within(_PAGE_WIDTH):
            count = max(len(grid.rows) - 1, 1)
            step = count if grid.is_whole else _PAGE_ROWS
            for start in range(0, count, step):
                yield _tabular(grid, start, start + step)
    elif isinstance(part, Preformatted):  # not verbatim, which the text itself could end
        lines = (_escaped(line).replace(" ", "~") for line in part.text.split("\n"))
        body = "\\\\\n".join(f"\\mbox{{{line}}}" for line in lines)
        yield f"{{\\ttfamily\\footnotesize\\raggedright\n{body}\\par}}"
    elif isinstance(part, Heading):
        yield f"\\textbf{{{_escaped(part.text)}}}\\nopagebreak"
    else:
        text = re.sub(r"(?<![:= ]) {2,}", r"\\quad ", _escaped(part.text))
        text = text.replace("\n", "\\\\\n")
        yield f"{{\\footnotesize {text}\\par}}" if isinstance(part, Note) else text


def _spans(grid: Grid) -> list[str]:
    cells, rules, start = [], "", 1
    for title, count in grid.spans:
        cells.append(rf"\multicolumn{{{count}}}{{c}}{{{_escaped(title)}}}")
        if title:
            rules += rf"\cmidrule(lr){{{start}-{start + count - 1}}}"
        start += count
    return [" & ".join(cells) + r" \\", rules] if cells else []


def _tabular(grid: Grid, start: int, stop: int) -> str:
    def row(cells: list[str]) -> str:
        return " & ".join(map(_escaped, cells)) + r" \\"

    lines = [rf"\begin{{tabular}}{{{grid.alignments}}}", r"\toprule"]
    if grid.has_header:
        lines += [*_spans(grid), row(grid.rows[0]), r"\midrule"]
    for i, cells in enumerate(grid.rows[1 + start : 1 + stop], start):
        if i > start and i in grid.breaks:
            lines.append(r"\midrule")
        lines.append(row(cells))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])
