"""Plots of an additive model's terms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from rstylemodels._additive.curves import Curve
from rstylemodels._additive.model import GAM
from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.call import r_function
from rstylemodels._base.errors import flag, number, whole_number
from rstylemodels._plot import canvas


@dataclass(frozen=True)
class _Style:
    reach: float  # of the band, in standard errors
    shade: Any
    colour: Any
    width: float
    rug: bool
    shown: Callable[[FloatArray], FloatArray]  # applies `shift` and `trans`


@r_function
def plot(
    self: GAM,
    residuals: bool = False,
    rug: bool | None = None,
    se: bool | float = True,
    pages: int = 0,
    select: int | None = None,
    scale: int = -1,
    n: int = 100,
    *,
    xlab: str | None = None,
    ylab: str | None = None,
    main: str | None = None,
    ylim: Sequence[float] | None = None,
    xlim: Sequence[float] | None = None,
    all_terms: bool = False,
    shade: bool = False,
    shade_col: Any = "gray80",
    shift: float = 0,
    trans: Callable[[FloatArray], FloatArray] | None = None,
    seWithMean: bool = False,
    unconditional: bool = False,
    scheme: int | Sequence[int] = 0,
    col: Any = "black",
    lwd: float = 1,
    ax: Any = None,
) -> Any:
    """Draw each smooth with its confidence band, as R's ``plot.gam`` does."""
    curves = self.curves(
        n, xlim=xlim, all_terms=all_terms, seWithMean=seWithMean, unconditional=unconditional
    )
    if not curves:
        raise ValueError(
            "the model has no smooth to plot. For its other terms, pass all_terms=True."
        )
    style = _Style(
        _reach(se),
        canvas.colour("shade_col", shade_col),
        canvas.colour("col", col),
        1.3 * number("lwd", lwd, 0),
        self.nobs() <= 10_000 if rug is None else flag("rug", rug),
        _transform(number("shift", shift), trans),
    )
    points = self.partial_residuals(list(curves)) if flag("residuals", residuals) else {}
    schemes = [
        whole_number("scheme", s, 0, 2) or int(flag("shade", shade)) for s in np.ravel(scheme)
    ]
    limits: dict[str, Any] = dict.fromkeys(curves, ylim)
    if whole_number("scale", scale, -1, 0) and ylim is None:
        smooths = {smooth.label: curves[smooth.label] for smooth in self.layout.smooths}
        limits |= _common_limits(smooths, points, style)
    chosen = list(enumerate(curves))
    if select is not None:
        chosen = [chosen[whole_number("select", select, 1, len(curves)) - 1]]
    axes = canvas.panels(len(chosen), ax, whole_number("pages", pages) or 1)
    for (i, term), panel in zip(chosen, axes, strict=True):
        curve = curves[term]
        if isinstance(curve.x, pd.Categorical):
            _draw_levels(panel, curve, points.get(term), style)
        else:
            _draw_curve(panel, curve, points.get(term), style, schemes[i % len(schemes)])
        canvas.label(
            panel, curve.xlab if xlab is None else xlab, curve.ylab if ylab is None else ylab, main
        )
        panel.set_ylim(limits[term], auto=limits[term] is None)
    return canvas.returned(axes)


def _reach(se: bool | float) -> float:
    """True is a 95% band, and a number between 0 and 1 is the band's level."""
    level = number("se", float(se) if isinstance(se, np.bool_) else se)
    return 0.0 if level <= 0 else float(ndtri((1 + (level if level < 1 else 0.95)) / 2))


def _transform(shift: float, trans: Any) -> Callable[[FloatArray], FloatArray]:
    if trans is not None and not callable(trans):
        raise TypeError(f"trans must be a function, such as plogis or np.exp, not {trans!r}.")
    return lambda values: np.asarray(trans(values + shift) if trans else values + shift)


def _common_limits(
    curves: dict[str, Curve], points: dict[str, FloatArray], style: _Style
) -> dict[str, Any]:
    drawn = [edge for curve in curves.values() for edge in _band(curve, style.reach, style)]
    drawn += [style.shown(points[term]) for term in curves if term in points]
    low, high = min(map(np.min, drawn), default=0), max(map(np.max, drawn), default=0)
    margin = 0.04 * (high - low) or 1.0
    return dict.fromkeys(curves, (low - margin, high + margin))


def _band(curve: Curve, reach: float, style: _Style) -> list[FloatArray]:
    return [style.shown(curve.fit + side * reach * curve.se) for side in (-1, 1)]


def _draw_curve(
    ax: Axes, curve: Curve, points: FloatArray | None, style: _Style, scheme: int
) -> None:
    ax.plot(curve.x, style.shown(curve.fit), color=style.colour, linewidth=style.width, zorder=3)
    if style.reach and scheme == 0:
        for edge in _band(curve, style.reach, style):
            ax.plot(curve.x, edge, "--", color=style.colour, linewidth=0.75 * style.width, zorder=3)
    elif style.reach:
        bands = [(style.reach, 1.0)] if scheme == 1 else [(style.reach, 0.5), (_reach(0.68), 1.0)]
        for reach, alpha in bands:
            low, high = _band(curve, reach, style)
            ax.fill_between(curve.x, low, high, color=style.shade, alpha=alpha, linewidth=0)
    margin = 0.04 * (curve.x[-1] - curve.x[0])
    ax.set_xlim(curve.x[0] - margin, curve.x[-1] + margin)
    if points is not None:
        _draw_points(ax, curve.raw, style.shown(points))
    if style.rug:
        canvas.rug(ax, curve.raw)


def _draw_levels(ax: Axes, curve: Curve, points: FloatArray | None, style: _Style) -> None:
    at = np.arange(len(curve.x))
    ax.hlines(style.shown(curve.fit), at - 0.4, at + 0.4, style.colour, linewidth=style.width)
    for edge in _band(curve, style.reach, style) if style.reach else ():
        ax.hlines(edge, at - 0.4, at + 0.4, style.colour, "dashed", linewidth=0.75 * style.width)
    if points is not None:
        spread = 0.6 * (np.arange(len(points)) * 0.618034 % 1 - 0.5)
        _draw_points(ax, curve.raw.codes + spread, style.shown(points))
    canvas.name_ticks(ax, list(curve.x))


def _draw_points(ax: Axes, x: FloatArray, y: FloatArray) -> None:
    size = 3.5 if len(x) < 1000 else 2 if len(x) < 5000 else 1
    ax.plot(x, y, ".", color="0.45", markersize=size, markeredgewidth=0, rasterized=len(x) > 5000)
