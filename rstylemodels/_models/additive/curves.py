"""Each term of an additive model over the range of its variable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import number
from rstylemodels._formula.design import Part
from rstylemodels._formula.values import Factor, Matrix, Value, to_pandas, to_vector
from rstylemodels._models.additive.terms import SmoothTerm, crossed, even_grid, standard_errors
from rstylemodels._render.exporting import ResultTable

if TYPE_CHECKING:
    from rstylemodels._models.additive.base import AdditiveModel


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

    def near_data(self, distance: float) -> Surface:
        """Missing beyond that `distance` from any row, once the grid is scaled to the unit square."""
        if not distance:
            return self
        from scipy.spatial import KDTree  # slow to import, and only plots need it

        ranges = np.array([np.ptp(self.x), np.ptp(self.y)])
        tree = KDTree(self.raw.T / ranges, balanced_tree=False, compact_nodes=False)
        is_far = tree.query(np.stack(np.meshgrid(self.x, self.y), axis=-1) / ranges)[0] > distance
        return replace(
            self, fit=np.where(is_far, np.nan, self.fit), se=np.where(is_far, np.nan, self.se)
        )


@dataclass(frozen=True, eq=False)
class Effects:
    """The coefficients of a random effect."""

    main: str
    fit: FloatArray
    se: FloatArray


AnyCurve: TypeAlias = Curve | LevelCurves | Surface | Effects


def term_curves(
    model: AdditiveModel, view: View, all_terms: bool, covariance: FloatArray
) -> dict[str, AnyCurve]:
    curves = {
        smooth.label: _smooth_curve(SmoothTerm(model, smooth, span), view, covariance)
        for smooth, span in model.layout.placed
    }
    for label, parts in zip(model.layout.plan.spans, model.layout.plan.parts, strict=True):
        if all_terms and len(parts) == 1:
            curves[label] = _parametric_curve(model, label, parts[0], view.n, covariance)
    return curves


def _smooth_curve(term: SmoothTerm, view: View, covariance: FloatArray) -> AnyCurve:
    numeric = term.numeric
    edf = round(float(term.model.posterior.edf[term.span].sum()), 2)
    stem = term.smooth.spec.stem
    title = f"{stem[:-1]},{edf:g}){term.smooth.label.removeprefix(stem)}"
    if term.smooth.is_random or not numeric:
        return Effects(title, term.coefficients.copy(), np.sqrt(np.diag(covariance)[term.span]))
    further = view.n3 ** (2 if len(numeric) == 3 else 1)
    axes = term.axes(
        [view.n] if len(numeric) == 1 else [view.n2] * 2 + [further] * len(numeric[2:])
    )
    raw = np.array([term.training(node) for node in numeric[:2]])
    if view.xlim is not None:
        if np.shape(view.xlim) != (2,):
            raise ValueError(f"xlim must be two numbers, not {view.xlim!r}.")
        start, stop = (number("xlim", end) for end in view.xlim)
        axes[numeric[0].text] = np.linspace(start, stop, len(axes[numeric[0].text]))
    values = crossed(axes)
    matrix = term.matrix(values)
    fit = term.coefficients @ matrix
    se = standard_errors(*term.uncertain_part(matrix, covariance, view.with_mean))
    shown = [to_vector(axes[node.text]) for node in numeric[:2]]
    if len(axes) == 1:
        return Curve(numeric[0].label, title, shown[0], fit, se, raw[0])
    fit, se = (part.reshape(-1, *map(len, shown[::-1])) for part in (fit, se))
    others = {text: to_pandas(values[text][:: fit[0].size]) for text in list(axes)[len(shown) :]}
    names = [
        ", ".join(
            f"{t} = {v[i]}" if isinstance(v[i], str) else f"{t} = {v[i]:.3g}"
            for t, v in others.items()
        )
        for i in range(len(fit))
    ]
    if len(shown) == 1:
        return LevelCurves(numeric[0].label, title, shown[0], fit, se, names)
    return Surface(
        xlab=numeric[0].label,
        ylab=numeric[1].label,
        main=title,
        x=shown[0],
        y=shown[1],
        fit=fit,
        se=se,
        slices=names,
        raw=raw,
    ).near_data(view.too_far)


def _parametric_curve(
    model: AdditiveModel, label: str, part: Part, count: int, covariance: FloatArray
) -> Curve:
    blueprint = model.blueprint
    node = blueprint.variables[part.variable].node
    value = model.training_variable(part.variable)
    inputs = [name for name in dict.fromkeys(node.names()) if name in blueprint.schema]
    xlab = node.label
    if isinstance(value, Factor):
        shown: Value = replace(value, codes=np.arange(len(value.levels)))
        x, raw = map(to_pandas, (shown, value))
    elif len(inputs) == 1 and isinstance(blueprint.schema[inputs[0]], np.ndarray):
        xlab = inputs[0]
        raw = to_vector(model.training_column(xlab))
        x = even_grid(raw, count)
        shown = blueprint.evaluator({xlab: blueprint.as_column(xlab, x)}).per_row(node)
    elif isinstance(value, Matrix) and len(value.names) > 1:
        raise ValueError(f"all_terms can't draw {label}, a term of several variables.")
    else:
        raw = to_vector(value)
        shown = x = even_grid(raw, count)
    span = model.layout.spans[label]
    block = part.fill(shown, np.empty((span.stop - span.start, len(shown))))
    errors = standard_errors(block, covariance[span, span])
    return Curve(xlab, f"Partial for {label}", x, model.estimates[span] @ block, errors, raw.copy())
