"""Several models side by side, as in a paper."""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.atomic import replacing
from rstylemodels._base.errors import choose, did_you_mean, flag, listing, number, whole_number
from rstylemodels._core.capabilities import Likelihood
from rstylemodels._core.documents import Estimate
from rstylemodels._core.model import Model
from rstylemodels._documents.page import page
from rstylemodels._r.arguments import r_function
from rstylemodels._render.blocks import Block, Heading, Lines, Table
from rstylemodels._render.exporting import ResultTable
from rstylemodels._render.printable import Printable
from rstylemodels._render.text import to_text

_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "+"))
_STATISTICS = ("std.error", "statistic", "p.value", "conf.int")
# The columns of `glance` that are shown, with their titles and decimals.
_FIGURES = {
    "nobs": ("Num.Obs.", 0),
    "r_squared": ("R2", 3),
    "adj_r_squared": ("R2 Adj.", 3),
    "AIC": ("AIC", 1),
    "BIC": ("BIC", 1),
    "logLik": ("Log.Lik.", 3),
    "lambda_1se": ("Lambda", 3),
    "n_leaves": ("Leaves", 0),
    "n_trees": ("Trees", 0),
    "niter": ("Rounds", 0),
    "n_support_vectors": ("Support vectors", 0),
    "oob_error": ("OOB error", 3),
    "oob_rmse": ("OOB RMSE", 3),
}


@dataclass(frozen=True, eq=False, repr=False)
class ModelTable(Printable):
    """`table` holds the cells as text."""

    table: pd.DataFrame
    first_figure: int
    title: str
    notes: tuple[str, ...]

    def blocks(self) -> list[Block]:
        columns = [column.tolist() for _, column in self.table.items()]
        breaks = (self.first_figure,) if self.first_figure else ()
        table = Table(list(self.table.index), list(self.table.columns), columns, breaks=breaks)
        heading = [Heading(self.title)] if self.title else []
        return [*heading, table, *map(Lines, self.notes)]


@r_function
def modelsummary(
    models: Model | Sequence[Model] | Mapping[Any, Model],
    output: str | os.PathLike[str] | None = None,
    fmt: int = 3,
    *,
    statistic: str | None = "std.error",
    conf_level: float = 0.95,
    exponentiate: bool = False,
    stars: bool = False,
    coef_map: Mapping[str, str] | Sequence[str] | None = None,
    coef_omit: str | None = None,
    coef_rename: Mapping[str, str] | None = None,
    gof_omit: str | None = None,
    title: str = "",
    notes: str | Sequence[str] = (),
) -> ModelTable:
    """A column for each of `models`, a dict by name or a list, as R's ``modelsummary`` gives.

    Under each estimate stands its "std.error", "statistic", "p.value" or "conf.int". `coef_map`
    picks, orders and renames terms; `coef_omit` and `gof_omit` are regular expressions for rows to
    drop. `output` is a ``.html``, ``.md``, ``.tex`` or ``.txt`` file to write as well.

    >>> cars = data("mtcars")
    >>> fits = {"weight": lm("mpg ~ wt", cars), "both": lm("mpg ~ wt + hp", cars)}
    >>> modelsummary(fits, coef_omit="Intercept", gof_omit="IC|Log|Adj")
              weight    both
    wt        -5.344  -3.878
             (0.559) (0.633)
    hp                -0.032
                     (0.009)
    Num.Obs.      32      32
    R2         0.753   0.827
    """
    named = _by_name(models)
    kind = (
        None
        if statistic is None
        else choose("statistic", str(statistic).replace("_", "."), _STATISTICS)
    )
    style = _Style(
        decimals=whole_number("fmt", fmt, 0, 15),
        statistic=kind,
        level=number("conf_level", conf_level, 0, 1, strict=True),
        exponentiate=flag("exponentiate", exponentiate),
        stars=flag("stars", stars),
    )
    entries = [style.estimates(model) for model in named.values()]
    if coef_map is not None and coef_rename is not None:
        raise TypeError("give coef_map or coef_rename, but not both.")
    titles = _titles(entries, coef_map, coef_rename or {}, coef_omit)
    rows = list(_term_rows(entries, titles, style))
    first_figure = len(rows)
    figures = [_figures(model) for model in named.values()]
    rows += [row for row in _figure_rows(figures) if not _matches("gof_omit", gof_omit, row[0])]
    shows_criteria = any(not _matches("gof_omit", gof_omit, name) for name in ("AIC", "BIC"))
    scales = list(_scale_notes(named, figures)) if shows_criteria else []
    table = ResultTable([row[1:] for row in rows], [row[0] for row in rows], list(named))
    legend = [", ".join(f"{mark} p < {limit}" for limit, mark in _STARS[::-1])] if stars else []
    given = [notes] if isinstance(notes, str) else map(str, notes)
    result = ModelTable(table, first_figure, str(title), (*legend, *scales, *given))
    if output is not None:
        _write(result, Path(output))
    return result


