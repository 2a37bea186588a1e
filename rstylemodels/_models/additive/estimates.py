"""Smooths, their derivatives and posterior draws as tidy frames, with the columns of R's gratia."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, flag, number, whole_number
from rstylemodels._base.tables import Data
from rstylemodels._formula.terms import chosen_terms
from rstylemodels._formula.values import Factor, Value, to_pandas, to_vector
from rstylemodels._models.additive.model import GAM, expect_gam
from rstylemodels._models.additive.terms import SmoothTerm, crossed, standard_errors
from rstylemodels._r.arguments import r_function
from rstylemodels._r.random import as_seed
from rstylemodels._r.stream import Stream, current_stream
from rstylemodels._render.exporting import ResultTable
from rstylemodels._runtime.memory import require_memory
from rstylemodels._runtime.threads import row_blocks
from rstylemodels._solvers.blocks import per_row
from rstylemodels._solvers.penalised.matrices import square_root

# The offsets and weights of each finite difference, by its type and the derivative's order.
_DIFFERENCES: dict[str, list[dict[float, int]]] = {
    "forward": [{0: -1, 1: 1}, {0: 1, 1: -2, 2: 1}],
    "backward": [{-1: -1, 0: 1}, {-2: 1, -1: -2, 0: 1}],
    "central": [{-0.5: -1, 0.5: 1}, {-1: 1, 0: -2, 1: 1}],
}


@dataclass(frozen=True)
class _Band:
    is_simultaneous: bool
    level: float
    draws: int

    @classmethod
    def read(cls, interval: str, level: float, n_sim: int) -> _Band:
        kind = choose("interval", interval, ("confidence", "simultaneous"))
        return cls(
            is_simultaneous=kind == "simultaneous",
            level=number("level", level, 0, 1, strict=True),
            draws=whole_number("n_sim", n_sim, 10, 10**7),
        )

    def columns(
        self, name: str, values: FloatArray, matrix: FloatArray, covariance: FloatArray
    ) -> dict[str, Any]:
        errors = standard_errors(matrix, covariance)
        critical = ndtri((1 + self.level) / 2)
        if self.is_simultaneous and (varies := errors > 0).any():
            critical = self._largest_error(
                square_root(covariance).T @ (matrix[:, varies] / errors[varies])
            )
        return {
            name: values,
            ".se": errors,
            ".crit": critical,
            ".lower_ci": values - critical * errors,
            ".upper_ci": values + critical * errors,
        }

    def _largest_error(self, loadings: FloatArray) -> float:
        """Ruppert, Wand and Carroll (2003), Semiparametric Regression, section 6.5."""
        largest = []
        for rows in row_blocks(self.draws, sum(loadings.shape), 16):
            draws = current_stream().normal((rows.stop - rows.start) * len(loadings))
            largest.append(np.abs(draws.reshape(-1, len(loadings)) @ loadings).max(axis=1))
        return float(np.quantile(np.concatenate(largest), self.level, method="median_unbiased"))


@r_function
def smooth_estimates(
    object: GAM,
    select: str | Sequence[str] | None = None,
    *,
    n: int = 100,
    n_3d: int = 16,
    n_4d: int = 4,
    data: Data = None,
    unconditional: bool = False,
    overall_uncertainty: bool = True,
    partial_match: bool = False,
    interval: str = "confidence",
    level: float = 0.95,
    n_sim: int = 10_000,
) -> pd.DataFrame:
    """Each smooth over a grid of its variables, or at the rows of `data`, with an interval.

    With ``interval="simultaneous"`` the band holds the whole smooth, not each point, with the
    probability `level`. `overall_uncertainty` includes that of the intercept.

    >>> smooth_estimates(gam("Ozone ~ s(Temp)", data("airquality")), n=5)["Temp"].tolist()
    [57.0, 67.0, 77.0, 87.0, 97.0]
    """
    model = expect_gam(object, "smooth_estimates")
    band = _Band.read(interval, level, n_sim)
    sizes = [whole_number(name, v, 2) for name, v in {"n": n, "n_3d": n_3d, "n_4d": n_4d}.items()]
    covariance = model.covariance(unconditional)
    parts = []
    for term in _selected(model, select, partial_match):
        counts = [sizes[0], *sizes, *sizes[-1:] * len(term.numeric)][: len(term.numeric)]
        matrix = term.matrix(values := _points(term, counts, data))
        uncertain = term.uncertain_part(
            matrix, covariance, flag("overall_uncertainty", overall_uncertainty)
        )
        figures = band.columns(".estimate", term.coefficients @ matrix, *uncertain)
        parts.append(_frame(term, {".type": term.smooth.spec.title}, figures, values))
    return pd.concat(parts, ignore_index=True)


@r_function
def derivatives(
    object: GAM,
    select: str | Sequence[str] | None = None,
    *,
    data: Data = None,
    order: int = 1,
    type: str = "forward",
    n: int = 100,
    eps: float | None = None,
    interval: str = "confidence",
    n_sim: int = 10_000,
    level: float = 0.95,
    unconditional: bool = False,
    partial_match: bool = False,
) -> pd.DataFrame:
    """The first or second derivative of each smooth of one numeric variable, with an interval.

    They are finite differences of `type` "forward", "backward" or "central". The step `eps` is by
    default a small part of the variable's range. The rest is as in `smooth_estimates`.

    >>> slopes = derivatives(gam("Ozone ~ s(Temp)", data("airquality")))
    >>> bool(slopes[".derivative"].iloc[60] > 0)
    True
    """
    model = expect_gam(object, "derivatives")
    band = _Band.read(interval, level, n_sim)
    degree = whole_number("order", order, 1, 2)
    weights = _DIFFERENCES[choose("type", type, list(_DIFFERENCES))][degree - 1]
    terms = _selected(model, select, partial_match)
    curves = [term for term in terms if len(term.numeric) == 1 and not term.smooth.is_random]
    if not curves or (select is not None and len(curves) < len(terms)):
        raise ValueError("derivatives() needs smooths of one numeric variable.")
    covariance = model.covariance(unconditional)
    parts = []
    for term in curves:
        values = _points(term, [whole_number("n", n, 2)], data)
        [node] = term.numeric
        step = (
            np.ptp(term.training(node)) * (1e-7, 1e-4)[degree - 1]
            if eps is None
            else number("eps", eps, 0, strict=True)
        )
        x = to_vector(values[node.text])
        shifted = (
            w * term.matrix(values | {node.text: x + at * step}) for at, w in weights.items()
        )
        matrix = np.asarray(sum(shifted)) / step**degree
        figures = band.columns(
            ".derivative", term.coefficients @ matrix, matrix, covariance[term.span, term.span]
        )
        parts.append(_frame(term, {}, figures, values))
    return pd.concat(parts, ignore_index=True)


@r_function
def fitted_samples(
    model: GAM,
    n: int = 1,
    data: Data = None,
    seed: int | None = None,
    scale: str = "response",
    *,
    unconditional: bool = False,
    offset: Any = None,
) -> pd.DataFrame:
    """`n` draws of each row's mean from the posterior, on the "response" or "linear_predictor" scale.

    `.row` holds the labels of the rows. With a `seed`, the random stream is left as it was.

    >>> fitted_samples(gam("Ozone ~ s(Temp)", data("airquality")), 10, seed=1).shape
    (1160, 4)
    """
    expect_gam(model, "fitted_samples")
    count = whole_number("n", n, 1)
    is_response = choose("scale", scale, ("response", "linear_predictor")) == "response"
    rows = model.rows(data, offset)
    root = square_root(model.covariance(unconditional))
    require_memory(count * (6 * len(rows) + len(root)), f"{count:,} draws of {len(rows):,} rows")
    stream = current_stream() if seed is None else Stream(as_seed(seed))
    draws = model.estimates + stream.normal(count * len(root)).reshape(count, -1) @ root.T
    eta = (per_row(model.design(rows), lambda block: draws @ block) + rows.shift).ravel()
    return ResultTable(
        {
            ".row": rows.index[np.tile(np.arange(len(rows)), count)],
            ".draw": np.arange(1, count + 1).repeat(len(rows)),
            ".parameter": pd.Categorical.from_codes(
                np.zeros(len(eta), dtype=np.int8), ["location"]
            ),
            ".fitted": model.family.linkinv(eta) if is_response else eta,
        }
    )


def _selected(
    model: GAM, select: str | Sequence[str] | None, partial_match: bool
) -> list[SmoothTerm]:
    terms = {smooth.label: SmoothTerm(model, smooth, span) for smooth, span in model.layout.placed}
    if not terms:
        raise ValueError("the model has no smooth.")
    if flag("partial_match", partial_match) and select is not None:
        parts = [select] if isinstance(select, str) else select
        select = [label for label in terms if any(part in label for part in parts)] or select
    return [terms[label] for label in chosen_terms(list(terms), select, "select")]


def _points(term: SmoothTerm, counts: Sequence[int], data: Data) -> dict[str, Value]:
    """A grid, or the rows of `data`: for a smooth of one level, those at that level."""
    if data is None:
        return crossed(term.axes(counts))
    smooth = term.smooth
    nodes = smooth.spec.covariates if smooth.level is None else smooth.spec.variables
    blueprint = term.model.blueprint
    needed = {node.text: blueprint.variables[node.text] for node in nodes}
    rows = replace(blueprint, variables=needed, offsets=(), has_vector_offset=False).rows(data)
    if isinstance(by := rows.variables[nodes[-1].text], Factor) and smooth.level is not None:
        rows = rows.take(by.codes == by.levels.index(smooth.level))
    return {node.text: rows.variables[node.text] for node in smooth.spec.covariates}


def _frame(
    term: SmoothTerm, about: dict[str, Any], figures: dict[str, Any], values: Mapping[str, Value]
) -> pd.DataFrame:
    smooth = term.smooth
    variables = {
        node.label: term.model.blueprint.as_column(node.label, to_pandas(values[node.text]))
        for node in smooth.spec.covariates
    }
    if (by := smooth.spec.by) is not None:
        variables.setdefault(by.label, 1.0 if smooth.level is None else smooth.level)
    return ResultTable(
        {".smooth": smooth.label, **about, ".by": by and by.label, **figures, **variables}
    )
