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
from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.scatter import draw_points, jitter, plotting_positions
from rstylemodels._render.plots.style import Style, r_plot
from rstylemodels._validate.plots.date_axis import column_clocks, label_dates
from rstylemodels._validate.plots.rows import for_fitted_rows

if TYPE_CHECKING:
    from rstylemodels._models.additive.base import AdditiveModel

_CURVE: dict[str, Any] = {"color": "black", "linewidth": 1.3}


@dataclass(frozen=True)
class _View:
    multiplier: float  # of the band, in standard errors
    shade: Any
    style: Style
    rug: bool
    level: float | None  # of the band, if the user gave one
    angles: tuple[float, float]
    shown: Callable[[FloatArray], FloatArray]  # applies `shift` and `trans`

    @property
    def band_edge(self) -> dict[str, Any]:
        return self.style.without("lty").line(color="black", linestyle="--", linewidth=1)


@r_plot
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
    style: Style,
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
    view = _View(
        multiplier=_multiplier(se),
        shade=canvas.colour("shade_col", shade_col),
        style=for_fitted_rows(style, self) if residuals else style,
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
    limits = {}
    if whole_number("scale", scale, -1, 0):
        smooths = {smooth.label: curves[smooth.label] for smooth in self.layout.smooths}
        limits = _common_limits(smooths, points, view)
    chosen = list(enumerate(curves))
    if select is not None:
        chosen = [chosen[whole_number("select", select, 1, len(curves)) - 1]]
    axes = style.panels(len(chosen), whole_number("pages", pages) or 1)
    for k, (i, term) in enumerate(chosen):
        curve = curves[term]
        own = schemes[i % len(schemes)] or int(flag("shade", shade) and isinstance(curve, Curve))
        axes[k] = style.axes[k] = _draw(axes[k], curve, points.get(term), view, own)
        _label_dates(axes[k], curve, column_clocks(self.blueprint))
        if term in limits:
            axes[k].set_ylim(limits[term])
    return canvas.returned(axes)


def _label_dates(ax: Axes, curve: AnyCurve, clocks: Mapping[str, Clock]) -> None:
    if not (isinstance(curve, Effects) or isinstance(curve.x, pd.Categorical)):
        label_dates(ax.xaxis, clocks.get(curve.xlab))
    if isinstance(curve, Surface):
        label_dates(ax.yaxis, clocks.get(curve.ylab))


def _draw(ax: Axes, curve: AnyCurve, points: FloatArray | None, view: _View, scheme: int) -> Axes:
    if isinstance(curve, Surface):
        return _draw_surface(ax, curve, view, scheme)
    if isinstance(curve, Effects):
        _draw_effects(ax, curve, view)
        return ax
    if isinstance(curve, LevelCurves):
        _draw_each_level(ax, curve, view, in_colour=not scheme)
    elif isinstance(curve.x, pd.Categorical):
        _draw_levels(ax, curve, points, view)
    else:
        _draw_curve(ax, curve, points, view, scheme)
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
    terms: Mapping[str, AnyCurve], points: dict[str, FloatArray], view: _View
) -> dict[str, tuple[float, float]]:
    curves = {
        term: curve for term, curve in terms.items() if isinstance(curve, Curve | LevelCurves)
    }
    drawn = [
        edge
        for curve in curves.values()
        for edge in _band(curve, view.multiplier if isinstance(curve, Curve) else 0, view)
    ]
    drawn += [view.shown(points[term]) for term in curves if term in points]
    low = min(map(np.min, drawn), default=0)
    high = max(map(np.max, drawn), default=0)
    margin = 0.04 * (high - low) or 1.0
    return dict.fromkeys(curves, (low - margin, high + margin))


def _band(curve: Curve | LevelCurves | Surface, multiplier: float, view: _View) -> list[FloatArray]:
    return [view.shown(curve.fit + side * multiplier * curve.se) for side in (-1, 1)]


