"""The residual plots of an additive model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from scipy.special import betaincinv, ndtri

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, number, whole_number
from rstylemodels._core.response import Response
from rstylemodels._core.training import required
from rstylemodels._models.additive.checks import check_blocks
from rstylemodels._models.additive.model import GAM, expect_gam
from rstylemodels._r.stream import Stream, drawing_from
from rstylemodels._render.plots import canvas
from rstylemodels._render.plots.scatter import draw_points, plotting_positions
from rstylemodels._render.plots.style import Style, r_plot
from rstylemodels._render.printable import Report
from rstylemodels._runtime.memory import require_memory
from rstylemodels._validate.plots.rows import for_fitted_rows


@r_plot
def gam_check(
    b: GAM,
    *,
    type: str = "deviance",
    k_sample: int = 5000,
    k_rep: int = 200,
    rep: int = 0,
    level: float = 0.9,
    style: Style,
) -> None:
    """Print how the fit converged and `k_check`, and draw four residual plots, as in mgcv.

    The QQ plot sets the residuals against those of responses simulated from the model. With
    `rep` simulations it also has a band that holds a fraction `level` of them.

    >>> gam_check(gam("Ozone ~ s(Temp)", data("airquality")))  # doctest: +ELLIPSIS
    <BLANKLINE>
    Method: GCV   Optimizer: magic
    ...
    """
    model = expect_gam(b, "gam_check")
    kind = choose("type", type, ("deviance", "pearson", "response"))
    repeats = whole_number("rep", rep)
    coverage = number("level", level, 0, 1, strict=True)
    text = Report(
        check_blocks(model, whole_number("k_sample", k_sample, 10), whole_number("k_rep", k_rep, 1))
    )
    qq, by_predictor, histogram, by_fit = style.panels(4)
    rows = model.positive_weight
    residuals = model.residual_values(kind)[rows]
    style = for_fitted_rows(style, model)
    order = np.argsort(residuals)
    _draw_quantiles(
        qq,
        residuals[order],
        _simulated_residuals(model, kind, repeats),
        coverage if repeats else 0,
        style.take(order, len(order)),
    )
    canvas.label(qq, "theoretical quantiles", f"{kind} residuals")
    draw_points(by_predictor, model.eta[rows], residuals, "black", style)
    canvas.label(by_predictor, "linear predictor", "residuals", "Resids vs. linear pred.")
    histogram.hist(residuals, "sturges", color="lightgray", edgecolor="black")
    canvas.label(histogram, "Residuals", "Frequency", "Histogram of residuals")
    draw_points(by_fit, model.mu[rows], model.response.y[rows], "black", style)
    canvas.label(by_fit, "Fitted Values", "Response", "Response vs. Fitted Values")
    print(text)


def _simulated_residuals(model: GAM, kind: str, count: int) -> FloatArray | None:
    """A sorted row for each of `count` simulations, or by default of enough for their mean.

    See Augustin et al. (2012), CSDA 56, 2404-2409. They have a stream of their own, so that a plot
    changes no later draw.
    """
    family = model.family
    weights = model.response.weights[model.positive_weight]
    if not family.can_simulate(weights):
        return None
    count = count or int(np.clip(100_000 // len(weights), 2, 50))
    require_memory(20 * count * len(weights), f"{count} simulations")
    weights = np.tile(weights, count)
    eta = np.tile(model.eta[model.positive_weight], count)
    precisions = np.ones(len(eta)) if family.weights_are_frequencies else weights
    with drawing_from(Stream(1)):
        y = family.simulate(family.link_function.linkinv(eta), precisions, model.sig2)
    simulated = replace(required(model.training), response=Response(y, weights), eta=eta)
    return np.sort(simulated.residuals(kind).reshape(count, -1), axis=1)


def _draw_quantiles(
    ax: Axes, ordered: FloatArray, simulated: FloatArray | None, level: float, style: Style
) -> None:
    if simulated is None:  # a quasi family has no distribution, so the normal stands in
        expected = ordered.std() * ndtri(plotting_positions(len(ordered)))
    else:
        expected = simulated.mean(axis=0)
    if level:
        tails = np.array([1 - level, 1 + level]) / 2
        ranks = np.arange(len(ordered)) + 1
        band = (
            ordered.std() * ndtri(betaincinv(ranks, ranks[::-1], tails[:, None]))
            if simulated is None
            else np.quantile(simulated, tails, axis=0)
        )
        ax.fill_between(expected, *band, color="0.8", linewidth=0)
    draw_points(ax, expected, ordered, "black", style)
    ax.axline((0, 0), slope=1, **style.without("col").line(color=canvas.PALETTE[1], linewidth=1))
