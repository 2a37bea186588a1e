"""rdata's parser, with quick paths for vectors: on its own it takes some 15 microseconds a string."""

from __future__ import annotations

import bz2
import io
import lzma
import re
import struct
import warnings
from contextlib import nullcontext
from typing import Any

import numpy as np
from rdata.parser import parse_data
from rdata.parser._xdr import ParserXDR
from zlib_ng import gzip_ng

from rstylemodels._rdata.strings import STRING, read_strings

_DECOMPRESSORS = {b"\x1f\x8b": gzip_ng.open, b"BZ": bz2.open, b"\xfd7": lzma.open}


class _Parser(ParserXDR):
    def parse_int(self) -> int:
        return int(struct.unpack(">i", self.file.read(4))[0])

    def _parse_array_values(self, dtype: Any, length: int) -> Any:
        if length < 0:
            raise ValueError("a vector has a negative length")
        stored = np.dtype(dtype).newbyteorder(">")
        values = np.frombuffer(self.file.getvalue(), stored, length, self.file.tell())
        self.file.seek(values.nbytes, io.SEEK_CUR)
        return values.astype(dtype)

    def _parse_vector_value(self, *args: Any, **kwargs: Any) -> Any:
        content, at = self.file.getvalue(), self.file.tell()
        count, first_flags = struct.unpack(">ii", content[at : at + 8].ljust(8, b"\0"))
        if count <= 0 or first_flags & 0xFF != STRING:
            return super()._parse_vector_value(*args, **kwargs)
        strings, end = read_strings(content, at + 4, count)
        self.file.seek(end)
        return strings


def parse(file: io.BufferedReader) -> Any:
    """The tree of R objects, with compact sequences and the like left as they are stored."""
    opener: Any = _DECOMPRESSORS.get(file.peek(2)[:2], nullcontext)
    with opener(file) as plain:
        content = plain.read()
    if not (binary := re.match(rb"(RDX[23]\n)?X\n", content)):
        with warnings.catch_warnings(action="ignore"):  # they are about the file's extension
            return parse_data(content, expand_altrep=False)
    parser = _Parser(content, expand_altrep=False, altrep_constructor_dict={})
    parser.file.seek(binary.end())
    parsed = parser.parse_all()
    parser.check_complete()
    return parsed
