"""Sort text as R does in an English locale, whatever this machine's locale is."""

from __future__ import annotations

import unicodedata

# The Unicode collation order: these come before digits, and digits before letters.
_SYMBOLS = "\t\n\r _-\u2013\u2014,;:!?.'\u2018\u2019\"“”()[]{}@*/\\&#%`^°+±<=>|~≤≥¢$£¥€"
_RANKS = {symbol: chr(rank) for rank, symbol in enumerate(_SYMBOLS)}
_BASE_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "æ": "ae", "œ": "oe", "\xa0": _RANKS[" "]}
_PRIMARY = str.maketrans(_RANKS | _BASE_LETTERS)
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0327\u0328\u0304"
_SECONDARY = str.maketrans({mark: chr(0xF0000 + rank) for rank, mark in enumerate(_ACCENTS)})


def collation_key(text: str) -> tuple[str, str, str]:
    """Letters decide first, then accents, then case with lower case first."""
    folded = unicodedata.normalize("NFD", text.casefold())
    bare = (
        folded if folded.isascii() else "".join(c for c in folded if not unicodedata.combining(c))
    )
    return bare.translate(_PRIMARY), folded.translate(_SECONDARY), text.swapcase()
