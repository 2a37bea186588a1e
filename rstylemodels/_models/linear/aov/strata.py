"""Split the data into error strata, and fit the treatments in each (Chambers et al. 1992, ch. 5)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import FormulaError
from rstylemodels._formula.design import INTERCEPT, ColumnPlan, Design
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.special import SpecialTerm
from rstylemodels._formula.syntax import Apply, Formula, Node
from rstylemodels._formula.terms import Terms, expand
from rstylemodels._formula.values import Factor
from rstylemodels._models.linear.aov.tables import Decomposition
from rstylemodels._solvers.blocks import Held, transposed
from rstylemodels._solvers.least_squares import reduce_rows, solve

_ROUNDING = 1e-12  # the share of a column's length that rounding may leave in any stratum


class ErrorTerm(SpecialTerm):
    names = ("Error",)
    noun = "Error()"

    @property
    def terms(self) -> Terms:
        assert isinstance(self.node, Apply)
        if len(self.node.arguments) != 1:
            raise FormulaError("Error() takes one formula of strata, as in Error(block / plot).")
        terms = expand(Formula(None, self.node.arguments[0]))
        if terms.offsets or not terms.intercept:
            raise FormulaError("Error() takes only terms, with no offset() and no 0 or -1.")
        return terms

    def variables(self) -> Sequence[Node]:
        return list(self.terms.predictors.values())


def fit_strata(
    error: Terms, frame: ModelFrame, plan: ColumnPlan, y: FloatArray
) -> dict[str, Decomposition]:
    """The fit in each stratum that has degrees of freedom."""
    _require_factors(error, frame)
    columns = np.column_stack([transposed(Design(plan, frame)).T, y - frame.shift])
    columns = np.ascontiguousarray(columns)
    lengths = _lengths(columns)
    return {
        label: _fit(plan, part, df, lengths)
        for label, part, df in components(error, frame, columns, plan.intercept)
        if df
    }


def _require_factors(error: Terms, frame: ModelFrame) -> None:
    """R takes numbered subjects as one covariate, and so tests against the wrong errors."""
    for term, label in zip(error.terms, error.labels, strict=True):
        if not any(isinstance(frame.variables[text], Factor) for text in term):
            raise ValueError(
                f"the stratum {label} in Error() is numeric, so it groups no rows. "
                f"Write factor({term[0]})."
            )


def components(
    error: Terms, frame: ModelFrame, columns: FloatArray, intercept: bool
) -> Iterator[tuple[str, FloatArray, int]]:
    """Each stratum's part of `columns`, which are overwritten, and its degrees of freedom."""
    from rstylemodels._models.linear.aov.projections import Projection  # it loads scipy.sparse

    rank = int(intercept)
    if intercept:
        means = columns.mean(axis=0)
        yield INTERCEPT, means[None] * np.sqrt(len(columns)), 1
        columns -= means
    for count, label in enumerate(error.labels, 1):
        projection = Projection(error.terms[:count], frame.variables)
        part = projection(columns)
        yield label, part, max(projection.rank - rank, 0)
        columns -= part
        rank = max(projection.rank, rank)
    yield "Within", columns, len(columns) - rank


def _fit(plan: ColumnPlan, part: FloatArray, df: int, whole_lengths: FloatArray) -> Decomposition:
    """`part` has the response last. Columns that have nothing in the stratum count as zero."""
    lengths = _lengths(part)[:-1]
    noise = _ROUNDING * whole_lengths[:-1]
    present = np.flatnonzero(lengths > 100 * noise)
    y = part[:, -1].copy()
    reduced = reduce_rows(Held(part.T[present]), y, None)
    triangle = np.zeros((len(reduced), plan.width + 1))
    triangle[:, [*present, plan.width]] = reduced
    tolerance = np.full(plan.width, 1e-7)
    tolerance[present] = np.maximum(1e-7, noise[present] / lengths[present])
    solution = solve(triangle, tolerance)
    residuals = triangle[:, -1] - triangle[:, :-1] @ solution.coefficients
    return Decomposition(
        plan, solution, float(residuals @ residuals), df - solution.rank, len(present)
    )


def _lengths(columns: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))
