"""Functions that make, change and convert factors."""

from __future__ import annotations

import functools
import itertools
from dataclasses import replace

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.default_contrasts import default_contrasts
from rstylemodels._base.errors import counted, did_you_mean, listing, warn
from rstylemodels._base.memory import require_memory
from rstylemodels._base.numbers import format_general
from rstylemodels._formula import contrasts
from rstylemodels._formula.columns import require_levels
from rstylemodels._formula.functions.registry import Site, integer, register, string, switch
from rstylemodels._formula.operators import crossed
from rstylemodels._formula.values import (
    Factor,
    Logical,
    Matrix,
    Value,
    is_missing,
    level_numbers,
    logical,
    to_factor,
    to_text,
    to_vector,
)


def _strings(value: Value) -> list[str]:
    return [label for label in to_factor(value).labels() if label is not None]


@register("factor")
def _factor(
    x: Value,
    levels: Value | None = None,
    labels: Value | None = None,
    exclude: Value | None = None,
    ordered: Value | None = None,
    *,
    site: Site,
) -> Factor:
    source = to_factor(x)
    excluded = [] if exclude is None else _strings(exclude)
    if any(a.text == "NULL" for a in site.node.arguments) and exclude is None:
        raise ValueError("NULL is not supported here. For a level of missing values, use ifelse().")
    seen = site.learn(source.used_levels)
    found = seen if levels is None else _strings(levels)
    if len(set(found)) < len(found):
        raise ValueError("levels has repeats.")
    require_levels(source, [*seen, *found, *excluded], site.node.text)
    factor = source.recoded([level for level in found if level not in excluded])
    if labels is not None:
        factor = factor.relabelled(_level_names(_strings(labels), len(factor.levels)))
    is_ordered = source.ordered if ordered is None else switch(ordered, "ordered")
    return Factor(factor.codes, factor.levels, is_ordered)


def _level_names(labels: list[str], count: int) -> list[str]:
    if len(labels) == count:
        return labels
    if len(labels) == 1:
        return [f"{labels[0]}{i + 1}" for i in range(count)]
    raise ValueError(f"there are {len(labels)} labels for {counted(count, 'level')}.")


@register("ordered", "as.ordered")
def _ordered(
    x: Value, levels: Value | None = None, labels: Value | None = None, *, site: Site
) -> Factor:
    return replace(_factor(x, levels, labels, site=site), ordered=True)


@register("as.factor")
def _as_factor(x: Value, *, site: Site) -> Factor:
    return x if isinstance(x, Factor) and not x.is_text else _factor(x, site=site)


@register("as.character")
def _as_character(x: Value) -> Factor:
    return to_text(x)


@register("as.numeric", "as.double")
def _as_numeric(x: Value, *, site: Site) -> FloatArray:
    """Text that spells numbers gives them. Other text is a factor, and gives its codes."""
    if not isinstance(x, Factor):
        return to_vector(x)
    spelt = level_numbers(x) if x.is_text else np.empty(0)
    levels = site.learn(lambda: x.levels if np.isnan(spelt).all() else None)
    if levels is not None:
        require_levels(x, levels, site.node.arguments[0].text)
        return np.asarray(x.recoded(levels).by_level(np.arange(len(levels)) + 1, np.nan))
    values: FloatArray = x.by_level(spelt, np.nan)
    if (lost := np.isnan(values) & (x.codes >= 0)).any():
        example = x.levels[x.codes[lost][0]]
        warn(f"{site.node.text} is NA in {counted(lost.sum(), 'row')}, such as {example!r}.")
    return values


@register("as.integer")
def _as_integer(x: Value, *, site: Site) -> FloatArray:
    return np.trunc(_as_numeric(x, site=site))


@register("as.logical")
def _as_logical(x: Value) -> Value:
    return logical(to_vector(x) != 0, is_missing(x))


@register("relevel")
def _relevel(x: Value, ref: Value, *, site: Site) -> Factor:
    if not isinstance(x, Factor) or x.ordered:
        raise ValueError("relevel() needs a factor without an order.")
    first = site.learn(lambda: _level_at(x, ref))
    return replace(x.extending([first]), is_text=False)


def _level_at(factor: Factor, ref: Value) -> str:
    if not isinstance(ref, Factor):
        if (place := integer(ref, "ref", 1)) > len(factor.levels):
            raise ValueError(f"ref is {place}, but there are {len(factor.levels)} levels.")
        return factor.levels[place - 1]
    if (level := string(ref, "ref")) not in factor.levels:
        hint = did_you_mean(level, factor.levels)
        raise ValueError(f"{level!r} is not among the levels {listing(factor.levels)}.{hint}")
    return level


