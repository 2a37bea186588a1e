"""Covariances for errors that are correlated within clusters (Zeileis, Köll and Graham 2020)."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._core.covariance.equations import Equations, WorkingRegression
from rstylemodels._core.covariance.variables import Variables, read_variables
from rstylemodels._core.influence import FULL_LEVERAGE
from rstylemodels._runtime.threads import row_blocks

CL_TYPES = ("HC", "HC0", "HC1", "HC2", "HC3")


def read_clusters(equations: Equations, cluster: Variables | None) -> dict[str, IntArray]:
    """For each way of clustering, each row's cluster, counted from 0. By default it is alone."""
    if cluster is None:
        return {"row": np.arange(equations.count)}
    variables = read_variables(equations, cluster, "cluster")
    if not variables:
        raise ValueError("cluster names no variable.")
    # Without a hint, pandas makes room for as many clusters as rows, which takes longer.
    clusters = {name: pd.factorize(keys, size_hint=1024)[0] for name, keys in variables.items()}
    for name, codes in clusters.items():
        if not codes.any():
            raise ValueError(
                f"{name} puts all the rows in one cluster, and a clustered covariance needs two "
                "or more."
            )
    return clusters


def clustered_covariance(
    equations: Equations,
    clusters: Sequence[IntArray],
    kind: str | None = None,
    *,
    sandwich: bool = True,
    cadjust: bool = True,
    multi0: bool = False,
) -> FloatArray:
    """Several ways combine by inclusion and exclusion (Cameron, Gelbach and Miller 2011)."""
    kind = kind or equations.cluster_type
    outer = equations.outer_factor(sandwich)
    total = np.zeros_like(outer)
    for size in range(1, len(clusters) + 1):
        for ways in itertools.combinations(clusters, size):
            if multi0 and size == len(clusters) > 1:
                term = _one_way(equations, np.arange(equations.count), "HC0", outer, False)
            else:
                term = _one_way(equations, _intersection(ways), kind, outer, cadjust)
            total += term if size % 2 else -term
    return total


def positive_semidefinite(matrix: FloatArray) -> FloatArray:
    values, vectors = np.linalg.eigh(matrix)
    return matrix if values.min() >= 0 else (vectors * np.maximum(values, 0)) @ vectors.T


def _intersection(ways: Sequence[IntArray]) -> IntArray:
    codes = ways[0]
    for other in ways[1:]:
        codes = pd.factorize(codes * (other.max() + 1) + other)[0]
    return codes


def _one_way(
    equations: Equations, codes: IntArray, kind: str, outer: FloatArray, cadjust: bool
) -> FloatArray:
    count = int(codes.max()) + 1
    factor = count / (count - 1) if cadjust else 1.0
    if kind in ("HC2", "HC3"):
        sums = _cluster_sums(equations, _corrected(equations, codes, kind).scores, codes)
        factor *= (count - 1) / count
    else:
        sums = _cluster_sums(equations, equations.scores, codes)
    if kind == "HC1":
        factor *= (equations.count - 1) / equations.df_residual
    deviations = outer @ sums
    return factor * (deviations @ deviations.T)


def _cluster_sums(
    equations: Equations, scores: Callable[[slice], FloatArray], codes: IntArray
) -> FloatArray:
    """A column for each cluster. Only a few blocks of the scores are held at a time."""
    sums = np.zeros((len(equations.names), codes.max() + 1))
    for rows, block in equations.map_blocks(lambda rows: (rows, scores(rows))):
        for total, column in zip(sums, block, strict=True):
            np.add.at(total, codes[rows], column)
    return sums


def _corrected(equations: Equations, codes: IntArray, kind: str) -> WorkingRegression:
    """After a power of I - H corrects each cluster's residuals (Bell and McCaffrey 2002)."""
    regression = equations.working_regression(kind)
    basis = np.hstack(list(equations.map_blocks(regression.orthonormal))).T
    # R's H is X (X'WX)^-1 X'W, which these roots turn into the symmetric QQ'.
    roots = np.sqrt(regression.weights)
    residuals = regression.score_factors * roots
    order = np.argsort(codes, kind="stable")
    sizes = np.bincount(codes)
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes):  # clusters of one size are decomposed together
        members = order[starts[sizes == size, None] + np.arange(size)]
        for batch in row_blocks(len(members), size * basis.shape[1], fewest=1):
            rows = members[batch]
            residuals[rows] += _corrections(basis[rows], residuals[rows, None], kind)[..., 0]
    return replace(regression, score_factors=residuals / roots)


def _corrections(basis: FloatArray, residuals: FloatArray, kind: str) -> FloatArray:
    """For a stack of clusters. The cost is linear in a cluster's rows, as no H is formed."""
    directions, singular_values, _ = np.linalg.svd(basis, full_matrices=False)
    leverages = singular_values[..., None] ** 2
    if leverages.max() > FULL_LEVERAGE:
        raise ValueError(
            f"a clustered {kind} is undefined, as some coefficient rests on one cluster alone, "
            "such as that cluster's own effect. Use type='HC1'."
        )
    inflation = (1 - leverages) ** (-0.5 if kind == "HC2" else -1)
    return np.asarray(directions @ ((inflation - 1) * (directions.swapaxes(1, 2) @ residuals)))
