"""Functions of two variables: contours, heat maps and perspective views."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, listing, number, whole_number
from rstylemodels._core.model import expect
from rstylemodels._models.additive.curves import Surface
from rstylemodels._models.additive.model import GAM
from rstylemodels._models.additive.views import prediction_surface
from rstylemodels._r.arguments import r_function
from rstylemodels._render.plots import canvas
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


def contours(
    ax: Axes,
    surface: Surface,
    z: FloatArray,
    levels: Any,
    colour: Any,
    style: str = "solid",
    width: float = 1,
) -> None:
    if np.isfinite(z).any() and np.nanmax(z) > np.nanmin(z):
        lines = ax.contour(
            surface.x,
            surface.y,
            z,
            levels,
            colors=[colour],
            linestyles=style,
            linewidths=0.9 * width,
        )
        if style == "solid" and ax.get_xticks().size:
            ax.clabel(lines, fontsize=7, fmt="%g")


def contour_levels(z: FloatArray, count: int = 10) -> FloatArray:
    return np.asarray(MaxNLocator(count).tick_values(*_limits(z)))


def _limits(z: FloatArray) -> tuple[float, float]:
    if not np.isfinite(z).any():
        raise ValueError("too_far hides the whole surface. Give a larger one, or 0.")
    return float(np.nanmin(z)), float(np.nanmax(z))


def heat_map(
    ax: Axes,
    surface: Surface,
    z: FloatArray,
    colours: Any,
    line: Any,
    limits: Any = None,
    width: float = 1,
) -> None:
    """`z` has a slice for each tile. The first is at the bottom left."""
    low, high = limits or _limits(z)
    levels = contour_levels(z)
    columns = math.ceil(math.sqrt(len(z)))
    rows = math.ceil(len(z) / columns)
    for k, values in enumerate(z):
        tile = ax
        if len(z) > 1:
            tile = ax.inset_axes(
                (k % columns / columns, k // columns / rows, 1 / columns, 1 / rows),
                xticks=[],
                yticks=[],
            )
            tile.text(
                0.03,
                0.97,
                surface.slices[k],
                transform=tile.transAxes,
                va="top",
                fontsize=7,
                parse_math=False,
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1},
            )
            ax.set(xticks=[], yticks=[])
        tile.pcolormesh(
            surface.x, surface.y, values, cmap=colours, vmin=low, vmax=high, rasterized=True
        )
        contours(tile, surface, values, levels, line, width=width)


def in_three_dimensions(ax: Axes) -> Any:
    """Takes the place of `ax`, unless that has depth already."""
    if ax.name == "3d":
        return ax
    figure: Any = ax.figure
    place = ax.get_subplotspec() or ax.get_position().bounds
    ax.remove()
    return (figure.add_axes if isinstance(place, tuple) else figure.add_subplot)(
        place, projection="3d"
    )


def perspective(
    ax: Any,
    surface: Surface,
    z: FloatArray,
    theta: float,
    phi: float,
    width: float = 1,
    **look: Any,
) -> None:
    x, y = np.meshgrid(surface.x, surface.y)
    ax.plot_surface(x, y, z, rstride=1, cstride=1, linewidth=0.3 * width, shade=False, **look)
    ax.view_init(number("phi", phi), number("theta", theta) - 90)
    ax.locator_params(nbins=5, steps=[1, 2, 5, 10])
    ax.set_box_aspect((1, 1, 0.9), zoom=0.85)


@r_function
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
    xlab: str | None = None,
    ylab: str | None = None,
    zlab: str | None = None,
    main: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw the predictions over the two variables in `view`, as R's ``mgcv::vis.gam`` does.

    The others stand at their values in `cond`, or else at their median or commonest level.
    `plot_type` is "persp" or "contour". `too_far` hides what is further from any row than that
    fraction of the axes, and a positive `se` adds the surfaces that many standard errors away.

    >>> vis_gam(gam("Ozone ~ te(Temp, Wind)", data("airquality")), plot_type="contour").get_xlabel()
    'Temp'
    """
    model, conditions = expect(x, GAM, "vis_gam", "gam"), {} if cond is None else dict(cond)
    surface, levels = prediction_surface(
        model, view, conditions, whole_number("n_grid", n_grid, 2, 1000),
        number("too_far", too_far, 0), choose("type", type, ("link", "response")),
    )  # fmt: skip
    scheme, reach = choose("color", color, list(_SCHEMES)), max(number("se", se), 0)
    colours = colormaps[_SCHEMES[scheme]].resampled(whole_number("nCol", nCol, 2, 10_000))
    limits = None if zlim is None else tuple(number("zlim", end) for end in zlim)
    if is_flat := choose("plot_type", plot_type, ("persp", "contour")) == "contour":
        angles = {"theta": theta != 0, "phi": phi != 15, "ticktype": ticktype != "simple"}
        _refuse("plot_type='contour'", se=reach, col=col is not None, zlab=zlab, **angles)
    else:
        _refuse("plot_type='persp'", contour_col=contour_col is not None)
    if is_plain := scheme == "bw" or col is not None or reach > 0:
        hues = {"color": scheme not in ("heat", "gray", "bw"), "nCol": nCol != 50}
        _refuse("a surface of one colour", zlim=is_flat and limits, **hues)
    has_ticks = choose("ticktype", ticktype, ("simple", "detailed")) == "detailed"
    line, (low, high) = (
        canvas.colour("contour_col", contour_col or 1),
        limits or _limits(surface.fit),
    )
    facets = {"cmap": colours, "vmin": low, "vmax": high}
    if is_plain:
        facets = {"color": canvas.colour("col", col or ((1, 1, 1, 0) if reach else "white"))}
    [panel] = canvas.panels(1, ax, projection=None if is_flat else "3d")
    if not is_flat:
        panel = in_three_dimensions(panel)
        _meshes(panel, surface, reach, scheme in ("gray", "bw"), theta=theta, phi=phi, **facets)
        _finish_box(panel, limits, zlab or surface.main, has_ticks)
    elif is_plain:
        contours(panel, surface, surface.fit[0], contour_levels(surface.fit), line)
    else:
        heat_map(panel, surface, surface.fit, colours, line, limits)
    clocks = column_clocks(model.blueprint)
    label_dates(panel.xaxis, clocks.get(surface.xlab))
    label_dates(panel.yaxis, clocks.get(surface.ylab))
    for axis, names in zip((panel.xaxis, panel.yaxis), levels, strict=True):
        if names:
            axis.set_ticks(range(len(names)), names, parse_math=False)
    canvas.label(
        panel,
        xlab or surface.xlab,
        ylab or surface.ylab,
        main or (surface.main if is_flat else None),
    )
    return panel


def _refuse(view: str, **is_given: Any) -> None:
    if unused := [name for name, given in is_given.items() if given]:
        raise ValueError(f"vis_gam() can't use {listing(unused)} with {view}.")


def _meshes(ax: Axes, surface: Surface, reach: float, is_grey: bool, **look: Any) -> None:
    """The fit, and any surfaces `reach` standard errors below and above it."""
    for side, number_in_palette in ((-1, 3), (0, 1), (1, 2)) if reach else ((0, 1),):
        edge = "0.6" if side and is_grey else canvas.colour("col", number_in_palette)
        z = surface.fit[0] + side * reach * surface.se[0]
        perspective(ax, surface, z, edgecolor=edge, **look)


def _finish_box(ax: Any, limits: Any, zlab: str, has_ticks: bool) -> None:
    ax.set(zlim=limits or ax.get_zlim())
    ax.set_zlabel(zlab, parse_math=False)
    if not has_ticks:
        ax.set(xticks=[], yticks=[], zticks=[])
