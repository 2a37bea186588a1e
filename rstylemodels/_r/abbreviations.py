"""Shorten names, keeping different ones different."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

# What R's `abbreviate` drops, in turn, and whether only at the end of a word.
_DROPPED: tuple[tuple[Callable[[str], bool], bool], ...] = (
    ("aeiou".__contains__, True),
    ("aeiou".__contains__, False),
    (str.islower, False),
    (bool, False),
)


def abbreviate(names: Sequence[str], length: int) -> list[str]:
    """R's ``abbreviate``. Names that would come out the same keep more letters."""
    short = {name: _abbreviated(name, length) for name in names}
    for longer in range(length + 1, max(map(len, names), default=0) + 1):
        counts = Counter(short.values())
        short |= {name: _abbreviated(name, longer) for name in short if counts[short[name]] > 1}
    return [short[name] for name in names]


def _abbreviated(name: str, length: int) -> str:
    """Characters go from the right, but never the first of a word."""
    if len(name) <= length:
        return name
    words = [list(word) for word in name.split()]
    excess = sum(map(len, words)) - length
    for is_dropped, only_last in _DROPPED:
        for word in reversed(words):
            places = range(len(word) - 1, 0, -1)
            for at in places[:1] if only_last else places:
                if excess > 0 and is_dropped(word[at]):
                    del word[at]
                    excess -= 1
    return "".join(map("".join, words))


def truncate(names: Sequence[str], length: int) -> list[str]:
    """Cut to the least length, from `length` up, at which the names stay apart."""
    while len({name[:length] for name in names}) < len(set(names)):
        length += 1
    return [name[:length] for name in names]
