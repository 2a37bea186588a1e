"""The one reader of a ``vcov=`` argument."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import did_you_mean, listing, require_known, warn
from rstylemodels._base.tables import shape_of
from rstylemodels._core.coefficients import Parameters
from rstylemodels._core.covariance.autocorrelated import andrews, newey_west
from rstylemodels._core.covariance.clustered import clustered_covariance, read_clusters
from rstylemodels._core.covariance.heteroskedastic import HC_TYPES, hc_covariance
from rstylemodels._render.exporting import ResultTable

if TYPE_CHECKING:
    from rstylemodels._core.capabilities import Parametric

MatrixLike: TypeAlias = pd.DataFrame | ArrayLike
Vcov: TypeAlias = str | Callable[..., MatrixLike] | MatrixLike | None

# Each name's estimator, which is also its label.
_OWN = {"iid": "IID", "classical": "Classical", "constant": "Constant"}
_NAMES = {
    **_OWN,
    "robust": "HC3",
    "stata": "HC1",
    **{kind: kind for kind in HC_TYPES if kind != "const"},
    "HAC": "HAC",
    "NeweyWest": "Newey-West",
    **dict.fromkeys(["Andrews", "kernHAC"], "Andrews"),
}


@dataclass(frozen=True, eq=False)
class Covariance:
    matrix: pd.DataFrame  # in the order of the model's parameters, with NaN for an aliased one
    label: str  # for the "Std.Errors" row of a table
    is_classical: bool = False  # whether it is the model's own

    def standard_errors(self) -> FloatArray:
        variances = np.diag(self.matrix)
        if len(negative := self.matrix.index[variances < 0]):
            warn(
                f"the variance is negative for {listing(negative)}, so there is no standard error. "
                "For clusters in several ways, vcovCL(fix=True) mends that."
            )
        return np.sqrt(np.where(variances < 0, np.nan, variances))


def read_vcov(model: Parametric, vcov: Vcov, argument: str = "vcov") -> Covariance:
    """From a name, a cluster formula, a function of the model, or a matrix. None is its own."""
    if vcov is None or vcov is True:
        return Covariance(model.vcov(), "IID", is_classical=True)
    if not isinstance(vcov, str):
        matrix = vcov(model) if callable(vcov) else vcov
        return Covariance(_completed(matrix, model.parameters(), argument), "Custom")
    if "~" in vcov:
        equations = model.equations()
        clusters = read_clusters(equations, vcov)
        label = f"by: {' & '.join(clusters)}"
        matrix = equations.labelled(clustered_covariance(equations, list(clusters.values())))
    elif (label := _estimator_named(vcov, argument)) in _OWN.values():
        return Covariance(model.vcov(), label, is_classical=True)
    elif label == "Newey-West":
        matrix = newey_west(model.equations())
    elif label in ("HAC", "Andrews"):
        matrix = andrews(model.equations(), prewhite=int(label == "Andrews"))
    else:
        matrix = hc_covariance(model.equations(), label)
    return Covariance(_completed(matrix, model.parameters(), argument), label)


def _estimator_named(name: str, argument: str) -> str:
    for known, estimator in _NAMES.items():
        if known.casefold() == name.casefold():
            return estimator
    raise ValueError(
        f"{argument} must be a matrix, a function, a formula of clusters such as '~ firm', or one "
        f"of {listing(_NAMES, 'or', 20)}, not {name!r}.{did_you_mean(name, _NAMES)}"
    )


def _completed(matrix: MatrixLike, parameters: Parameters, argument: str) -> pd.DataFrame:
    """The matrix may have rows for the aliased coefficients, or not."""
    names = pd.Index(parameters.names, dtype=object)
    kept = np.flatnonzero(~np.isnan(parameters.estimates))
    if isinstance(matrix, pd.DataFrame):
        matrix = _by_label(matrix, names, names[kept], argument)
    shape = shape_of(matrix)
    if shape not in ((len(names),) * 2, (len(kept),) * 2):
        found = f"has shape {shape}" if shape else f"is {type(matrix).__name__}"
        raise ValueError(
            f"{argument} must be a matrix with a row and a column for each of the model's "
            f"{len(kept)} coefficients, but {found}."
        )
    values = np.asarray(matrix, dtype=float)
    if len(values) > len(kept):
        values = values[np.ix_(kept, kept)]
    if not np.isfinite(values).all():
        raise ValueError(f"{argument} has missing or infinite values.")
    sizes = np.sqrt(np.abs(np.diag(values)))
    if (np.abs(values - values.T) > 1e-4 * np.outer(sizes, sizes)).any():
        raise ValueError(f"{argument} isn't symmetric, so it is no covariance matrix.")
    complete = np.full((len(names),) * 2, np.nan)
    complete[np.ix_(kept, kept)] = values
    return ResultTable(complete, names, names)


def _by_label(matrix: pd.DataFrame, names: pd.Index, kept: pd.Index, argument: str) -> pd.DataFrame:
    """An axis that is only numbered follows the other one."""
    axes = [axis for axis in matrix.axes if not isinstance(axis, pd.RangeIndex)]
    if matrix.shape[0] != matrix.shape[1] or all(a.equals(names) or a.equals(kept) for a in axes):
        return matrix
    for axis in axes:
        require_known(argument, axis, list(names), "coefficient of the model")
        if len(absent := kept.difference(axis, sort=False)):
            raise ValueError(f"{argument} has no row and column for {listing(absent)}.")
        if not (axis.is_unique and names.is_unique):
            raise ValueError(f"{argument} can't be matched by label, as some labels repeat.")
    return matrix.iloc[axes[0].get_indexer(kept), axes[-1].get_indexer(kept)]