@register("interaction")
def _interaction(
    *factors: Value,
    drop: Value | bool = False,
    sep: Value | str = ".",
    lex_order: Value | bool = False,
) -> Factor:
    first_fastest = not switch(lex_order, "lex.order")
    parts = [to_factor(value) for value in factors]
    parts = [
        part.recoded(part.used_levels()) if isinstance(value, Logical) else part
        for value, part in zip(factors, parts, strict=True)
    ]
    product = crossed(parts, string(sep, "sep"), first_fastest)
    return product.recoded(product.used_levels()) if switch(drop, "drop") else product


@register("C", bare_name="contr")
def _with_contrast(
    object: Value,
    contr: Value | None = None,
    how_many: Value | None = None,
    base: Value | None = None,
) -> Factor:
    if isinstance(object, np.ndarray | Matrix):
        raise ValueError("C() needs a factor. Write C(factor(x), ...), or just factor(x).")
    factor = to_factor(object)
    scheme: str | Matrix = default_contrasts()[factor.ordered]
    if isinstance(contr, Factor):
        scheme = contrasts.scheme_named(string(contr, "contr"))
    elif contr is not None:
        scheme = contr if isinstance(contr, Matrix) else Matrix(to_vector(contr)[:, None], ("1",))
    if base is not None and scheme != "contr.treatment":
        raise ValueError("base applies only to treatment contrasts.")
    width = None if how_many is None else integer(how_many, "how.many", 1)
    reference = 1 if base is None else integer(base, "base", 1)
    return replace(factor, contrast=contrasts.Contrast(scheme, reference, width), is_text=False)


def _contrast_matrix(scheme: str, n: Value, base: Value | int = 1) -> Matrix:
    count = integer(n, "n", 2)
    require_memory(count**2, "the contrast matrix")
    levels = tuple(str(i + 1) for i in range(count))
    coding = contrasts.Contrast(scheme, integer(base, "base", 1)).coding(levels)
    return Matrix(coding.dense(), coding.names)


register("contr.treatment")(functools.partial(_contrast_matrix, "contr.treatment"))
for _scheme in contrasts.SCHEMES[1:]:
    register(_scheme)(functools.partial(lambda scheme, n: _contrast_matrix(scheme, n), _scheme))


@register("cut")
def _cut(
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value | bool = False,
    right: Value | bool = True,
    dig_lab: Value | int = 3,
    ordered_result: Value | bool = False,
    *,
    site: Site,
) -> Value:
    values = to_vector(x)
    edges = site.learn(lambda: _edges(values, breaks))
    closed_right, closed_end = switch(right, "right"), switch(include_lowest, "include.lowest")
    codes = np.searchsorted(edges, values, side="left" if closed_right else "right") - 1
    codes[codes == len(edges) - 1] = -1
    if closed_end:
        end = 0 if closed_right else -1
        codes[values == edges[end]] = end % (len(edges) - 1)
    if labels is None:
        names = _interval_names(edges, integer(dig_lab, "dig.lab", 1), closed_right, closed_end)
    elif not isinstance(labels, Factor) and to_vector(labels).tolist() == [0]:
        return np.where(codes < 0, np.nan, codes + 1.0)
    elif len(names := _strings(labels)) != len(edges) - 1:
        raise ValueError(f"there are {len(names)} labels for {len(edges) - 1} intervals.")
    return Factor(codes, (), switch(ordered_result, "ordered_result")).relabelled(names)


def _edges(values: FloatArray, breaks: Value) -> FloatArray:
    if len(breaks) != 1:
        edges = np.sort(to_vector(breaks))
        if len(edges) < 2 or not np.all(edges[1:] > edges[:-1]):
            raise ValueError("breaks must be two or more different numbers.")
        return edges
    count = integer(breaks, "breaks", 2)
    require_memory(20 * count, "so many intervals")
    present = values[~np.isnan(values)]
    if not len(present) or np.isinf(present).any():
        raise ValueError("the range to cut is empty or infinite.")
    low, high = present.min(), present.max()
    margin = ((high - low) or abs(low) or 1.0) / 1000
    if low == high:
        return np.linspace(low - margin, high + margin, count + 1)
    return np.concatenate(
        [[low - margin], np.linspace(low, high, count + 1)[1:-1], [high + margin]]
    )


def _interval_names(edges: FloatArray, digits: int, right: bool, closed_end: bool) -> list[str]:
    for enough in range(min(digits, 17), 18):
        ends = [format_general(edge, enough) for edge in edges]
        if len(set(ends)) == len(ends):
            break
    if ends[0] == "-Inf" and ends[-1] == "Inf":
        ends[-1] = " Inf"  # R pads the two infinities to one width
    opening, closing = "(]" if right else "[)"
    names = [f"{opening}{a},{b}{closing}" for a, b in itertools.pairwise(ends)]
    if closed_end:
        end = 0 if right else -1
        names[end] = f"[{names[end][1:-1]}]"
    return names
