"""Each term of an additive model over the range of its variable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import number, whole_number
from rstylemodels._formula.columns import Columns
from rstylemodels._formula.values import Factor, Matrix, Value, to_pandas, to_vector

if TYPE_CHECKING:
    from rstylemodels._additive.model import GAM


@dataclass(frozen=True, eq=False)
class Curve:
    xlab: str
    ylab: str
    x: Any  # numbers, or a Categorical of a factor's levels
    fit: FloatArray
    se: FloatArray  # one standard error
    raw: Any  # the variable in the training rows

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"x": self.x, "fit": self.fit, "se": self.se})


def term_curves(
    model: GAM,
    n: int,
    xlim: Sequence[float] | None,
    all_terms: bool,
    with_mean: bool,
    covariance: FloatArray,
) -> dict[str, Curve]:
    count, curves = whole_number("n", n, 2, 10**6), {}
    for smooth, span in zip(model.layout.smooths, model.layout.smooth_spans, strict=True):
        raw = to_vector(smooth.covariates(model.model_frame, model.counting)[0])
        x = _grid(raw, count, xlim)
        block = smooth.evaluate([x])
        errors = _errors(block, covariance[span, span])
        if with_mean:  # Marra and Wood (2012): the other terms stand at their means
            whole = np.repeat(model.column_means[:, None], count, axis=1)
            whole[span] = block
            errors = _errors(whole, covariance)
        edf = round(float(model.posterior.edf[span].sum()), 2)
        titles = smooth.spec.covariates[0].label, f"{smooth.label[:-1]},{edf:g})"
        curves[smooth.label] = Curve(*titles, x, model.estimates[span] @ block, errors, raw)
    for label, parts in zip(model.plan.spans, model.plan.parts, strict=True):
        if all_terms and len(parts) == 1:
            curves[label] = _parametric_curve(model, label, parts[0], count, covariance)
    return curves


def _parametric_curve(
    model: GAM, label: str, part: Any, count: int, covariance: FloatArray
) -> Curve:
    frame, span = model.model_frame, model.plan.spans[label]
    node, value = frame.blueprint.variables[label].node, frame.variables[label][model.counting]
    inputs = [name for name in dict.fromkeys(node.names()) if name in frame.blueprint.schema]
    shown: Value
    if isinstance(value, Factor):
        shown = replace(value, codes=np.arange(len(value.levels)))
        xlab, x, raw = node.label, to_pandas(shown), to_pandas(value)
    elif len(inputs) == 1 and isinstance(frame.blueprint.schema[inputs[0]], np.ndarray):
        xlab = inputs[0]
        raw = frame.select(Columns(model.call.data)[xlab])[model.counting]
        x = _grid(raw, count, None)
        shown = frame.blueprint.evaluator({xlab: x}).per_row(node)
    elif isinstance(value, Matrix) and len(value.names) > 1:
        raise ValueError(f"all_terms can't draw {label}, a term of several variables.")
    else:
        xlab, raw = node.label, to_vector(value)
        shown = x = _grid(raw, count, None)
    block = part.fill(shown, np.empty((span.stop - span.start, len(shown))))
    errors = _errors(block, covariance[span, span])
    return Curve(xlab, f"Partial for {label}", x, model.estimates[span] @ block, errors, raw)


def _grid(raw: FloatArray, count: int, xlim: Sequence[float] | None) -> FloatArray:
    if xlim is None:
        return np.linspace(np.nanmin(raw), np.nanmax(raw), count)
    if np.shape(xlim) != (2,):
        raise ValueError(f"xlim must be two numbers, not {xlim!r}.")
    return np.linspace(number("xlim", xlim[0]), number("xlim", xlim[1]), count)


def _errors(block: FloatArray, covariance: FloatArray) -> FloatArray:
    return np.sqrt(np.maximum(np.einsum("ij,ij->j", covariance @ block, block), 0))
