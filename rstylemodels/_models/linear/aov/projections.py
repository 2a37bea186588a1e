"""Orthogonal projection onto the terms of an ``Error()`` formula, whose columns stay sparse.

Such a formula often has nearly as many columns as the data has rows. The term with the most cells
is absorbed by its cell means. What the others add to it splits into blocks, one for each set of
cells that rows connect (Searle 1971, 7.4), so a nested design costs time linear in its rows.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._formula.terms import Term
from rstylemodels._formula.values import Factor, Value, to_numbers
from rstylemodels._runtime.memory import require_memory

_NULL_EIGENVALUE = 1e-10  # of the cross-product of columns of unit length


class Projection:
    """Onto the span of all the `terms` together."""

    def __init__(self, terms: Sequence[Term], variables: Mapping[str, Value]) -> None:
        bases = sorted(_bases(terms, variables), key=lambda basis: basis.shape[1])
        self.absorbed = bases.pop()
        self.others = sparse.hstack([self.absorbed[:, :0], *bases], format="csr")
        crossed = self.absorbed.T @ self.others
        self.root = _inverse_root(self.others.T @ self.others - crossed.T @ crossed)
        self.rank: int = self.absorbed.shape[1] + self.root.shape[1]

    def __call__(self, columns: FloatArray) -> FloatArray:
        fit = self._cell_fit(columns)
        if self.root.shape[1]:
            effects = self.root.T @ (self.others.T @ (columns - fit))
            rest = self.others @ (self.root @ effects)
            fit += rest - self._cell_fit(rest)
        return fit

    def _cell_fit(self, columns: FloatArray) -> FloatArray:
        return np.asarray(self.absorbed @ (self.absorbed.T @ columns))


def cell_codes(factors: Sequence[Factor]) -> IntArray:
    """Number the combinations of levels that occur."""
    codes = np.zeros(len(factors[0]), dtype=np.int64)
    for factor in factors:
        codes = pd.factorize(codes * len(factor.levels) + factor.codes)[0]
    return codes


def _bases(terms: Sequence[Term], variables: Mapping[str, Value]) -> Iterator[sparse.csr_array]:
    """Matrices with orthonormal columns, one for each cell of a term, that together span the terms."""
    factors = {text: value for text, value in variables.items() if isinstance(value, Factor)}
    plain = [set(term) for term in terms if factors.keys() >= set(term)]
    for term in terms:
        if any(set(term) < other for other in plain):
            continue
        own = [text for text in term if text in factors]
        cells = cell_codes([factors[text] for text in own])
        numeric = [np.atleast_2d(to_numbers(variables[t]).T) for t in term if t not in factors]
        for columns in itertools.product(*numeric):
            values = np.prod([np.ones(len(cells)), *columns], axis=0)
            sizes = np.bincount(cells, values**2)
            if columns and any(other.issuperset(own) for other in plain):  # centring keeps digits
                values -= (np.bincount(cells, values) / np.bincount(cells))[cells]
            squares = np.bincount(cells, values**2)
            is_kept = squares > 1e-24 * sizes
            values /= np.sqrt(np.where(is_kept, squares, 1))[cells]
            basis = sparse.csr_array((values, cells, np.arange(len(cells) + 1)))
            yield basis if is_kept.all() else basis[:, np.flatnonzero(is_kept)]


def _inverse_root(gram: sparse.sparray) -> sparse.csr_array:
    """W of full column rank, where WW' is the pseudo-inverse of a matrix that has separate blocks."""
    width = gram.shape[0]
    entries = sparse.coo_array(gram)
    blocks = connected_components(gram, directed=False)[1]
    sizes = np.bincount(blocks)
    order = np.argsort(blocks, kind="stable")
    starts = np.cumsum(sizes) - sizes
    places = np.empty(width, dtype=int)  # of each column within its block
    places[order] = np.arange(width) - starts[blocks[order]]
    roots = [sparse.csc_array((width, 0))]
    for size in np.unique(sizes):  # blocks of one size are decomposed together
        chosen = np.flatnonzero(sizes == size)
        require_memory(4 * len(chosen) * size**2, f"an Error() term with {size:,} crossed cells")
        inside = sizes[blocks[entries.row]] == size
        rows = entries.row[inside]
        stack = np.zeros((len(chosen), size, size))
        positions = np.searchsorted(chosen, blocks[rows]), places[rows], places[entries.col[inside]]
        stack[positions] = entries.data[inside]
        values, vectors = np.linalg.eigh(stack)
        block, which = np.nonzero(values > _NULL_EIGENVALUE)
        columns = vectors[block, :, which] / np.sqrt(values[block, which, None])
        members = order[starts[chosen[block], None] + np.arange(size)]
        layout = (columns.ravel(), members.ravel(), size * np.arange(len(block) + 1))
        roots.append(sparse.csc_array(layout, shape=(width, len(block))))
    return sparse.hstack(roots, format="csr")
