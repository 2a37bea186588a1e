"""Plots of an additive model's terms."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtri

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import flag, number, whole_number
from rstylemodels._formula.clocks import Clock
from rstylemodels._models.additive import surface_plots as surfaces
from rstylemodels._models.additive.curves import AnyCurve, Curve, Effects, LevelCurves, Surface
from rstylemodels._r.arguments import r_function
from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.scatter import draw_points, jitter, plotting_positions
from rstylemodels._validate.plots.date_axis import column_clocks, label_dates

if TYPE_CHECKING:
    from rstylemodels._models.additive.base import AdditiveModel


@dataclass(frozen=True)
class _Style:
    multiplier: float  # of the band, in standard errors
    shade: Any
    colour: Any
    width: float  # as a multiple of the usual
    rug: bool
    level: float | None  # of the band, if the user gave one
    angles: tuple[float, float]
    shown: Callable[[FloatArray], FloatArray]  # applies `shift` and `trans`


@r_function
def plot(
    self: AdditiveModel,
    residuals: bool = False,
    rug: bool | None = None,
    se: bool | float = True,
    pages: int = 0,
    select: int | None = None,
    scale: int = -1,
    n: int = 100,
    n2: int = 40,
    n3: int = 3,
    theta: float = 30,
    phi: float = 30,
    *,
    xlab: str | None = None,
    ylab: str | None = None,
    main: str | None = None,
    ylim: Sequence[float] | None = None,
    xlim: Sequence[float] | None = None,
    too_far: float = 0.1,
    all_terms: bool = False,
    shade: bool = False,
    shade_col: Any = "gray80",
    shift: float = 0,
    trans: Callable[[FloatArray], FloatArray] | None = None,
    seWithMean: bool = False,
    unconditional: bool = False,
    by_resids: bool = False,
    scheme: int | Sequence[int] = 0,
    col: Any = "black",
    lwd: float = 1,
    ax: Any = None,
) -> Any:
    """Draw each smooth with its confidence band, as R's ``plot.gam`` does."""
    curves = self.curves(
        n,
        n2,
        n3,
        xlim=xlim,
        too_far=too_far,
        all_terms=all_terms,
        seWithMean=seWithMean,
        unconditional=unconditional,
    )
    if not curves:
        raise ValueError(
            "the model has no smooth to plot. For its other terms, pass all_terms=True."
        )
    style = _Style(
        multiplier=_multiplier(se),
        shade=canvas.colour("shade_col", shade_col),
        colour=canvas.colour("col", col),
        width=number("lwd", lwd, 0),
        rug=self.nobs() <= 10_000 if rug is None else flag("rug", rug),
        level=float(se) if 0 < se < 1 else None,
        angles=(theta, phi),
        shown=_transform(number("shift", shift), trans),
    )
    lines = [term for term, curve in curves.items() if isinstance(curve, Curve)]
    if not flag("by_resids", by_resids):
        lines = [t for t in lines if t not in {s.label for s in self.layout.smooths if s.spec.by}]
    points = self.partial_residuals(lines) if flag("residuals", residuals) and lines else {}
    schemes = [whole_number("scheme", s, 0, 3) for s in np.ravel(scheme)]
    limits: dict[str, Any] = dict.fromkeys(curves, ylim)
    if whole_number("scale", scale, -1, 0) and ylim is None:
        smooths = {smooth.label: curves[smooth.label] for smooth in self.layout.smooths}
        limits |= _common_limits(smooths, points, style)
    chosen = list(enumerate(curves))
    if select is not None:
        chosen = [chosen[whole_number("select", select, 1, len(curves)) - 1]]
    axes = canvas.panels(len(chosen), ax, whole_number("pages", pages) or 1)
    for k, (i, term) in enumerate(chosen):
        curve = curves[term]
        own = schemes[i % len(schemes)] or int(flag("shade", shade) and isinstance(curve, Curve))
        axes[k] = _draw(axes[k], curve, points.get(term), style, own)
        _label_dates(axes[k], curve, column_clocks(self.blueprint))
        canvas.label(axes[k], xlab, ylab, main)
        if limits[term] is not None:
            axes[k].set_ylim(limits[term])
    return canvas.returned(axes)


def _label_dates(ax: Axes, curve: AnyCurve, clocks: Mapping[str, Clock]) -> None:
    if not (isinstance(curve, Effects) or isinstance(curve.x, pd.Categorical)):
        label_dates(ax.xaxis, clocks.get(curve.xlab))
    if isinstance(curve, Surface):
        label_dates(ax.yaxis, clocks.get(curve.ylab))


def _draw(ax: Axes, curve: AnyCurve, points: FloatArray | None, style: _Style, scheme: int) -> Axes:
    if isinstance(curve, Surface):
        return _draw_surface(ax, curve, style, scheme)
    if isinstance(curve, Effects):
        _draw_effects(ax, curve, style)
        return ax
    if isinstance(curve, LevelCurves):
        _draw_each_level(ax, curve, style, in_colour=not scheme)
    elif isinstance(curve.x, pd.Categorical):
        _draw_levels(ax, curve, points, style)
    else:
        _draw_curve(ax, curve, points, style, scheme)
    canvas.label(ax, curve.xlab, curve.ylab)
    return ax


def _multiplier(se: bool | float) -> float:
    """True is a 95% band, and a number between 0 and 1 is the band's level."""
    level = number("se", float(se) if isinstance(se, np.bool_) else se)
    return 0.0 if level <= 0 else float(ndtri((1 + (level if level < 1 else 0.95)) / 2))


def _transform(
    shift: float, trans: Callable[[FloatArray], FloatArray] | None
) -> Callable[[FloatArray], FloatArray]:
    if trans is not None and not callable(trans):
        raise TypeError(f"trans must be a function, such as plogis or np.exp, not {trans!r}.")
    return lambda values: np.asarray(trans(values + shift) if trans else values + shift)


