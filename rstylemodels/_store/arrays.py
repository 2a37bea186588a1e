"""Arrays as ``.npy`` bytes, which come back with the layout that they had."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

_LONGEST_HEADER = 10 + 0xFFFF


def to_npy(array: NDArray[Any]) -> tuple[bytes, memoryview]:
    """The header, and a view of the data.

    Rows or columns stay contiguous, since BLAS rounds differently for each.
    """
    names = array.dtype.names
    if names and sum(array.dtype[name].itemsize for name in names) < array.itemsize:
        clean = np.zeros(array.shape, array.dtype)  # padding holds whatever was in memory
        for name in names:
            clean[name] = array[name]
        array = clean
    elif not array.flags.forc:
        array = array.copy(order="K")
    if array.dtype.hasobject:
        raise TypeError("save_model() can't store an array of records that hold Python objects.")
    header = io.BytesIO()
    npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
    return header.getvalue(), array.ravel("A").view(np.uint8).data


def from_npy(content: memoryview) -> NDArray[Any]:
    """A view of `content`. Unlike ``numpy.load``, it never allocates what a header only claims."""
    header = io.BytesIO(content[:_LONGEST_HEADER])
    npy.read_magic(header)
    shape, by_column, dtype = npy.read_array_header_1_0(header)
    if dtype.hasobject or math.prod(shape) * dtype.itemsize != len(content) - header.tell():
        raise ValueError("an array is not the plain numbers that its header describes")
    values = np.frombuffer(content[header.tell() :], dtype)
    if dtype.byteorder not in "=|" or not values.flags.aligned:
        values = values.astype(dtype.newbyteorder("="))
    return values.reshape(shape, order="F" if by_column else "C")


def aligned(records: NDArray[Any]) -> NDArray[Any]:
    """``.npy`` forgets that a record type is aligned, and numba would take it for another type."""
    fields: Any = records.dtype.fields
    return records.view(np.dtype([(name, field[0]) for name, field in fields.items()], align=True))