def _by_name(models: Any) -> dict[str, Model]:
    if not isinstance(models, Mapping):
        listed = models if isinstance(models, list | tuple) else [models]
        models = {f"({k})": model for k, model in enumerate(listed, 1)}
    if not models:
        raise ValueError("modelsummary() needs at least one model.")
    for name, model in models.items():
        if not isinstance(model, Model):
            raise TypeError(f"modelsummary() needs models, but {name} is a {type(model).__name__}.")
    named = {str(name): model for name, model in models.items()}
    if len(named) < len(models):
        raise ValueError("two of the models have names that print alike.")
    return named


def _shown(value: float, decimals: int) -> str:
    """A number that would round to zero, or run long, keeps two digits in scientific notation."""
    if math.isnan(value):
        return ""
    is_lost = decimals and 0 < abs(value) < 0.5 * 10**-decimals
    return f"{value:.1e}" if is_lost or abs(value) >= 1e12 else f"{value + 0.0:.{decimals}f}"


@dataclass(frozen=True)
class _Style:
    decimals: int
    statistic: str | None
    level: float
    exponentiate: bool
    stars: bool

    def estimates(self, model: Model) -> list[Estimate]:
        rows = model.table_estimates(self.level if self.statistic == "conf.int" else None)
        return list(map(_exponentiated, rows)) if self.exponentiate else rows

    def starred(self, row: Estimate) -> str:
        marks = next((mark for limit, mark in _STARS if self.stars and row.p_value < limit), "")
        return _shown(row.estimate, self.decimals) + marks

    def _p(self, p: float) -> str:
        decimals = max(self.decimals, 1)
        return f"(<{10**-decimals:.{decimals}f})" if p < 10**-decimals else f"({p:.{decimals}f})"

    def beneath(self, row: Estimate) -> str:
        if self.statistic == "p.value":
            return "" if math.isnan(row.p_value) else self._p(row.p_value)
        if self.statistic is None or math.isnan(row.std_error):
            return ""
        if self.statistic == "conf.int":
            low, high = (_shown(limit, self.decimals) for limit in (row.conf_low, row.conf_high))
            return f"[{low}, {high}]"
        value = row.std_error if self.statistic == "std.error" else row.statistic
        return f"({_shown(value, self.decimals)})"


def _exponentiated(row: Estimate) -> Estimate:
    """Its standard error is by the delta method."""
    if not row.is_coefficient:
        return row
    with np.errstate(over="ignore"):
        ratio, low, high = np.exp([row.estimate, row.conf_low, row.conf_high]).tolist()
    error = row.std_error * ratio
    return row._replace(estimate=ratio, std_error=error, conf_low=low, conf_high=high)


def _matches(argument: str, pattern: str | None, text: str) -> bool:
    try:
        return bool(pattern and re.search(pattern, text))
    except re.error as error:
        raise ValueError(f"{argument} is not a regular expression: {error}.") from None


