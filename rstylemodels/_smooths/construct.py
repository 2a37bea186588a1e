"""Learn a formula's smooths from the training rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import require_known
from rstylemodels._base.tables import as_frame, as_series, dimensions, is_table
from rstylemodels._formula.blueprint import Rows
from rstylemodels._formula.syntax import Name
from rstylemodels._formula.values import Factor, to_vector
from rstylemodels._runtime.memory import require_memory
from rstylemodels._runtime.threads import parallel_map, row_blocks
from rstylemodels._smooths.basis import orthogonal_to
from rstylemodels._smooths.margins import (
    RandomMargin,
    SplineMargin,
    by_values,
    by_wiggliness,
    learn_spline,
)
from rstylemodels._smooths.points import distinct_points
from rstylemodels._smooths.smooth import Smooth, row_products
from rstylemodels._smooths.spec import MarginSpec, SmoothSpec


@dataclass(frozen=True, eq=False)
class Recipe:
    """The arguments of a model that bear on its smooths."""

    knots: Mapping[str, FloatArray] = field(default_factory=dict)
    select: bool = False
    scales_penalties: bool = True
    links_bases: bool = True
    discrete: bool = False
    bins: int | None = None  # for each variable, if discrete; None takes mgcv's default
    sweeps: bool = False  # centre each column and drop one, as bam does, in place of a rotation


def read_knots(knots: Any, specs: Sequence[SmoothSpec]) -> dict[str, FloatArray]:
    if knots is None:
        return {}
    if not (isinstance(knots, pd.Series) or is_table(knots)):
        raise TypeError("knots must be a dict, such as {'x': [0, 12]}.")
    margins = (margin for spec in specs for margin in spec.margins if margin.basis != "re")
    known = {node.label for margin in margins for node in margin.covariates}
    given = knots if isinstance(knots, Mapping | pd.Series) else as_frame(knots, "knots")
    found = {name: _numbers(values) for name, values in given.items()}
    require_known("knots", found, known, "variable of a spline")
    for name, values in found.items():
        if values.ndim != 1 or not np.isfinite(values).all():
            raise ValueError(f"the knots for {name} must be a list of finite numbers.")
    return found


def _numbers(values: Any) -> FloatArray:
    if dimensions(values) != 1:
        return np.array(np.nan)
    return as_series(values, "knots").to_numpy(dtype=float, na_value=np.nan, copy=True)


def learn_smooths(specs: Sequence[SmoothSpec], source: Rows, recipe: Recipe) -> list[Smooth]:
    """Terms with one `id` share a basis, which is learned from the variables of them all."""
    groups: dict[Any, list[SmoothSpec]] = {}
    for spec in specs:
        groups.setdefault((recipe.links_bases and spec.link) or spec, []).append(spec)
    learned: dict[SmoothSpec, list[Smooth]] = {}
    for group in groups.values():
        try:
            learned |= zip(group, _learn_group(group, source, recipe), strict=True)
        except ValueError as error:
            raise ValueError(f"in {group[0].label}: {error}") from None
    return [smooth for spec in specs for smooth in learned[spec]]


def _learn_group(group: list[SmoothSpec], source: Rows, recipe: Recipe) -> list[list[Smooth]]:
    first, is_linked = group[0], len(group) > 1
    pooled = _pooled(group, source, recipe) if is_linked else source
    parts = _parts(first, pooled, recipe)
    width = math.prod(part.margin.width for part in parts)
    require_memory(8 * width**2, f"a smooth of {width:,} coefficients")
    whole = _product(first, parts, pooled, recipe)
    constant = _constant(parts)
    variants: dict[bool, Smooth] = {}
    smooths = []
    for spec in group:
        by = None if spec.by is None else source.variables[spec.by.text]
        is_slope = by is not None and not isinstance(by, Factor) and np.ptp(to_vector(by)) > 0
        centres = constant is not None and spec.function != "ti" and not is_slope
        if centres not in variants:
            smooth = _centred(whole, pooled, constant, recipe.sweeps) if centres else whole
            variants[centres] = _selectable(smooth) if recipe.select else smooth
        own = _for_term(variants[centres], spec) if is_linked else variants[centres]
        levels = by.levels[by.ordered :] if isinstance(by, Factor) else (None,)
        smooths.append([replace(own, spec=spec, level=level) for level in levels])
    return smooths


def _pooled(group: list[SmoothSpec], source: Rows, recipe: Recipe) -> Rows:
    """The distinct points of all the terms, under the names of the first term's variables."""
    if len({(spec.function, len(spec.covariates)) for spec in group}) > 1:
        raise ValueError("smooths with one id must be of one kind, with as many variables.")
    columns, firsts = [], {node.text: source.variables[node.text] for node in group[0].covariates}
    for nodes in zip(*(spec.covariates for spec in group), strict=True):
        if not isinstance(first := firsts[nodes[0].text], Factor):
            values = np.concatenate([to_vector(source.variables[node.text]) for node in nodes])
            points = distinct_points([values], (recipe.bins or 1000) if recipe.discrete else None)
            columns.append(points.columns[0, points.index])
        elif all(node.text == nodes[0].text for node in nodes):
            columns.append(np.tile(first.codes, len(group)))
        else:
            raise ValueError("smooths with one id must have the same factor.")
    points = distinct_points(columns)
    variables = {
        text: replace(first, codes=column.astype(int)) if isinstance(first, Factor) else column
        for (text, first), column in zip(firsts.items(), points.columns, strict=True)
    }
    return Rows(pd.RangeIndex(len(points)), variables, None)


