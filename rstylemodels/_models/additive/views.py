"""`vis_gam`: an additive model's predictions over two variables, with the others held still."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, did_you_mean, number, whole_number
from rstylemodels._formula.values import Factor, Logical, Value, to_factor, to_pandas, to_vector
from rstylemodels._models.additive import surface_plots as surfaces
from rstylemodels._models.additive.curves import Surface
from rstylemodels._models.additive.model import GAM, expect_gam
from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.style import Style, r_plot
from rstylemodels._validate.plots.date_axis import column_clocks, label_dates

# R's colour schemes, and the nearest of matplotlib's.
_SCHEMES = {
    "heat": "YlOrRd_r",
    "topo": "YlGnBu_r",
    "cm": "cool",
    "terrain": "summer",
    "gray": "gray",
    "bw": "gray",
}


@r_plot
def vis_gam(
    x: GAM,
    view: Sequence[str] | None = None,
    cond: Mapping[str, Any] | None = None,
    n_grid: int = 30,
    too_far: float = 0,
    col: Any = None,
    color: str = "heat",
    contour_col: Any = None,
    se: float = -1,
    type: str = "link",
    plot_type: str = "persp",
    zlim: Sequence[float] | None = None,
    nCol: int = 50,
    *,
    theta: float = 0,
    phi: float = 15,
    ticktype: str = "simple",
    zlab: str | None = None,
    style: Style,
) -> Axes:
    """Draw the predictions over the two variables in `view`, as R's ``mgcv::vis.gam`` does.

    The others stand at their values in `cond`, or else at their median or commonest level.
    `plot_type` is "persp" or "contour". `too_far` hides what is further from any row than that
    fraction of the axes, and a positive `se` adds the surfaces that many standard errors away.

    >>> vis_gam(gam("Ozone ~ te(Temp, Wind)", data("airquality")), plot_type="contour").get_xlabel()
    'Temp'
    """
    model = expect_gam(x, "vis_gam")
    surface, levels = _prediction_surface(
        model,
        view,
        conditions={} if cond is None else dict(cond),
        count=whole_number("n_grid", n_grid, 2, 1000),
        scale=choose("type", type, ("link", "response")),
    )
    surface = surface.near_data(number("too_far", too_far, 0))
    scheme = choose("color", color, list(_SCHEMES))
    multiplier = max(number("se", se), 0)
    colours = colormaps[_SCHEMES[scheme]].resampled(whole_number("nCol", nCol, 2, 10_000))
    limits = None if zlim is None else tuple(number("zlim", end) for end in zlim)
    is_flat = choose("plot_type", plot_type, ("persp", "contour")) == "contour"
    if is_flat and multiplier:
        raise ValueError("vis_gam() can't use 'se' with plot_type='contour'.")
    is_plain = scheme == "bw" or multiplier > 0 or (col is not None and not is_flat)
    width = style.item("lwd", usual=1)
    dashes = style.item("lty", usual="solid")
    has_ticks = choose("ticktype", ticktype, ("simple", "detailed")) == "detailed"
    line = canvas.colour("contour_col", contour_col or 1)
    low, high = limits or surfaces.finite_range(surface.fit)
    facets: dict[str, Any] = {"cmap": colours, "vmin": low, "vmax": high}
    if is_plain:
        facets = {"color": canvas.colour("col", col or ((1, 1, 1, 0) if multiplier else "white"))}
    panel: Any = style.panels(1, projection=None if is_flat else "3d")[0]
    if not is_flat:
        panel = style.axes[0] = surfaces.in_three_dimensions(panel)
        for side, hue in ((-1, 3), (0, 1), (1, 2)) if multiplier else ((0, 1),):
            edge = "0.6" if side and scheme in ("gray", "bw") else canvas.colour("col", hue)
            z = surface.fit[0] + side * multiplier * surface.se[0]
            surfaces.perspective(
                panel, surface, z, theta, phi, width, edgecolor=edge, linestyle=dashes, **facets
            )
        panel.set(zlim=limits or panel.get_zlim())
        panel.set_zlabel(zlab or surface.main, parse_math=False)
        if not has_ticks:
            panel.set(xticks=[], yticks=[], zticks=[])
    elif is_plain:
        surfaces.contours(
            panel,
            surface,
            surface.fit[0],
            surfaces.contour_levels(surface.fit),
            line,
            dashes,
            width,
        )
    else:
        surfaces.heat_map(panel, surface, surface.fit, colours, line, limits, width, dashes)
    for axis, name, names in zip(
        (panel.xaxis, panel.yaxis), (surface.xlab, surface.ylab), levels, strict=True
    ):
        label_dates(axis, column_clocks(model.blueprint).get(name))
        if names:
            axis.set_ticks(range(len(names)), names, parse_math=False)
    canvas.label(panel, surface.xlab, surface.ylab, surface.main if is_flat else None)
    return panel


def _prediction_surface(
    model: GAM,
    view: Sequence[str] | None,
    conditions: Mapping[str, Any],
    count: int,
    scale: str,
) -> tuple[Surface, list[tuple[str, ...]]]:
    """The surface, and for each of its two variables the levels, if it has any."""
    blueprint = model.blueprint
    nodes = [*(variable.node for variable in blueprint.variables.values()), *blueprint.offsets]
    names = [name for node in nodes for name in node.names() if name in blueprint.inputs]
    columns = {name: model.training_column(name) for name in names}
    for name in (*(view or ()), *conditions):
        if name not in columns:
            raise ValueError(f"{name!r} is no variable of the model.{did_you_mean(name, columns)}")
    if view is None:
        view = [n for n, v in columns.items() if n not in conditions and np.ptp(_codes(v)) > 0][:2]
    if len(set(view)) != 2 or len(view) != 2 or set(view) & set(conditions):
        raise ValueError("view needs two variables of the model that cond doesn't hold still.")
    raw = np.array([_codes(columns[name]) for name in view])
    levels = [_levels(columns[name]) for name in view]
    x, y = (
        np.linspace(codes.min() - 0.49 * bool(own), codes.max() + 0.49 * bool(own), count)
        for codes, own in zip(raw, levels, strict=True)
    )
    grid = {name: _at(v, np.full(count**2, _typical(v))) for name, v in columns.items()}
    for name, places in zip(view, np.meshgrid(x, y), strict=True):
        grid[name] = _at(columns[name], places.ravel())
    grid = {name: blueprint.as_column(name, values) for name, values in grid.items()}
    grid |= {name: [value] * count**2 for name, value in conditions.items()}
    offset = np.zeros(count**2) if blueprint.has_vector_offset else None
    result = model.predict(pd.DataFrame(grid), scale, se_fit=True, offset=offset)
    fit, se = (np.asarray(part).reshape(1, count, count) for part in (result.fit, result.se_fit))
    title = "linear predictor" if scale == "link" else "response"
    return Surface(view[0], view[1], title, x=x, y=y, fit=fit, se=se, slices=[""], raw=raw), levels


def _levels(value: Value) -> tuple[str, ...]:
    return to_factor(value).used_levels() if isinstance(value, Factor | Logical) else ()


def _codes(value: Value) -> Any:
    levels = _levels(value)
    return to_factor(value).recoded(levels).codes if levels else to_vector(value)


def _at(value: Value, places: FloatArray) -> Any:
    """The variable at these places along its axis."""
    if not _levels(value):
        return places
    rows = np.unique(_codes(value), return_index=True)[1]
    return to_pandas(value[rows[np.rint(places).astype(int)]])


def _typical(value: Value) -> Any:
    """The place of the commonest level, or the observed number nearest the median."""
    codes = _codes(value)
    return (
        np.argmax(np.bincount(codes)) if _levels(value) else np.quantile(codes, 0.5, method="lower")
    )
