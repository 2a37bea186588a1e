"""The residual plots of an additive model."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import betaincinv, ndtri

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, number, whole_number
from rstylemodels._core.model import expect
from rstylemodels._models.additive.checks import check_blocks
from rstylemodels._models.additive.model import GAM
from rstylemodels._models.additive.quantiles import simulated_residuals
from rstylemodels._r.arguments import r_function
from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.scatter import draw_points, plotting_positions
from rstylemodels._render.printable import Report


@r_function
def gam_check(
    b: GAM,
    *,
    type: str = "deviance",
    k_sample: int = 5000,
    k_rep: int = 200,
    rep: int = 0,
    level: float = 0.9,
    ax: Any = None,
) -> None:
    """Print how the fit converged and `k_check`, and draw four residual plots, as in mgcv.

    The QQ plot sets the residuals against those of responses simulated from the model. With
    `rep` simulations it also has a band that holds a fraction `level` of them.

    >>> gam_check(gam("Ozone ~ s(Temp)", data("airquality")))  # doctest: +ELLIPSIS
    <BLANKLINE>
    Method: GCV   Optimizer: magic
    ...
    """
    model = expect(b, GAM, "gam_check", "gam")
    kind = choose("type", type, ("deviance", "pearson", "response"))
    repeats, chance = whole_number("rep", rep), number("level", level, 0, 1, strict=True)
    text = Report(
        check_blocks(model, whole_number("k_sample", k_sample, 10), whole_number("k_rep", k_rep, 1))
    )
    qq, by_predictor, histogram, by_fit = canvas.panels(4, ax)
    rows = model.positive_weight
    residuals = model.residual_values(kind)[rows]
    _draw_quantiles(
        qq, np.sort(residuals), simulated_residuals(model, kind, repeats), repeats and chance
    )
    canvas.label(qq, "theoretical quantiles", f"{kind} residuals")
    draw_points(by_predictor, model.eta[rows], residuals, "black")
    canvas.label(by_predictor, "linear predictor", "residuals", "Resids vs. linear pred.")
    histogram.hist(residuals, "sturges", color="lightgray", edgecolor="black")
    canvas.label(histogram, "Residuals", "Frequency", "Histogram of residuals")
    draw_points(by_fit, model.mu[rows], model.response.y[rows], "black")
    canvas.label(by_fit, "Fitted Values", "Response", "Response vs. Fitted Values")
    print(text)


def _draw_quantiles(
    ax: Axes, ordered: FloatArray, simulated: FloatArray | None, level: float
) -> None:
    if simulated is None:  # a quasi family has no distribution, so the normal stands in
        expected = ordered.std() * ndtri(plotting_positions(len(ordered)))
    else:
        expected = simulated.mean(axis=0)
    if level:
        tails, ranks = np.array([1 - level, 1 + level]) / 2, np.arange(len(ordered)) + 1
        band = (
            ordered.std() * ndtri(betaincinv(ranks, ranks[::-1], tails[:, None]))
            if simulated is None
            else np.quantile(simulated, tails, axis=0)
        )
        ax.fill_between(expected, *band, color="0.8", linewidth=0)
    draw_points(ax, expected, ordered, "black")
    ax.axline((0, 0), slope=1, color=canvas.colour("col", 2), linewidth=1)