def _common_limits(
    terms: Mapping[str, AnyCurve], points: dict[str, FloatArray], style: _Style
) -> dict[str, tuple[float, float]]:
    curves = {
        term: curve for term, curve in terms.items() if isinstance(curve, Curve | LevelCurves)
    }
    drawn = [
        edge
        for curve in curves.values()
        for edge in _band(curve, style.multiplier if isinstance(curve, Curve) else 0, style)
    ]
    drawn += [style.shown(points[term]) for term in curves if term in points]
    low = min(map(np.min, drawn), default=0)
    high = max(map(np.max, drawn), default=0)
    margin = 0.04 * (high - low) or 1.0
    return dict.fromkeys(curves, (low - margin, high + margin))


def _band(
    curve: Curve | LevelCurves | Surface, multiplier: float, style: _Style
) -> list[FloatArray]:
    return [style.shown(curve.fit + side * multiplier * curve.se) for side in (-1, 1)]


def _draw_curve(
    ax: Axes, curve: Curve, points: FloatArray | None, style: _Style, scheme: int
) -> None:
    ax.plot(
        curve.x, style.shown(curve.fit), color=style.colour, linewidth=1.3 * style.width, zorder=3
    )
    if style.multiplier and scheme == 0:
        for edge in _band(curve, style.multiplier, style):
            ax.plot(curve.x, edge, "--", color=style.colour, linewidth=style.width, zorder=3)
    elif style.multiplier:
        bands = (
            [(style.multiplier, 1.0)]
            if scheme == 1
            else [(style.multiplier, 0.5), (_multiplier(0.68), 1.0)]
        )
        for multiplier, alpha in bands:
            low, high = _band(curve, multiplier, style)
            ax.fill_between(curve.x, low, high, color=style.shade, alpha=alpha, linewidth=0)
    margin = 0.04 * (curve.x[-1] - curve.x[0])
    ax.set_xlim(curve.x[0] - margin, curve.x[-1] + margin)
    if points is not None:
        draw_points(ax, curve.raw, style.shown(points), "0.45")
    if style.rug:
        canvas.rug(ax, curve.raw)


def _draw_levels(ax: Axes, curve: Curve, points: FloatArray | None, style: _Style) -> None:
    at = np.arange(len(curve.x))
    ax.hlines(style.shown(curve.fit), at - 0.4, at + 0.4, style.colour, linewidth=1.3 * style.width)
    for edge in _band(curve, style.multiplier, style) if style.multiplier else ():
        ax.hlines(edge, at - 0.4, at + 0.4, style.colour, "dashed", linewidth=style.width)
    if points is not None:
        draw_points(ax, curve.raw.codes + jitter(len(points), 0.6), style.shown(points), "0.45")
    if style.rug:
        canvas.rug(ax, curve.raw.codes + jitter(len(curve.raw), 0.3))
    canvas.name_ticks(ax, list(curve.x))


def _draw_each_level(ax: Axes, curves: LevelCurves, style: _Style, in_colour: bool) -> None:
    lines = ax.plot(curves.x, style.shown(curves.fit).T, linewidth=style.width)
    for k, line in enumerate(lines):
        line.set_color(canvas.colour("col", k + 1) if in_colour else style.colour)
        line.set_linestyle(("-", "--", ":", "-.")[(k // 8 if in_colour else k) % 4])
    if len(lines) <= (8 if in_colour else 4):
        canvas.legend(ax, lines, curves.levels, fontsize="small")


def _draw_effects(ax: Axes, effects: Effects, style: _Style) -> None:
    """A normal QQ plot, with a line through the quartiles."""
    values = np.sort(style.shown(effects.fit))
    ax.plot(
        ndtri(plotting_positions(len(values))),
        values,
        "o",
        color=style.colour,
        fillstyle="none",
        markersize=4,
    )
    lower, upper = zip(ndtri([0.25, 0.75]), np.quantile(values, [0.25, 0.75]), strict=True)
    ax.axline(lower, upper, color=style.colour, linewidth=style.width)
    canvas.label(ax, "Gaussian quantiles", "effects", effects.main)


def _draw_surface(ax: Axes, surface: Surface, style: _Style, scheme: int) -> Axes:
    """Scheme 0 is contours, 1 a perspective view, and 2 and 3 heat maps."""
    z = style.shown(surface.fit)
    if scheme > 1 or len(z) > 1:
        line = "#1f5fa8" if style.colour == "black" else style.colour  # black is lost in the dark
        surfaces.heat_map(
            ax, surface, z, "gray" if scheme == 3 else "YlOrRd_r", line, width=style.width
        )
    elif scheme == 1:
        ax = surfaces.in_three_dimensions(ax)
        surfaces.perspective(
            ax, surface, z[0], *style.angles, style.width, color="white", edgecolor=style.colour
        )
    else:
        levels = surfaces.contour_levels(z, 6 if style.multiplier else 10)
        surfaces.contours(ax, surface, z[0], levels, style.colour, width=style.width)
        edges = _band(surface, _multiplier(style.level or 0.68), style) if style.multiplier else []
        for edge, colour, dashes in zip(edges, (2, 3), ("dashed", "dotted"), strict=False):
            hue = canvas.colour("col", colour)
            surfaces.contours(ax, surface, edge[0], levels, hue, dashes, style.width)
    if style.rug and len(z) == 1 and scheme != 1:
        ax.plot(*surface.raw, ".", color="black", markersize=1.5, scalex=False, scaley=False)
    canvas.label(ax, surface.xlab, surface.ylab, surface.main)
    return ax
