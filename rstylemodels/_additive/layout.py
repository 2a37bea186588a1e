"""The model matrix of an additive model: the parametric columns, then each smooth's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import FormulaError
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.design import ColumnPlan
from rstylemodels._formula.evaluate import Evaluator
from rstylemodels._formula.syntax import Apply
from rstylemodels._formula.terms import Terms
from rstylemodels._smooths.smooth import Smooth
from rstylemodels._smooths.spec import SMOOTH_FUNCTIONS, SmoothSpec, read_spec


def split_terms(terms: Terms, evaluator: Evaluator) -> tuple[Terms, list[SmoothSpec]]:
    """The parametric part of a formula, and its smooths."""
    calls = {
        text: node
        for text, node in terms.variables.items()
        if isinstance(node, Apply) and node.is_call(*SMOOTH_FUNCTIONS)
    }
    specs: dict[str, SmoothSpec] = {}
    for term, label in zip(terms.terms, terms.labels, strict=True):
        if label in calls:
            spec = read_spec(calls[label], evaluator)
            if specs.setdefault(spec.label, spec) is not spec:
                raise FormulaError(f"{spec.label} is in the formula twice.")
        elif any(text in calls for text in term):
            raise FormulaError(f"a smooth can't be part of an interaction, as it is in {label}.")
    parametric = replace(
        terms,
        variables={text: node for text, node in terms.variables.items() if text not in calls},
        terms=tuple(term for term in terms.terms if term[0] not in calls),
    )
    return parametric, list(specs.values())


@dataclass(frozen=True, eq=False)
class Layout:
    plan: ColumnPlan
    smooths: tuple[Smooth, ...]

    @cached_property
    def smooth_spans(self) -> list[slice]:
        spans, width = [], self.plan.width
        for smooth in self.smooths:
            spans.append(slice(width, width := width + smooth.width))
        return spans

    @cached_property
    def spans(self) -> dict[str, slice]:
        labels = (smooth.label for smooth in self.smooths)
        return {**self.plan.spans, **dict(zip(labels, self.smooth_spans, strict=True))}

    @cached_property
    def names(self) -> list[str]:
        return self.plan.names + [
            f"{s.label}.{j + 1}" for s in self.smooths for j in range(s.width)
        ]

    @property
    def width(self) -> int:
        return self.plan.width + sum(smooth.width for smooth in self.smooths)

    def fill(self, source: Rows, rows: slice, out: FloatArray) -> None:
        self.plan.fill(source, rows, out[: self.plan.width])
        for smooth, span in zip(self.smooths, self.smooth_spans, strict=True):
            smooth.evaluate(smooth.covariates(source, rows), out[span])
