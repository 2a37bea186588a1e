"""Render blocks as LaTeX that needs only booktabs. All text is escaped."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from rstylemodels._report.blocks import Block, Heading, Lines, Preformatted
from rstylemodels._report.document import Grid, parts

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


def to_latex(blocks: Iterable[Block]) -> str:
    pieces = (piece for part in parts(blocks) for piece in _paragraphs(part))
    return "\n\n".join(f"\\smallskip\\noindent\n{piece}" for piece in pieces) + "\n"


def _escaped(text: str) -> str:
    """Doubled hyphens and commas are parted, or they would join as ligatures."""
    return text.translate(_ESCAPES).replace("--", "-{}-{}").replace(",,", ",{},{}")


def _paragraphs(part: Heading | Lines | Preformatted | Grid) -> Iterator[str]:
    if isinstance(part, Grid):
        for grid in part.within(_PAGE_WIDTH):
            for start in range(0, max(len(grid.rows) - 1, 1), _PAGE_ROWS):
                yield _tabular(grid, start)
    elif isinstance(part, Preformatted):  # not verbatim, which the text itself could end
        lines = (_escaped(line).replace(" ", "~") for line in part.text.split("\n"))
        body = "\\\\\n".join(f"\\mbox{{{line}}}" for line in lines)
        yield f"{{\\ttfamily\\footnotesize\\raggedright\n{body}\\par}}"
    elif isinstance(part, Heading):
        yield f"\\textbf{{{_escaped(part.text)}}}\\nopagebreak"
    else:
        text = re.sub(r"(?<![:= ]) {2,}", r"\\quad ", _escaped(part.text))
        yield text.replace("\n", "\\\\\n")


def _tabular(grid: Grid, start: int) -> str:
    def row(cells: list[str]) -> str:
        return " & ".join(map(_escaped, cells)) + r" \\"

    lines = [rf"\begin{{tabular}}{{{grid.alignments}}}", r"\toprule", row(grid.rows[0])]
    for i, cells in enumerate(grid.rows[1 + start : 1 + start + _PAGE_ROWS], start):
        lines += [r"\midrule"] * (i == start or i in grid.breaks) + [row(cells)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])