def _titles(
    entries: list[list[Estimate]], chosen: Any, renamed: Mapping[str, str], omitted: str | None
) -> dict[str, str]:
    """The terms to show, in order, with their titles."""
    every = sorted((e for found in entries for e in found), key=lambda e: not e.is_coefficient)
    terms = list(dict.fromkeys(entry.name for entry in every))
    if chosen is not None and not isinstance(chosen, Mapping):
        chosen = {term: term for term in ([chosen] if isinstance(chosen, str) else chosen)}
    if (asked := chosen or renamed) and not set(asked) & set(terms):
        hint = did_you_mean(str(next(iter(asked))), terms)
        raise ValueError(f"no model has a term called {listing(asked, 'or')}.{hint}")
    titles = {term: renamed.get(term, term) for term in terms} if chosen is None else chosen
    return {t: str(title) for t, title in titles.items() if not _matches("coef_omit", omitted, t)}


def _term_rows(
    entries: list[list[Estimate]], titles: Mapping[str, str], style: _Style
) -> Iterator[list[str]]:
    """Terms of different models that get one title share a row."""
    counts = [Counter(entry.name for entry in found) for found in entries]
    repeated = {term for count in counts for term, times in count.items() if times > 1}
    by_term = [_told_apart(found, repeated) for found in entries]
    by_title: dict[str, dict[int, Estimate]] = {}
    for term, title in titles.items():
        for column, found in enumerate(by_term):
            for suffix, entry in found.get(term, {}).items():
                row = by_title.setdefault(title + suffix, {})
                if column in row:
                    raise ValueError(f"two terms of one model would both be called {title!r}.")
                row[column] = entry
    for title, row in by_title.items():
        cells = [row.get(column, Estimate("", math.nan)) for column in range(len(entries))]
        if any(estimates := list(map(style.starred, cells))):
            yield [title, *estimates]
        if any(statistics := list(map(style.beneath, cells))):
            yield ["", *statistics]


def _told_apart(entries: list[Estimate], repeated: set[str]) -> dict[str, dict[str, Estimate]]:
    """By term, and then by what follows its title: its formula's term if the name is `repeated`."""
    by_term: dict[str, dict[str, Estimate]] = {}
    for entry in entries:
        namesakes = by_term.setdefault(entry.name, {})
        suffix = f" [{entry.term}]" if entry.name in repeated and entry.term else ""
        if suffix in namesakes:
            suffix += f" [{len(namesakes) + 1}]"
        namesakes[suffix] = entry
    return by_term


def _figures(model: Model) -> dict[str, Any]:
    """As in R, AIC and BIC are those of y in a model of log(y), but the log-likelihood is not."""
    figures: dict[str, Any] = model.glance().iloc[0].to_dict()
    if isinstance(model, Likelihood) and (transform := model.response_transform()):
        change = -2 * transform[1] if math.isfinite(transform[1]) else math.nan
        return figures | {name: figures[name] + change for name in ("AIC", "BIC")}
    return figures


def _scale_notes(named: Mapping[str, Model], figures: list[dict[str, Any]]) -> Iterator[str]:
    corrected: dict[str, list[str]] = {}
    for (name, model), found in zip(named.items(), figures, strict=True):
        if not isinstance(model, Likelihood) or not (transform := model.response_transform()):
            continue
        y = transform[0]
        if not math.isnan(found["AIC"]):
            corrected.setdefault(y, []).append(name)
        else:
            yield f"AIC and BIC of {name} can't be put on the scale of {y}."
    for y, names in corrected.items():
        yield f"AIC and BIC of {', '.join(names)}, unlike Log.Lik., are on the scale of {y}."


def _figure_rows(figures: list[dict[str, Any]]) -> Iterator[list[str]]:
    for name, (title, decimals) in _FIGURES.items():
        if any(row := [_shown(float(found.get(name, math.nan)), decimals) for found in figures]):
            yield [title, *row]


def _write(table: ModelTable, path: Path) -> None:
    formats = {
        ".html": lambda: page(table.title or "Models", table.to_html()),
        ".md": table.to_markdown,
        ".tex": table.to_latex,
        ".txt": lambda: to_text(table.blocks()) + "\n",
    }
    if (suffix := path.suffix.lower()) not in formats:
        raise ValueError(
            f"output must be a file that ends in {listing(formats, 'or')}, not {str(path)!r}. For "
            "the text itself, call to_html(), to_markdown() or to_latex() on the result."
        )
    with replacing(path) as file:
        file.write(formats[suffix]().encode())
