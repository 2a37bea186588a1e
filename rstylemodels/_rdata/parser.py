"""rdata's parser, with a quick path for text: on its own it takes some 15 microseconds a string."""

from __future__ import annotations

import bz2
import functools
import gzip
import lzma
import re
import struct
import warnings
from typing import Any

from rdata.parser import RObject, parse_data
from rdata.parser._parser import parse_r_object_info
from rdata.parser._xdr import ParserXDR

_DECOMPRESSORS = {b"\x1f\x8b": gzip.decompress, b"BZ": bz2.decompress, b"\xfd7": lzma.decompress}
_STRING_HEAD = struct.Struct(">ii")  # its flags, and its length: -1 for NA
_STRING = 9  # the type in the flags' last byte


class _Parser(ParserXDR):
    def _parse_vector_value(self, *args: Any, **kwargs: Any) -> Any:
        content, at = self.file.getvalue(), self.file.tell()
        count, first_flags = _STRING_HEAD.unpack_from(content[at : at + 8].ljust(8, b"\0"))
        if count <= 0 or first_flags & 0xFF != _STRING:
            return super()._parse_vector_value(*args, **kwargs)
        strings, info, at = [], functools.cache(parse_r_object_info), at + 4
        for _ in range(count):
            flags, length = _STRING_HEAD.unpack_from(content, at)
            start, at = at + 8, at + 8 + max(length, 0)
            strings.append(RObject(info(flags), None if length < 0 else content[start:at], None))
        if at > len(content):
            raise EOFError
        self.file.seek(at)
        return strings


def parse(content: bytes) -> Any:
    """The tree of R objects, with compact sequences and the like left as they are stored."""
    content = _DECOMPRESSORS.get(content[:2], bytes)(content)  # type: ignore[operator]
    if not (binary := re.match(rb"(RDX[23]\n)?X\n", content)):
        with warnings.catch_warnings(action="ignore"):  # they are about the file's extension
            return parse_data(content, expand_altrep=False)
    parser = _Parser(content, expand_altrep=False, altrep_constructor_dict={})
    parser.file.seek(binary.end())
    parsed = parser.parse_all()
    parser.check_complete()
    return parsed
