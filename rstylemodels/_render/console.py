"""Fit text to the encoding of the standard output, so that printing never fails."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import replace

from rstylemodels._render.blocks import Block, NamedValues, Table
from rstylemodels._render.text import to_text

_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def console_text(blocks: Iterable[Block]) -> str:
    """Cells change before they are padded, so that the columns stay aligned."""
    return to_text(blocks if _encoding().startswith("utf") else map(_printable_block, blocks))


def printable(text: str) -> str:
    """As in R, quotes are plain outside Unicode, and a character without a code is ``<U+725B>``."""
    if text.isascii() or (encoding := _encoding()).startswith("utf"):
        return text
    plain = text.translate(_PLAIN_QUOTES)
    return "".join(c if c.encode(encoding, "ignore") else f"<U+{ord(c):04X}>" for c in plain)


def _encoding() -> str:
    """A stream in memory has none, and takes any text."""
    return (getattr(sys.stdout, "encoding", None) or "utf-8").lower()


def _printable_block(block: Block) -> Block:
    if isinstance(block, Table):
        labels, headers = _all(block.row_labels), _all(block.headers)
        columns = list(map(_all, block.columns))
        return replace(block, row_labels=labels, headers=headers, columns=columns)
    if isinstance(block, NamedValues):
        return replace(block, names=_all(block.names), cells=_all(block.cells))
    return replace(block, text=printable(block.text))


def _all(texts: Iterable[str]) -> list[str]:
    return list(map(printable, texts))