def _for_term(smooth: Smooth, spec: SmoothSpec) -> Smooth:
    """A smooth that was learned for an id, on one term's own variables."""
    pairs = zip(smooth.spec.covariates, spec.covariates, strict=True)
    names = {theirs.text: ours.text for theirs, ours in pairs}
    margins = (replace(m, variables=tuple(names[v] for v in m.variables)) for m in smooth.margins)
    return replace(smooth, margins=tuple(margins)).for_new_rows()


class _Part(NamedTuple):
    margin: SplineMargin | RandomMargin
    penalties: list[FloatArray]
    null_dimension: int
    constant: FloatArray | None


def _parts(spec: SmoothSpec, source: Rows, recipe: Recipe) -> list[_Part]:
    if spec.function == "s" and spec.margins[0].basis == "fs":
        return _level_parts(spec, source, recipe)
    return [
        _random_part(spec, margin, source)
        if margin.basis == "re"
        else _spline_part(spec, margin, source, recipe)
        for margin in spec.margins
    ]


def _random_part(spec: SmoothSpec, margin: MarginSpec, source: Rows) -> _Part:
    node, value = spec.covariates[0], source.variables[spec.covariates[0].text]
    is_bare = len(spec.variables) == 1 and isinstance(node, Name)
    if is_bare and isinstance(value, np.ndarray) and not np.any(value % 1):
        raise ValueError(
            f"{node.text} holds whole numbers. Write factor({node.text}) for a random intercept at "
            f"each value, or as.numeric({node.text}) for one penalised slope."
        )
    random = RandomMargin.of([node.text for node in margin.covariates], source)
    if spec.function == "s" and (margin.order or margin.size not in (None, random.width)):
        raise ValueError("a random effect has a coefficient for each level. Remove k and m.")
    require_memory(8 * random.width**2, f"a random effect of {random.width:,} levels")
    if margin.unpenalised:
        return _Part(random, [], random.width, None)
    return _Part(random, [np.eye(random.width)], 0, None)


def _spline_part(spec: SmoothSpec, margin: MarginSpec, source: Rows, recipe: Recipe) -> _Part:
    names = tuple(node.text for node in margin.covariates)
    bins = recipe.bins or (1000, 100, 25)[min(len(names), 3) - 1]
    variables = [to_vector(source.variables[name]) for name in names]
    points = distinct_points(variables, bins if recipe.discrete else None)
    spline = learn_spline(margin, points, _margin_knots(margin, recipe.knots))
    if margin.centred:
        spline = spline.mixed(orthogonal_to(spline.table @ points.shares))
    if spec.margins[0].basis == "fs":
        spline = by_wiggliness(spline, points)
    elif spec.function != "s":
        if spec.by_values and len(names) == 1 and margin.basis in ("tp", "ts", "ps"):
            spline = by_values(spline, points)
        spline = replace(spline, penalty=spline.penalty / np.linalg.eigvalsh(spline.penalty)[-1])
    learned = SplineMargin(names, spline.basis, spline.table, points.index)
    if margin.unpenalised:
        return _Part(learned, [], learned.width, spline.constant)
    return _Part(learned, [spline.penalty], spline.null_dimension, spline.constant)


def _margin_knots(margin: MarginSpec, knots: Mapping[str, FloatArray]) -> FloatArray | None:
    given = [knots[node.label] for node in margin.covariates if node.label in knots]
    if given and (len(given) < len(margin.covariates) or len(set(map(len, given))) > 1):
        raise ValueError("knots must give as many values for each of its variables.")
    return np.array(given) if given else None


