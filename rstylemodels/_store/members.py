"""The members of a saved model's zip, which are known by their checksums."""

from __future__ import annotations

import hashlib
import os
import struct
import threading
import zipfile
from collections.abc import Callable, Iterator
from io import BufferedReader
from typing import Any

import numpy as np

from rstylemodels._base.threads import parallel_map
from rstylemodels._store.arrays import to_npy

_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the two fields that follow
_THREADED_FROM = 1 << 22  # bytes


def digest(*parts: bytes | memoryview) -> str:
    checksum = hashlib.sha256()
    for part in parts:
        checksum.update(part)
    return checksum.hexdigest()[:24]


def _spread(function: Callable[[Any], Any], items: list[Any], size: int) -> Iterator[Any]:
    return parallel_map(function, items) if size >= _THREADED_FROM else map(function, items)


class ArrayWriter:
    """Equal arrays are written once. Views of the same memory are not even hashed again."""

    def __init__(self) -> None:
        self.views: dict[Any, Any] = {}  # the array stays alive, and keeps its address
        self.names: dict[int, str] = {}

    def store(self, array: Any) -> Any:
        """What stands for the array in the records, until `write` has given it a name."""
        view = array.ctypes.data, array.shape, array.strides, array.dtype
        return self.views.setdefault(view, array)

    def name_of(self, array: Any) -> str:
        return self.names[id(array)]

    def write(self, archive: zipfile.ZipFile) -> None:
        """Each array is written while the next ones are hashed."""
        arrays, written = list(self.views.values()), set()
        hashed = _spread(_hashed, arrays, sum(array.nbytes for array in arrays))
        for array, (name, parts) in zip(arrays, hashed, strict=True):
            self.names[id(array)] = name
            if name not in written:
                written.add(name)
                info = zipfile.ZipInfo(f"{name}.npy")
                info.file_size = sum(map(len, parts))  # which tells zipfile whether to use ZIP64
                with archive.open(info, "w") as member:
                    member.writelines(parts)


def _hashed(array: Any) -> tuple[str, tuple[bytes, memoryview]]:
    parts = to_npy(array)
    return digest(*parts), parts


class Members:
    """Each is read straight into the memory that its array will use, and hashed meanwhile.

    zipfile would copy it, and check a CRC that the checksum makes needless.
    """

    def __init__(self, archive: zipfile.ZipFile, file: BufferedReader) -> None:
        infos, size = archive.infolist(), os.fstat(file.fileno()).st_size
        # So that nothing can unpack to more than the file.
        if any(i.compress_type for i in infos) or sum(i.compress_size for i in infos) > size:
            raise ValueError("it was zipped again")
        self.file, self.turn = file, threading.Lock()
        self.found = dict(zip(archive.namelist(), _spread(self._read, infos, size), strict=True))

    def _read(self, info: zipfile.ZipInfo) -> tuple[memoryview, str]:
        content = np.empty(info.compress_size, np.uint8).data
        with self.turn:
            self.file.seek(info.header_offset)
            skipped = _LOCAL_HEADER.unpack(self.file.read(_LOCAL_HEADER.size))
            self.file.seek(sum(skipped), os.SEEK_CUR)
            content = content[: self.file.readinto(content)]
        return content, digest(content)

    def verified(self, name: str, checksum: str) -> memoryview:
        if name not in self.found:
            raise ValueError(f"it lacks {name}")
        content, actual = self.found[name]
        if actual != checksum:
            raise ValueError(f"{name} does not match its checksum")
        return content