def _draw_curve(
    ax: Axes, curve: Curve, points: FloatArray | None, view: _View, scheme: int
) -> None:
    ax.plot(curve.x, view.shown(curve.fit), zorder=3, **view.style.line(**_CURVE))
    if view.multiplier and scheme == 0:
        for edge in _band(curve, view.multiplier, view):
            ax.plot(curve.x, edge, zorder=3, **view.band_edge)
    elif view.multiplier:
        bands = (
            [(view.multiplier, 1.0)]
            if scheme == 1
            else [(view.multiplier, 0.5), (_multiplier(0.68), 1.0)]
        )
        for multiplier, alpha in bands:
            low, high = _band(curve, multiplier, view)
            ax.fill_between(curve.x, low, high, color=view.shade, alpha=alpha, linewidth=0)
    margin = 0.04 * (curve.x[-1] - curve.x[0])
    ax.set_xlim(curve.x[0] - margin, curve.x[-1] + margin)
    if points is not None:
        draw_points(ax, curve.raw, view.shown(points), "0.45", view.style)
    if view.rug:
        canvas.rug(ax, curve.raw)


def _draw_levels(ax: Axes, curve: Curve, points: FloatArray | None, view: _View) -> None:
    at = np.arange(len(curve.x))
    ax.hlines(view.shown(curve.fit), at - 0.4, at + 0.4, **view.style.line(**_CURVE))
    for edge in _band(curve, view.multiplier, view) if view.multiplier else ():
        ax.hlines(edge, at - 0.4, at + 0.4, **view.band_edge)
    if points is not None:
        draw_points(
            ax, curve.raw.codes + jitter(len(points), 0.6), view.shown(points), "0.45", view.style
        )
    if view.rug:
        canvas.rug(ax, curve.raw.codes + jitter(len(curve.raw), 0.3))
    canvas.name_ticks(ax, list(curve.x))


def _draw_each_level(ax: Axes, curves: LevelCurves, view: _View, in_colour: bool) -> None:
    lines = []
    for k, fit in enumerate(view.shown(curves.fit)):
        colour = canvas.colour("col", k + 1 if in_colour else 1)
        dashes = ("-", "--", ":", "-.")[(k // 8 if in_colour else k) % 4]
        lines += ax.plot(
            curves.x, fit, **view.style.line(k, color=colour, linestyle=dashes, linewidth=1)
        )
    if len(lines) <= (8 if in_colour else 4):
        canvas.legend(ax, lines, curves.levels, fontsize="small")


def _draw_effects(ax: Axes, effects: Effects, view: _View) -> None:
    """A normal QQ plot, with a line through the quartiles."""
    values = np.sort(view.shown(effects.fit))
    quantiles = ndtri(plotting_positions(len(values)))
    ax.plot(
        quantiles, values, **view.style.symbol(color="black", markerfacecolor="none", markersize=4)
    )
    lower, upper = zip(ndtri([0.25, 0.75]), np.quantile(values, [0.25, 0.75]), strict=True)
    ax.axline(lower, upper, **view.style.line(color="black", linewidth=1))
    canvas.label(ax, "Gaussian quantiles", "effects", effects.main)


def _draw_surface(ax: Axes, surface: Surface, view: _View, scheme: int) -> Axes:
    """Scheme 0 is contours, 1 a perspective view, and 2 and 3 heat maps."""
    z = view.shown(surface.fit)
    colour = view.style.colour()
    width = view.style.item("lwd", usual=1)
    dashes = view.style.item("lty", usual="solid")
    if scheme > 1 or len(z) > 1:
        line = view.style.colour(usual="#1f5fa8")  # black is lost in the dark
        shades = "gray" if scheme == 3 else "YlOrRd_r"
        surfaces.heat_map(ax, surface, z, shades, line, width=width, dashes=dashes)
    elif scheme == 1:
        ax = surfaces.in_three_dimensions(ax)
        surfaces.perspective(
            ax, surface, z[0], *view.angles, width, color="white", edgecolor=colour
        )
    else:
        levels = surfaces.contour_levels(z, 6 if view.multiplier else 10)
        surfaces.contours(ax, surface, z[0], levels, colour, dashes, width)
        edges = _band(surface, _multiplier(view.level or 0.68), view) if view.multiplier else []
        for edge, hue, kind in zip(edges, canvas.PALETTE[1:], ("dashed", "dotted"), strict=False):
            surfaces.contours(ax, surface, edge[0], levels, hue, kind, width, labelled=False)
    if view.rug and len(z) == 1 and scheme != 1:
        dots = view.style.only("pch", "cex").symbol(marker=".", color="black", markersize=1.5)
        ax.plot(*surface.raw, scalex=False, scaley=False, **dots)
    canvas.label(ax, surface.xlab, surface.ylab, surface.main)
    return ax
