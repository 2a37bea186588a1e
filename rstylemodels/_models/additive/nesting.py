"""Make nested smooths identifiable (Wood 2017, Generalized Additive Models, section 5.6.3)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag, qr

from rstylemodels._base.arrays import EPSILON, FloatArray, qr_triangle
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import ColumnPlan, Design
from rstylemodels._formula.values import Factor
from rstylemodels._smooths.layout import Layout
from rstylemodels._smooths.smooth import Smooth
from rstylemodels._solvers.least_squares import reduce_rows
from rstylemodels._solvers.penalised.matrices import square_root


def identifiable(plan: ColumnPlan, smooths: Sequence[Smooth], source: Rows) -> Layout:
    """Each smooth loses what those of fewer of its variables already give without penalty."""
    current = list(smooths)
    settled: list[int] = []
    # Without an intercept, the first factor's columns add up to one.
    has_constant = plan.intercept or any(
        len(parts) == 1 and isinstance(source.variables[parts[0].variable], Factor)
        for parts in plan.parts
    )
    constant = ColumnPlan(has_constant, (), {}, int(has_constant))
    for i in sorted(range(len(current)), key=lambda i: len(current[i].spec.covariates)):
        if not current[i].null_dimension:
            continue
        others = [current[j] for j in settled if _variables(current[j]) & _variables(current[i])]
        if others:
            current[i] = _apart_from(Layout(constant, (*others, current[i])), source)
        settled.append(i)
    return Layout(plan, tuple(smooth for smooth in current if smooth.width))


def _variables(smooth: Smooth) -> set[tuple[str, ...]]:
    by = () if smooth.spec.by is None else (smooth.spec.by.text, smooth.level or "")
    return {(node.text, *by) for node in smooth.spec.covariates}


def _apart_from(layout: Layout, source: Rows) -> Smooth:
    """The last smooth, without the columns that the rest of `layout` makes redundant."""
    smooth, own = layout.placed[-1]
    triangle = reduce_rows(Design(layout, source), np.arange(len(source)) % 2.0, None)[:, :-1]
    roots = [_penalty_root(s, triangle[:, span]) for s, span in layout.placed]
    penalised = np.vstack([triangle, block_diag(np.zeros((0, layout.plan.width)), *roots)])
    remainder, order = qr(qr_triangle(penalised)[own, own], mode="r", pivoting=True)
    floor = np.sqrt(EPSILON) * np.linalg.norm(penalised[:, own], axis=0).max()
    rank = np.count_nonzero(np.abs(np.diag(remainder)) > floor)
    if rank == smooth.width:
        return smooth
    return smooth.constrained(np.eye(smooth.width)[:, np.sort(order[:rank])])


def _penalty_root(smooth: Smooth, columns: FloatArray) -> FloatArray:
    """Rows that stand for the smooth's penalties, at about the size of one row of the data."""
    if not smooth.penalties:
        return np.zeros((0, smooth.width))
    root = square_root(np.sum(smooth.penalties, axis=0))[:, smooth.null_dimension :].T
    return root * np.linalg.norm(columns) / np.linalg.norm(root) / 10