def _level_parts(spec: SmoothSpec, source: Rows, recipe: Recipe) -> list[_Part]:
    """A spline for each level, with one more penalty for each unpenalised direction."""
    [margin], nodes = spec.margins, spec.covariates
    factors = [node.text for node in nodes if isinstance(source.variables[node.text], Factor)]
    if len(factors) != 1 or len(nodes) < 2:
        raise ValueError('bs = "fs" needs one factor beside the numbers, as in s(x, factor(id)).')
    if margin.unpenalised:
        raise ValueError('bs = "fs" is always penalised. With fx = TRUE, use by= for the factor.')
    numeric = tuple(node for node in nodes if node.text != factors[0])
    inner = _spline_part(
        spec, replace(margin, covariates=numeric, basis=spec.level_basis), source, recipe
    )
    axes = np.eye(inner.margin.width)[inner.margin.width - inner.null_dimension :]
    penalties = [*inner.penalties, *map(np.diag, axes)]
    return [
        _Part(RandomMargin.of(factors, source), [], 0, None),
        _Part(inner.margin, penalties, 0, None),
    ]


def _constant(parts: list[_Part]) -> Any:
    constants: list[Any] = [part.constant for part in parts]
    return None if any(c is None for c in constants) else functools.reduce(np.kron, constants)


def _product(spec: SmoothSpec, parts: list[_Part], source: Rows, recipe: Recipe) -> Smooth:
    margins, penalties = tuple(part.margin for part in parts), []
    for j, part in enumerate(parts):
        before, after = (
            math.prod(m.width for m in side) for side in (margins[:j], margins[j + 1 :])
        )
        for penalty in part.penalties:
            penalties.append(
                np.kron(np.kron(np.eye(before), penalty), np.eye(after))
                if len(parts) > 1
                else penalty
            )
    # mgcv's scaling, which brings each penalty to about the size of the basis's cross-product.
    size = _largest_row(margins, source) ** 2
    if not size:
        raise ValueError("its variable is zero in every row.")
    scales = [size / np.linalg.norm(s, 1) if recipe.scales_penalties else 1.0 for s in penalties]
    scaled = tuple(scale * penalty for scale, penalty in zip(scales, penalties, strict=True))
    nulls = math.prod(part.null_dimension for part in parts)
    return Smooth(replace(spec, by=None), margins, scaled, tuple(scales), nulls)


def _largest_row(margins: Sequence[Any], source: Rows) -> float:
    """The largest sum of absolute values in a row of the margins' product."""
    sums = (
        np.abs(margin.entries(source, slice(None))[1])
        if isinstance(margin, RandomMargin)
        else np.abs(margin.table).sum(axis=0)[margin.index if len(margins) > 1 else slice(None)]
        for margin in margins
    )
    return float(np.max(math.prod(sums)))


def _centred(smooth: Smooth, source: Rows, constant: FloatArray, sweeps: bool) -> Smooth:
    """Constrained to add up to zero over the rows."""
    means = _column_means(smooth, source, 1)
    if not sweeps:
        return smooth.constrained(orthogonal_to(means))
    variances = _column_means(smooth, source, 2) - means**2
    kept = np.delete(np.eye(len(means)), np.argmin(variances), axis=1)
    return smooth.constrained(kept - np.outer(constant, means @ kept), kept)


def _column_means(smooth: Smooth, source: Rows, power: int) -> FloatArray:
    margins: Any = smooth.margins
    if len(margins) == 1:
        return margins[0].table ** power @ np.bincount(margins[0].index) / len(source)

    def sums(rows: slice) -> FloatArray:
        *leading, last = (margin.values(source, rows) ** power for margin in margins)
        return (row_products(leading) @ last.T).ravel()

    return np.asarray(sum(parallel_map(sums, row_blocks(len(source), smooth.width)))) / len(source)


def _selectable(smooth: Smooth) -> Smooth:
    """With a penalty on what the others leave alone (Marra and Wood 2011, CSDA 55, 2372-2387)."""
    if not (smooth.penalties and smooth.null_dimension):
        return smooth
    nulls = np.linalg.eigh(np.sum(smooth.penalties, axis=0))[1][:, : smooth.null_dimension]
    penalties, scales = (*smooth.penalties, nulls @ nulls.T), (*smooth.penalty_scales, 1.0)
    return replace(smooth, penalties=penalties, penalty_scales=scales, null_dimension=0)
