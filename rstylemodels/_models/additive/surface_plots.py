"""Functions of two variables: contours, heat maps and perspective views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import number
from rstylemodels._models.additive.curves import Surface


def contours(
    ax: Axes,
    surface: Surface,
    z: FloatArray,
    levels: FloatArray,
    colour: Any,
    dashes: Any = "solid",
    width: float = 1,
    labelled: bool = True,
) -> None:
    if np.isfinite(z).any() and np.nanmax(z) > np.nanmin(z):
        lines = ax.contour(
            surface.x,
            surface.y,
            z,
            levels,
            colors=[colour],
            linestyles=[dashes],
            linewidths=0.9 * width,
        )
        if labelled and ax.get_xticks().size:
            ax.clabel(lines, fontsize=7, fmt="%g")


def contour_levels(z: FloatArray, count: int = 10) -> FloatArray:
    return np.asarray(MaxNLocator(count).tick_values(*finite_range(z)))


def finite_range(z: FloatArray) -> tuple[float, float]:
    if not np.isfinite(z).any():
        raise ValueError("too_far hides the whole surface. Give a larger one, or 0.")
    return float(np.nanmin(z)), float(np.nanmax(z))


def heat_map(
    ax: Axes,
    surface: Surface,
    z: FloatArray,
    colours: Any,
    line: Any,
    limits: Sequence[float] | None = None,
    width: float = 1,
    dashes: Any = "solid",
) -> None:
    """`z` has a slice for each tile. The first is at the bottom left."""
    low, high = limits or finite_range(z)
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
        contours(tile, surface, values, levels, line, dashes, width)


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
