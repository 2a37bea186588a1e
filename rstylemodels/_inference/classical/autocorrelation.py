"""The autocorrelations of one series, and their plot."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, counted, flag, number, whole_number
from rstylemodels._base.settings import settings
from rstylemodels._base.tables import as_series
from rstylemodels._formula.selection import KEEP_ALL, na_action_named
from rstylemodels._inference.classical.samples import name_of, numbers_of
from rstylemodels._r.arguments import r_function
from rstylemodels._render.blocks import BLANK, Block, Heading
from rstylemodels._render.exporting import ResultTable
from rstylemodels._render.plots.style import Style, r_plot
from rstylemodels._render.printable import Printable
from rstylemodels._render.tables import named_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# For each type, its title and the label of its axis.
_WORDING = {
    "correlation": ("Autocorrelations", "ACF"),
    "covariance": ("Autocovariances", "ACF (cov)"),
    "partial": ("Partial autocorrelations", "Partial ACF"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Autocorrelation(Printable):
    acf: pd.Series  # indexed by the lag
    type: str
    n_used: int
    series: str

    @property
    def lag(self) -> pd.Series:
        return self.acf.index.to_series()

    def blocks(self) -> list[Block]:
        title = f"{_WORDING[self.type][0]} of series ‘{self.series}’, by lag"
        if self.type == "covariance":
            values = named_values(self.acf, 3)
        else:
            values = named_values(self.acf.round(3), settings.digits)
        return [BLANK, Heading(title), BLANK, values]

    @r_function
    def tidy(self) -> pd.DataFrame:
        return ResultTable({"lag": self.acf.index, "acf": self.acf.to_numpy()})

    @r_plot
    def plot(self, ci: float = 0.95, *, style: Style) -> Axes:
        """A bar at each lag, and the band that holds the share `ci` of them for white noise."""
        return _draw(self, ci, style)


@r_plot
def acf(
    x: Any,
    lag_max: int | None = None,
    type: str = "correlation",
    plot: bool = True,
    na_action: str = "na.fail",
    demean: bool = True,
    *,
    ci: float = 0.95,
    style: Style,
) -> Autocorrelation:
    """The correlation of a series with itself at each lag, drawn unless `plot` is false.

    `type` may also be "covariance" or "partial". With ``na_action="na.pass"``, each lag uses the
    pairs that are known.

    >>> acf(data("airquality")["Temp"], lag_max=3, plot=False).acf.round(2).tolist()
    [1.0, 0.81, 0.72, 0.69]
    """
    kind = choose("type", type, list(_WORDING))
    result = _estimate(x, lag_max, kind, na_action, flag("demean", demean) or kind == "partial")
    if flag("plot", plot):
        _draw(result, ci, style)
    return result


@r_plot
def pacf(
    x: Any,
    lag_max: int | None = None,
    plot: bool = True,
    na_action: str = "na.fail",
    *,
    ci: float = 0.95,
    style: Style,
) -> Autocorrelation:
    """The correlation at each lag that the shorter lags don't explain, drawn unless `plot` is false.

    >>> pacf(data("airquality")["Temp"], lag_max=3, plot=False).acf.round(2).tolist()
    [0.81, 0.2, 0.17]
    """
    result = _estimate(x, lag_max, "partial", na_action, demean=True)
    if flag("plot", plot):
        _draw(result, ci, style)
    return result


def _estimate(
    x: Any, lag_max: int | None, kind: str, na_action: str, demean: bool
) -> Autocorrelation:
    series = as_series(x, "x")
    values = numbers_of(series, "x")
    missing = int(np.isnan(values).sum())
    if na_action_named(na_action, ("na.fail", KEEP_ALL)) == "na.fail" and missing:
        raise ValueError(
            f"x has {counted(missing, 'missing value')}. To use the pairs that are known at each "
            "lag, pass na_action='na.pass'."
        )
    n = len(values)
    if n - missing < 2:
        raise ValueError("too few rows: a series needs 2 known values.")
    if (demean and np.nanmin(values) == np.nanmax(values)) or not np.nan_to_num(values).any():
        raise ValueError("the series is constant, so it has no autocorrelation.")
    first = int(kind == "partial")
    last = int(10 * math.log10(n)) if lag_max is None else whole_number("lag_max", lag_max, first)
    last = min(last, n - 1)
    estimates = _covariances(values - np.nanmean(values) if demean else values, last)
    if kind != "covariance":
        estimates = np.clip(estimates / estimates[0], -1, 1)
    if kind == "partial":
        estimates = _partial(estimates)
    lags = pd.RangeIndex(first, last + 1, name="lag")
    return Autocorrelation(pd.Series(estimates, lags), kind, n, name_of(series, "x"))


def _covariances(values: FloatArray, last: int) -> FloatArray:
    """The divisor is the series' length, less the pairs that are missing."""
    n = len(values)
    lags = np.arange(last + 1)
    known = ~np.isnan(values)
    values = np.where(known, values, 0)
    sums = np.array([values[lag:] @ values[: n - lag] for lag in lags])
    if known.all():
        return sums / n
    pairs = np.array([np.count_nonzero(known[lag:] & known[: n - lag]) for lag in lags])
    return np.where(pairs > 0, sums / (pairs + lags), np.nan)


def _partial(correlations: FloatArray) -> FloatArray:
    """The last coefficient of each order of autoregression, by Durbin's (1960) recursion."""
    coefficients = np.empty(0)
    partial = np.empty(len(correlations) - 1)
    for order in range(1, len(correlations)):
        earlier = correlations[1:order]
        unexplained = correlations[order] - coefficients @ earlier[::-1]
        partial[order - 1] = last = unexplained / (1 - coefficients @ earlier)
        coefficients = np.append(coefficients - last * coefficients[::-1], last)
    return partial


def _draw(result: Autocorrelation, ci: float, style: Style) -> Axes:
    from rstylemodels._render.plots import canvas

    level = number("ci", ci, 0, 1)
    [panel] = style.panels(1)
    heights = np.outer(result.acf, [0, 1, np.nan]).ravel()
    panel.plot(np.repeat(result.acf.index, 3), heights, **style.line(color="black", linewidth=1.2))
    panel.axhline(0, color="black", linewidth=0.8)
    if 0 < level < 1 and result.type != "covariance":
        limit = special.ndtri((1 + level) / 2) / math.sqrt(result.n_used)
        for height in (-limit, limit):
            panel.axhline(height, color="blue", linestyle="--", linewidth=0.8)
    panel.locator_params("x", integer=True)
    canvas.label(panel, "Lag", _WORDING[result.type][1], f"Series {result.series}")
    return panel
