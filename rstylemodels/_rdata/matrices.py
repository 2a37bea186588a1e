"""The sparse matrices of R's package Matrix, as SciPy's. Its help pages describe the slots."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from rstylemodels._rdata.objects import NULL, RObject
from rstylemodels._runtime.memory import require_memory

# Three letters give the values (double, logical, none), the structure (general, symmetric,
# triangular) and the storage (by column, by row, triplets).
_SPARSE = re.compile(r"([dln][gst][CRT]|[dln]di|ind|p)Matrix")


def is_sparse(item: RObject) -> bool:
    return item.type == "S4" and any(map(_SPARSE.fullmatch, item.classes[:1]))


def sparse_matrix(item: RObject) -> Any:
    """A ``csc_array``, with the names of its rows and columns in ``dimnames``."""
    from scipy import sparse

    form = item.classes[0].removesuffix("Matrix")
    height, width = item.attribute("Dim").integers()
    require_memory(4 * width, "a sparse matrix")
    if form[2:] == "C":
        rows = _indices(item, "i")
        parts = (_values(item, len(rows)), rows, _starts(item, len(rows)))
        matrix = sparse.csc_array(parts, shape=(height, width))
        matrix.check_format(full_check=True)
    else:
        rows, columns = _positions(item, form)
        values = _values(item, len(rows))
        matrix = sparse.csc_array((values, (rows, columns)), shape=(height, width))
    if item.attribute("diag").texts() == ["U"]:  # the ones on the diagonal are not stored
        matrix = matrix + sparse.eye_array(height, width, dtype=matrix.dtype, format="csc")
    names = [margin.texts() or None for margin in item.attribute("Dimnames").items()]
    if form[1:2] == "s":  # only one triangle is stored
        matrix = sparse.csc_array(matrix + sparse.triu(matrix, 1).T + sparse.tril(matrix, -1).T)
        names = [names[1] or names[0]] * 2
    matrix.dimnames = tuple(names)
    return matrix


def _indices(item: RObject, slot: str) -> Any:
    if item.attribute(slot).type != "integer":
        raise ValueError(f"it is a sparse matrix without integers in its slot {slot!r}.")
    return item.attribute(slot).array()


def _starts(item: RObject, count: int) -> Any:
    """Where each column or row starts. SciPy would drop any values past the last without a word."""
    starts = _indices(item, "p")
    if starts[0] != 0 or starts[-1] != count or (starts[1:] < starts[:-1]).any():
        raise ValueError("it is a sparse matrix whose slot 'p' doesn't count its values.")
    return starts


def _positions(item: RObject, form: str) -> tuple[Any, Any]:
    if form[2:] == "T":
        return _indices(item, "i"), _indices(item, "j")
    if form[2:] == "R":
        columns = _indices(item, "j")
        starts = _starts(item, len(columns))
        return np.searchsorted(starts, np.arange(len(columns)), side="right") - 1, columns
    if form[1:] == "di":
        return np.arange(item.attribute("x").length), np.arange(item.attribute("x").length)
    chosen = _indices(item, "perm") - 1  # the place of the one in each row, or in each column
    each = np.arange(len(chosen))
    return (chosen, each) if item.attribute("margin").integers() == [2] else (each, chosen)


def _values(item: RObject, count: int) -> Any:
    """Booleans for a logical matrix, unless one is missing."""
    stored = item.attribute("x")
    if stored is NULL:
        return np.ones(count, bool)
    values = stored.numbers()
    return values != 0 if stored.type == "logical" and not np.isnan(values).any() else values
