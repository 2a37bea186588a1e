"""Each term of an additive model over the range of its variable."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import BoolArray, FloatArray
from rstylemodels._base.errors import number
from rstylemodels._formula.values import Factor, Matrix, Value, to_pandas, to_vector
from rstylemodels._models.additive.terms import SmoothTerm, crossed, standard_errors
from rstylemodels._render.exporting import ResultTable

if TYPE_CHECKING:
    from rstylemodels._models.additive.model import GAM


class View(NamedTuple):
    n: int  # points along a curve
    n2: int  # along each side of a surface
    n3: int  # the square root of the number of slices through further variables
    xlim: Sequence[float] | None
    too_far: float
    with_mean: bool


@dataclass(frozen=True, eq=False)
class Curve:
    xlab: str
    ylab: str
    x: Any  # numbers, or a Categorical of a factor's levels
    fit: FloatArray
    se: FloatArray  # one standard error
    raw: Any  # the variable in the training rows

    def to_frame(self) -> pd.DataFrame:
        return ResultTable({"x": self.x, "fit": self.fit, "se": self.se})


@dataclass(frozen=True, eq=False)
class LevelCurves:
    """`fit` and `se` have a row for each level."""

    xlab: str
    ylab: str
    x: FloatArray
    fit: FloatArray
    se: FloatArray
    levels: list[str]


@dataclass(frozen=True, eq=False)
class Surface:
    """`fit` and `se` are indexed by slice, y and x. They are missing where no data is near."""

    xlab: str
    ylab: str
    main: str
    x: FloatArray
    y: FloatArray
    fit: FloatArray
    se: FloatArray
    slices: list[str]  # the values of any further variables
    raw: FloatArray  # x and y in the training rows


@dataclass(frozen=True, eq=False)
class Effects:
    """The coefficients of a random effect."""

    main: str
    fit: FloatArray
    se: FloatArray


def term_curves(
    model: GAM, view: View, all_terms: bool, covariance: FloatArray
) -> dict[str, Curve | LevelCurves | Surface | Effects]:
    curves = {
        smooth.label: _smooth_curve(SmoothTerm(model, smooth, span), view, covariance)
        for smooth, span in model.layout.placed
    }
    for label, parts in zip(model.plan.spans, model.plan.parts, strict=True):
        if all_terms and len(parts) == 1:
            curves[label] = _parametric_curve(model, label, parts[0], view.n, covariance)
    return curves


def _smooth_curve(
    term: SmoothTerm, view: View, covariance: FloatArray
) -> Curve | LevelCurves | Surface | Effects:
    smooth, numeric, stem = term.smooth, term.numeric, term.smooth.spec.stem
    edf = round(float(term.model.posterior.edf[term.span].sum()), 2)
    title = f"{stem[:-1]},{edf:g}){smooth.label[len(stem) :]}"
    if smooth.is_random or not numeric:
        return Effects(title, term.coefficients.copy(), np.sqrt(np.diag(covariance)[term.span]))
    further = view.n3 ** (2 if len(numeric) == 3 else 1)
    axes = term.axes(
        [view.n] if len(numeric) == 1 else [view.n2] * 2 + [further] * len(numeric[2:])
    )
    raw = np.array([term.training(node) for node in numeric[:2]])
    if view.xlim is not None:
        axes[numeric[0].text] = _grid(raw[0], len(axes[numeric[0].text]), view.xlim)
    values = crossed(axes)
    fit, se = term.estimates(values, covariance, view.with_mean)
    shown = [to_vector(axes[node.text]) for node in numeric[:2]]
    if len(axes) == 1:
        return Curve(numeric[0].label, title, shown[0], fit, se, raw[0])
    count = math.prod(map(len, shown))
    others = {text: to_pandas(values[text][::count]) for text in list(axes)[len(shown) :]}
    names = [
        ", ".join(
            f"{t} = {v[i]}" if isinstance(v[i], str) else f"{t} = {v[i]:.3g}"
            for t, v in others.items()
        )
        for i in range(len(fit) // count)
    ]
    if len(shown) == 1:
        return LevelCurves(
            numeric[0].label, title, shown[0], fit.reshape(-1, count), se.reshape(-1, count), names
        )
    hidden = np.where(far_from_data(shown[0], shown[1], raw, view.too_far), np.nan, 0.0)
    fit, se = (part.reshape(-1, *hidden.shape) + hidden for part in (fit, se))
    return Surface(
        numeric[0].label, numeric[1].label, title, shown[0], shown[1], fit, se, names, raw
    )


def far_from_data(x: FloatArray, y: FloatArray, raw: FloatArray, distance: float) -> BoolArray:
    """For each y and x of a grid, once the grid is scaled to the unit square."""
    if not distance:
        return np.zeros((len(y), len(x)), dtype=bool)
    from scipy.spatial import KDTree  # slow to import, and only plots need it

    ranges = np.array([np.ptp(x), np.ptp(y)])
    tree = KDTree(raw.T / ranges, balanced_tree=False, compact_nodes=False)
    return np.asarray(tree.query(np.stack(np.meshgrid(x, y), axis=-1) / ranges)[0] > distance)


def _parametric_curve(
    model: GAM, label: str, part: Any, count: int, covariance: FloatArray
) -> Curve:
    frame, span = model.model_frame, model.plan.spans[label]
    node, value = frame.blueprint.variables[label].node, model.training_variable(label)
    inputs = [name for name in dict.fromkeys(node.names()) if name in frame.blueprint.schema]
    shown: Value
    if isinstance(value, Factor):
        shown = replace(value, codes=np.arange(len(value.levels)))
        xlab, x, raw = node.label, to_pandas(shown), to_pandas(value)
    elif len(inputs) == 1 and isinstance(frame.blueprint.schema[inputs[0]], np.ndarray):
        xlab = inputs[0]
        raw = to_vector(model.training_column(xlab))
        x = _grid(raw, count, None)
        shown = frame.blueprint.evaluator({xlab: frame.blueprint.as_column(xlab, x)}).per_row(node)
    elif isinstance(value, Matrix) and len(value.names) > 1:
        raise ValueError(f"all_terms can't draw {label}, a term of several variables.")
    else:
        xlab, raw = node.label, to_vector(value)
        shown = x = _grid(raw, count, None)
    block = part.fill(shown, np.empty((span.stop - span.start, len(shown))))
    errors = standard_errors(block, covariance[span, span])
    return Curve(xlab, f"Partial for {label}", x, model.estimates[span] @ block, errors, raw.copy())


def _grid(raw: FloatArray, count: int, xlim: Sequence[float] | None) -> FloatArray:
    if xlim is None:
        return np.linspace(np.nanmin(raw), np.nanmax(raw), count)
    if np.shape(xlim) != (2,):
        raise ValueError(f"xlim must be two numbers, not {xlim!r}.")
    return np.linspace(number("xlim", xlim[0]), number("xlim", xlim[1]), count)
