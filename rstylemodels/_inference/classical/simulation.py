"""Monte Carlo p-values for tables of counts, drawn from R's stream."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from rstylemodels._base.arrays import EPSILON, FloatArray, IntArray
from rstylemodels._r.stream import current_stream

_BATCH = 1 << 18  # cells or draws at a time


def simulated_method(method: str, replicates: int) -> str:
    return f"{method} with simulated p-value\n\t (based on {replicates} replicates)"


def simulated_p_value(
    terms: Callable[[FloatArray], FloatArray], observed: FloatArray, batches: Iterable[IntArray]
) -> float:
    """The statistic is the sum of a table's `terms`. The observed one counts too (Hope 1968)."""
    least = terms(observed).sum() * (1 - 64 * EPSILON)
    extreme = total = 1
    for tables in batches:
        extreme += int(np.sum(terms(tables).reshape(len(tables), -1).sum(axis=1) >= least))
        total += len(tables)
    return extreme / total


def _batch_sizes(count: int, cost: int) -> Iterator[int]:
    step = max(_BATCH // cost, 1)
    return (min(step, count - start) for start in range(0, count, step))


def random_counts(total: int, p: FloatArray, count: int) -> Iterator[IntArray]:
    """Multinomial counts, each made of `total` single draws, as R's are."""
    for size in _batch_sizes(count, max(total, len(p))):
        cells = current_stream().weighted_integers(p, size * total, True).reshape(size, total)
        cells += len(p) * np.arange(size)[:, None]
        yield np.bincount(cells.ravel(), minlength=size * len(p)).reshape(size, -1)


def random_tables(observed: FloatArray, count: int) -> Iterator[IntArray]:
    """Tables with the observed margins, under independence."""
    from rstylemodels._inference.classical.patefield import fill_tables
    from rstylemodels._r.scalar_draws import BLOCK

    cells = np.round(observed).astype(np.int64)
    for size in _batch_sizes(count, cells.size):
        tables = np.zeros((size, *cells.shape), np.int64)
        with current_stream().lent(np.zeros(1, BLOCK)[0]) as state:
            fill_tables(state, tables, cells.sum(axis=1), cells.sum(axis=0))
        yield tables
