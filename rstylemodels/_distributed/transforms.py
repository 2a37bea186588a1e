"""Learn the state of a formula's transforms over all partitions, innermost first."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.polynomial import legendre

from rstylemodels._base.arrays import FloatArray, joint_triangle, qr_triangle
from rstylemodels._base.errors import collecting_warnings
from rstylemodels._distributed.partitions import Partitions
from rstylemodels._distributed.witnesses import stacked, telling_rows
from rstylemodels._formula.columns import Columns
from rstylemodels._formula.evaluate import Evaluator
from rstylemodels._formula.functions import FUNCTIONS
from rstylemodels._formula.syntax import Apply, Chain, Node
from rstylemodels._formula.values import Logical, Operand, to_factor, to_numbers

BY_LEVELS = {"factor", "ordered", "as.ordered", "as.factor", "interaction"}
BY_WITNESSES = {
    "as.numeric",
    "as.double",
    "as.integer",
    "relevel",
    "cut",
    "min",
    "max",
    "range",
    "bs",
    "ns",
}
BY_MOMENTS = {"mean", "sum", "var", "sd", "scale", "poly"}
BY_ORDER = {"median", "quantile"}
_LEARNING = BY_LEVELS | BY_WITNESSES | BY_MOMENTS
_SOME_VALUES = 30  # enough distinct ones to show that a polynomial's degree is possible

# For each column: the count, the mean, and the squares about it.
Moments = tuple[FloatArray, FloatArray, FloatArray]


@dataclass(frozen=True, eq=False)
class Scope:
    """What an expression sees, apart from the rows."""

    columns: Collection[str]
    env: Mapping[str, Any]
    state: Mapping[str, Any]

    def evaluator(self, data: pd.DataFrame) -> Evaluator:
        return Evaluator(Columns(data), self.env, dict(self.state))

    def uses_rows(self, node: Node) -> bool:
        return any(name in self.columns for name in node.names())


def learn_transforms(
    nodes: Iterable[Node], partitions: Partitions, scope: Scope
) -> tuple[Scope, list[pd.DataFrame]]:
    """The scope with their state, and the rows that they were learned from."""
    inner = [part for node in nodes for part in node.walk()]
    for node in inner:
        _vet(node, scope)
    pending = {
        node.text: node
        for node in inner
        if isinstance(node, Apply) and node.name in _LEARNING and node.function not in scope.env
        if scope.uses_rows(node)
    }
    witnesses = []
    while pending:
        ready = [
            n for n in pending.values() if not any(p.text in pending for p in list(n.walk())[1:])
        ]
        survey = _Round(ready, scope)
        if (found := partitions.fold(survey.visit, survey.combine)) is None:
            break
        witnesses.append(found[0])
        scope = Scope(scope.columns, scope.env, survey.state(found[0], found[1], partitions))
        pending = {text: node for text, node in pending.items() if node not in ready}
    return scope, witnesses


def _vet(node: Node, scope: Scope) -> None:
    if isinstance(node, Chain):
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            if operator == "%in%" and scope.uses_rows(operand):
                _refuse(node, "Write out the set with c().")
    if not (
        isinstance(node, Apply) and node.name in _LEARNING | BY_ORDER and scope.uses_rows(node)
    ):
        return
    if node.function in scope.env:
        return
    unnamed, named = FUNCTIONS[node.name].match(node)
    if node.name in ("bs", "ns") and "df" in named and "knots" not in named:
        _refuse(node, "Its knots are quantiles. Give them as knots = c(...), or use s() in bam().")
    if node.name in BY_ORDER or "trim" in named or (node.name == "sum" and len(unnamed) > 1):
        _refuse(node, "Compute it beforehand, and write the number in its place.")


def _refuse(node: Node, advice: str) -> NoReturn:
    raise ValueError(f"{node.text} can't be learned partition by partition. {advice}")


@dataclass(frozen=True, eq=False)
class _Round:
    """One pass, for transforms whose arguments need nothing more."""

    calls: Sequence[Apply]
    scope: Scope

    def _arguments(self, call: Apply, evaluator: Evaluator) -> list[Operand]:
        values = (evaluator.operand(node) for node in call.arguments if self.scope.uses_rows(node))
        return [value for value in values if len(value) == len(evaluator.columns.data)]

    def _witnesses(self, data: pd.DataFrame) -> pd.DataFrame:
        evaluator, places = self.scope.evaluator(data), [np.zeros(1, dtype=int)]
        for call in self.calls:
            for value in self._arguments(call, evaluator):
                places.append(
                    telling_rows(to_factor(value) if call.name in BY_LEVELS else value, call.text)
                )
                for column in _columns([value]) if call.name == "poly" else ():
                    places.append(np.flatnonzero(~pd.Index(column).duplicated())[:_SOME_VALUES])
        return data.iloc[np.unique(np.concatenate(places))]

    def visit(self, data: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Moments]]:
        evaluator, moments = self.scope.evaluator(data), {}
        for call in self.calls:
            if call.name in BY_MOMENTS - {"poly"}:
                columns = _columns(self._arguments(call, evaluator)[:1])
                columns = columns if call.name == "scale" else columns.reshape(1, -1)
                counts = np.sum(~np.isnan(columns), axis=1)
                means = np.nansum(columns, axis=1) / np.maximum(counts, 1)
                moments[call.text] = (
                    counts,
                    means,
                    np.nansum((columns - means[:, None]) ** 2, axis=1),
                )
        return self._witnesses(data), moments

    def combine(self, parts: list[Any]) -> tuple[pd.DataFrame, dict[str, Moments]]:
        moments = {}
        for text in parts[0][1]:
            counts, means, squares = np.stack([part[1][text] for part in parts], axis=1)
            mean = np.sum(counts * means, axis=0) / np.maximum(counts.sum(axis=0), 1)
            moments[text] = (
                counts.sum(axis=0),
                mean,
                np.sum(squares + counts * (means - mean) ** 2, axis=0),
            )
        return self._witnesses(stacked([part[0] for part in parts])), moments

    def state(
        self, witnesses: pd.DataFrame, moments: Mapping[str, Moments], partitions: Partitions
    ) -> dict[str, Any]:
        """What the witnesses teach, with whatever depends on every row put right."""
        evaluator = self.scope.evaluator(witnesses)
        with collecting_warnings():
            for call in self.calls:
                evaluator.value(call)
                if call.text in moments:
                    evaluator.state[call.text] = _from_moments(call, moments[call.text], evaluator)
                elif (key := call.text + "basis") in evaluator.state:
                    degree = len(evaluator.state[key][0][0])
                    evaluator.state[key] = self._recurrences(call, degree, evaluator, partitions)
        return evaluator.state

    def _recurrences(
        self, call: Apply, degree: int, witnessed: Evaluator, partitions: Partitions
    ) -> list[tuple[FloatArray, FloatArray]]:
        """For ``poly``, from the triangle of some polynomials that are nearly orthogonal already."""
        columns = _columns(self._arguments(call, witnessed))
        low, high = np.nanmin(columns, axis=1), np.nanmax(columns, axis=1)
        centres, radii = (low + high) / 2, (high - low) / 2

        def visit(data: pd.DataFrame) -> list[FloatArray]:
            own = _columns(self._arguments(call, self.scope.evaluator(data)))[: len(centres)]
            scaled = (own - centres[:, None]) / radii[:, None]
            return [qr_triangle(legendre.legvander(t[~np.isnan(t)], degree)) for t in scaled]

        triangles = partitions.fold(
            visit, lambda parts: [joint_triangle(own) for own in zip(*parts, strict=True)]
        )
        return list(map(_recurrence, triangles, centres, radii))


def _columns(values: Sequence[Operand]) -> FloatArray:
    return np.vstack([to_numbers(value).T for value in values])


def _from_moments(call: Apply, moments: Moments, evaluator: Evaluator) -> Any:
    counts, means, squares = moments
    if call.name != "scale":
        variances = squares / (counts - 1)
        return {"mean": means, "sum": counts * means, "var": variances, "sd": np.sqrt(variances)}[
            call.name
        ]
    named, (centres, spreads) = FUNCTIONS["scale"].match(call)[1], evaluator.state[call.text]

    def is_learned(argument: str) -> bool:
        value = evaluator.value(named[argument]) if argument in named else None
        return value is None or (isinstance(value, Logical) and bool(value.values[0]))

    centres = means if is_learned("center") else centres
    squares = squares + counts * (means - centres) ** 2
    return centres, np.sqrt(squares / np.maximum(counts - 1, 1)) if is_learned("scale") else spreads


def _recurrence(
    triangle: FloatArray, centre: float, radius: float
) -> tuple[FloatArray, FloatArray]:
    """Multiplying by x is tridiagonal in the orthonormal polynomials; this is that matrix."""
    degree = len(triangle) - 1
    by_x = np.column_stack(
        [np.pad(legendre.legmulx(np.eye(j + 1)[j]), (0, degree - j - 1)) for j in range(degree)]
    )
    jacobi = triangle @ by_x @ np.linalg.inv(triangle[:degree, :degree])
    norms = np.append(math.fabs(triangle[0, 0]), radius * np.abs(np.diag(jacobi, -1)))
    return centre + radius * np.diag(jacobi), norms
