"""Arrays as ``.npy`` bytes, which come back with the layout that they had."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray


def to_npy(array: NDArray[Any]) -> bytes:
    """Rows or columns stay contiguous, since BLAS rounds differently for each."""
    if array.dtype.names:  # the padding between fields holds whatever was in memory
        clean = np.zeros(array.shape, array.dtype)
        for name in array.dtype.names:
            clean[name] = array[name]
        array = clean
    elif not array.flags.forc:
        array = array.copy(order="K")
    buffer = io.BytesIO()
    npy.write_array(buffer, array, version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def from_npy(content: bytes) -> NDArray[Any]:
    """Unlike ``numpy.load``, this allocates what is there and not what the header claims."""
    buffer = io.BytesIO(content)
    npy.read_magic(buffer)
    shape, by_column, dtype = npy.read_array_header_1_0(buffer)
    if dtype.hasobject or math.prod(shape) * dtype.itemsize != len(content) - buffer.tell():
        raise ValueError("an array is not the plain numbers that its header describes")
    values = np.frombuffer(bytearray(memoryview(content)[buffer.tell() :]), dtype)
    if dtype.byteorder not in "=|":
        values = values.astype(dtype.newbyteorder("="))
    return values.reshape(shape, order="F" if by_column else "C")


def aligned(records: NDArray[Any]) -> NDArray[Any]:
    """``.npy`` forgets that a record type is aligned, and numba would take it for another type."""
    fields: Any = records.dtype.fields
    return records.view(np.dtype([(name, field[0]) for name, field in fields.items()], align=True))
