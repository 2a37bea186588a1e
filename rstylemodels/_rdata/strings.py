"""R's character vectors, read and decoded many strings at a time.

Each string is four bytes of flags, four of length (-1 for NA), and its text (R Internals, 1.8).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import IntArray

STRING = 9  # the type, in the last byte of the flags
_HEAD = 8
_BYTES, _LATIN1, _UTF8, _ASCII = 1 << 1, 1 << 2, 1 << 3, 1 << 6  # the marks that a string may carry
_CACHED = 1 << 5  # which old versions of R left in the file
_USUAL_MARKS = _BYTES | _LATIN1 | _UTF8 | _CACHED | _ASCII
_WINDOWS_LETTERS = {k: bytes([k]).decode("cp1252", "ignore") or chr(k) for k in range(128, 160)}


def _encoding_of(marks: int, native: str) -> str:
    """As R does, read Latin-1 as Windows extends it."""
    return "utf-8" if marks & (_UTF8 | _BYTES) else "cp1252" if marks & _LATIN1 else native


def decoded(text: bytes, marks: int, native: str, errors: str = "strict") -> str:
    try:
        return text.decode(_encoding_of(marks, native))
    except UnicodeDecodeError:
        if marks & _LATIN1:  # five of its codes have no letter in Windows
            return text.decode("latin-1").translate(_WINDOWS_LETTERS)
        if marks & _BYTES:
            return text.decode("utf-8", "backslashreplace")
        return text.decode(native, errors)  # R doesn't check the text that it marks as UTF-8


@dataclass(frozen=True, eq=False)
class Strings:
    """A character vector, not yet decoded."""

    joined: bytes  # with a NUL between each two
    lengths: IntArray
    marks: IntArray
    native: str  # the encoding of the strings that carry no mark

    @classmethod
    def of(cls, texts: Sequence[str | None]) -> Strings:
        encoded = [(text or "").encode() for text in texts]
        lengths = np.array([len(text) for text in encoded], int)
        lengths[[text is None for text in texts]] = -1
        return cls(b"\0".join(encoded), lengths, np.full(len(texts), _UTF8), "utf-8")

    def __len__(self) -> int:
        return len(self.lengths)

    def tolist(self) -> list[Any]:
        """Each is a str, or None for NA."""
        text = self._as_one_text()
        items: list[Any] = self._one_by_one() if text is None else text.split("\0")
        for place in np.flatnonzero(self.lengths < 0).tolist():
            items[place] = None
        return items

    def column(self) -> Any:
        """Where pandas keeps text in Arrow, no Python string need be made on the way."""
        dtype = pd.Index([""]).dtype
        missing = self.lengths < 0
        is_arrow = isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow"
        if not is_arrow or missing.all() or (text := self._as_one_text()) is None:
            return np.fromiter(self.tolist(), object, len(self))
        import pyarrow.compute

        whole = pyarrow.array([text], pyarrow.large_string())
        values = pd.array(pyarrow.compute.split_pattern(whole, "\0").values, dtype)
        if missing.any():
            values[missing] = None
        return values

    def _one_by_one(self) -> list[str]:
        sizes = np.maximum(self.lengths, 0)
        ends = np.cumsum(sizes + 1) - 1
        return [
            decoded(self.joined[end - size : end], marks, self.native)
            for end, size, marks in np.column_stack([ends, sizes, self.marks]).tolist()
        ]

    def _as_one_text(self) -> str | None:
        """None if the strings must be decoded one by one, if only to name the one that fails."""
        if self.joined.count(0) >= len(self):
            return None
        if self.joined.isascii():
            return self.joined.decode()
        marks = np.unique(self.marks[(self.marks != _ASCII) & (self.lengths > 0)]).tolist()
        names = {_encoding_of(mark, self.native) for mark in marks}
        try:
            return self.joined.decode(names.pop()) if len(names) == 1 else None
        except UnicodeDecodeError:
            return None


def find_run(content: bytes, at: int, look: int, most: int) -> tuple[IntArray, IntArray, int]:
    """The flags and lengths of one or more strings from `at` on, and the bytes that they take.

    Only a string's length says where the next one starts. So find whatever looks like a head in the
    next `look` bytes, and believe each for as long as the one before ends just there.
    """
    places = min(look, len(content) - at - _HEAD + 1)
    if places < 1:
        raise EOFError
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


def without_heads(run: Any, lengths: IntArray) -> bytes:
    """Each string's text, after the NUL that its flags begin with."""
    sizes = _HEAD + np.maximum(lengths, 0)
    is_kept = np.ones(len(run), dtype=bool)
    heads = np.ndarray(len(run) - _HEAD + 1, "V8", is_kept, strides=1)
    heads[np.cumsum(sizes) - sizes] = b"\1\0\0\0\0\0\0\0"
    return bytes(run[is_kept])
