"""Read the left side of a formula as numbers, counts or successes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rstylemodels._base.arrays import BoolArray, FloatArray
from rstylemodels._base.errors import counted, listing
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.frame import ModelFrame
from rstylemodels._formula.labels import by_label
from rstylemodels._formula.values import (
    Factor,
    Logical,
    Matrix,
    Value,
    describe_factor,
    to_factor,
    to_numbers,
    to_vector,
)
from rstylemodels._runtime.memory import require_memory

_MANY_CLASSES = 100  # up to here, even a class for each row is quick to fit, as it is in R


@dataclass(frozen=True, eq=False)
class Response:
    y: FloatArray
    weights: FloatArray  # prior weights, times the trials of a binomial count
    trials: FloatArray | None = None

    def __getitem__(self, rows: Any) -> Response:
        trials = None if self.trials is None else self.trials[rows]
        return Response(self.y[rows], self.weights[rows], trials)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def mean(self) -> float:
        return float(self.weights @ self.y / self.weights.sum())


def as_numbers(value: Value) -> FloatArray:
    """A factor's codes, or any other value's numbers."""
    return value.codes if isinstance(value, Factor) else to_numbers(value)


def read_classes(frame: ModelFrame) -> Factor:
    value = frame.response
    if isinstance(value, Matrix) and len(value.names) > 1:
        raise ValueError(f"the response {frame.response_node.text} must be one column of classes.")
    factor = to_factor(value)
    title = frame.response_node.text
    used = factor[frame.prior_weights > 0]
    if (count := np.count_nonzero(used.counts())) < 2:
        raise ValueError(f"the response {title} has only one class in the rows used.")
    if count > _MANY_CLASSES and 2 * count >= len(used):
        raise ValueError(
            f"the response {title} has {count:,} classes in {len(used):,} rows, so it looks "
            "like an identifier or a number. A class needs several rows to be learned from."
        )
    require_class_memory(frame, len(factor.levels), len(factor) * len(factor.levels))
    return factor


def require_class_memory(frame: ModelFrame, class_count: int, cell_count: float) -> None:
    title = frame.response_node.text
    require_memory(cell_count, f"the response {title}, with {class_count:,} classes,")


def with_used_responses(frame: ModelFrame) -> ModelFrame:
    """`frame`, with the response of each row of zero weight copied from a row that has weight.

    Such rows then have no say in which classes there are, nor in what is refused or inferred.
    """
    if frame.weights is None or frame.weights.all():
        return frame
    counts = frame.weights > 0
    value = frame.response[np.where(counts, np.arange(len(counts)), counts.argmax())]
    if isinstance(value, Factor):
        value = value.recoded(value.used_levels())
    return replace(frame, values={**frame.values, frame.response_node.text: value})


def by_class(argument: str, given: Any, names: Sequence[str], noun: str = "class") -> FloatArray:
    """A number for each of `names`: in their order, or from a dict or a Series labelled by them."""
    given = by_label(argument, given, names, noun)
    values = np.array(given, dtype=float, ndmin=1)
    if values.shape != (len(names),) or not np.all(np.isfinite(values) & (values >= 0)):
        raise ValueError(f"{argument} needs a number, not negative, for each of {listing(names)}.")
    return values


def read_numbers(frame: ModelFrame) -> Response:
    value = frame.response
    title = frame.response_node.text
    if isinstance(value, Factor):
        raise ValueError(
            f"the response {title} is {describe_factor(value)}, but this model needs numbers. "
            "For two classes, use family='binomial' in glm() or gam()."
        )
    if isinstance(value, Matrix) and len(value.names) > 1:
        raise ValueError(
            f"the response {title} has {len(value.names)} columns. Fit one model for each, or "
            "use family='binomial' if they count successes and failures."
        )
    return Response(to_vector(value), frame.prior_weights)


def read_successes(frame: ModelFrame) -> Response:
    """From two classes, proportions, or ``cbind(successes, failures)``."""
    value = frame.response
    title = frame.response_node.text
    if isinstance(value, Factor):
        if len(value.levels) > 2:
            raise ValueError(
                f"a binomial response has two levels, but {title} has {len(value.levels)}: "
                f"{listing(value.levels)}. Name the success, as in {title} == {value.levels[-1]!r}."
            )
        response = Response(value.codes.astype(float), frame.prior_weights)
    elif isinstance(value, Matrix) and len(value.names) == 2:
        refuse(frame, value.values.min(axis=1) < 0, "a negative count")
        trials = value.values.sum(axis=1)
        proportions = value.values[:, 0] / np.where(trials > 0, trials, 1)
        response = Response(proportions, trials * frame.prior_weights, trials)
    else:
        response = read_numbers(frame)
        advice = f" For two classes write factor({title}), and for counts cbind(yes, no)."
        refuse(frame, (response.y < 0) | (response.y > 1), "a value outside 0 to 1", advice)
    if not frame.is_whole:
        return response
    if not response.weights.any():
        raise ValueError(f"there are no usable rows: {title} counts no trials.")
    if not (response.weights @ response.y and response.weights @ (1 - response.y)):
        raise ValueError(f"the response {title} has only one class in the rows used.")
    return response


def two_classes(value: Value) -> tuple[str, ...]:
    """The levels of a binomial response. Proportions and counts have none."""
    if isinstance(value, Factor | Logical):
        return to_factor(value).levels
    values = to_numbers(value)
    return ("0", "1") if values.size == len(values) and np.isin(values, (0, 1)).all() else ()


def refuse(frame: ModelFrame, wrong: BoolArray, what: str, advice: str = "") -> None:
    if count := np.count_nonzero(wrong):
        raise ValueError(
            f"the response {frame.response_node.text} has {what} in {counted(count, 'row')}, "
            f"which this model doesn't allow.{advice}"
        )


def positive_weight_rows(weights: FloatArray) -> slice | BoolArray:
    """Rows of zero weight count for nothing. This selects the others."""
    return slice(None) if weights.all() else weights > 0


def fitting_rows(frame: ModelFrame, response: Response) -> tuple[Rows, Response]:
    rows = positive_weight_rows(response.weights)
    return (frame, response) if isinstance(rows, slice) else (frame.take(rows), response[rows])
