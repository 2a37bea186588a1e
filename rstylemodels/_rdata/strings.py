"""Character vectors of R's binary format, read many strings at a time.

Each string is four bytes of flags, four of length (-1 for NA), and its text (R Internals, 1.8).
"""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray

STRING = 9  # the type, in the last byte of the flags
_HEAD = 8
_LATIN1, _UTF8, _ASCII = 1 << 2, 1 << 3, 1 << 6  # the marks that a string may carry
_USUAL_MARKS = _LATIN1 | _UTF8 | _ASCII
_WIDEST_LOOK = 1 << 18  # bytes, so that a search stays in cache


def encoding_of(marks: int, native: str) -> str:
    """As R does, read Latin-1 as Windows extends it."""
    return "utf-8" if marks & _UTF8 else "cp1252" if marks & _LATIN1 else native


@dataclass(frozen=True)
class Strings:
    """A character vector, not yet decoded."""

    joined: bytes  # with a NUL between each two
    lengths: IntArray
    marks: IntArray

    def objects(self, native: str) -> Any:
        """An array of str and None."""
        if (text := self._as_one_text(native)) is not None:
            items = text.split("\0")
        else:
            sizes = np.maximum(self.lengths, 0)
            ends = np.cumsum(sizes + 1) - 1
            items = [
                self.joined[end - size : end].decode(encoding_of(marks, native))
                for end, size, marks in np.column_stack([ends, sizes, self.marks]).tolist()
            ]
        values = np.fromiter(items, object, len(items))
        values[self.lengths < 0] = None
        return values

    def column(self, native: str) -> Any:
        """Where pandas keeps text in Arrow, no Python string need be made on the way."""
        dtype, missing = pd.Index([""]).dtype, self.lengths < 0
        is_arrow = getattr(dtype, "storage", None) == "pyarrow" and not missing.all()
        if not is_arrow or (text := self._as_one_text(native)) is None:
            return self.objects(native)
        arrow = import_module("pyarrow")
        whole = arrow.array([text], arrow.large_string())
        values = pd.array(import_module("pyarrow.compute").split_pattern(whole, "\0").values, dtype)
        if missing.any():
            values[missing] = None
        return values

    def _as_one_text(self, native: str) -> str | None:
        """None if the strings must be decoded one by one, if only to name the one that fails."""
        marks = np.unique(self.marks[(self.marks != _ASCII) & (self.lengths > 0)]).tolist()
        names = {encoding_of(mark, native) for mark in marks} or {"ascii"}
        if len(names) > 1 or self.joined.count(0) >= len(self.lengths):
            return None
        try:
            return self.joined.decode(names.pop())
        except UnicodeDecodeError:
            return None


def read_strings(content: bytes, at: int, count: int) -> tuple[Strings, int]:
    """The `count` strings that start at `at`, and where they end."""
    texts, lengths, marks, look = [], [], [], 32 * count
    while count:
        flags, sizes, size = _run(content, at, min(look, _WIDEST_LOOK), count)
        texts.append(_without_heads(np.frombuffer(content, np.uint8, size, at), sizes))
        lengths.append(sizes)
        marks.append(flags >> 12)
        at, count, look = at + size, count - len(sizes), 4 * size
    return Strings(b"".join(texts)[1:], np.concatenate(lengths), np.concatenate(marks)), at


def _run(content: bytes, at: int, look: int, most: int) -> tuple[IntArray, IntArray, int]:
    """The flags and lengths of one or more strings from `at` on, and the bytes that they take.

    Only a string's length says where the next one starts. So find whatever looks like a head in the
    next `look` bytes, and believe each for as long as the one before ends just there.
    """
    places = min(look, len(content) - at - _HEAD + 1)
    heads = np.ndarray(places, ">u8", content, at, strides=1)  # as read from every byte
    starts = np.flatnonzero(np.frombuffer(content, np.uint8, places, at + 3) == STRING)
    if not len(starts) or starts[0] or content[at]:
        raise ValueError("a character vector holds something that is no string")
    found = heads[starts].astype(np.int64)
    flags, lengths = found >> 32, found.astype(np.int32).astype(np.int64)
    is_likely = (flags & ~(_USUAL_MARKS << 12) == STRING) & (lengths >= -1) & (lengths < 1 << 24)
    is_likely[0] = True
    starts, flags, lengths = (values[is_likely][:most] for values in (starts, flags, lengths))
    ends = starts + _HEAD + np.maximum(lengths, 0)
    count = np.argmax(ends != np.append(starts[1:], -1)) + 1
    if lengths[0] < -1:
        raise ValueError("a string has a negative length")
    return flags[:count], lengths[:count], int(ends[count - 1])


def _without_heads(run: Any, lengths: IntArray) -> bytes:
    """Each string's text, after the NUL that its flags begin with."""
    sizes = _HEAD + np.maximum(lengths, 0)
    is_kept = np.ones(len(run), dtype=bool)
    heads = np.ndarray(len(run) - _HEAD + 1, "V8", is_kept, strides=1)
    heads[np.cumsum(sizes) - sizes] = b"\1\0\0\0\0\0\0\0"
    return bytes(run[is_kept])
