"""Format any frame's cells for a document, under the options that pandas's exporters take."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.errors import flag
from rstylemodels._base.settings import settings
from rstylemodels._r.numbers import format_number, format_numbers
from rstylemodels._render.document import Grid, single_lines

Formatter = str | Callable[[Any], str]
_P_VALUE = re.compile(r"Pr\(|p[-_. ]?value$|p$|sig$|.*PValue$", re.IGNORECASE)
_NONZERO_DIGIT = re.compile("[1-9]")


@dataclass(frozen=True)
class CellOptions:
    columns: Sequence[Hashable] | None = None
    header: bool | Sequence[str] = True
    index: bool = True
    index_names: bool = True
    na_rep: str = ""
    formatters: Mapping[Hashable, Formatter] | Sequence[Formatter] | None = None
    float_format: Formatter | None = None
    decimal: str = "."


def frame_grid(table: pd.DataFrame | pd.Series, options: CellOptions) -> Grid:
    """The whole table in one piece, with text to the left and numbers to the right."""
    if isinstance(table, pd.Series):
        table = table.to_frame("" if table.name is None else table.name)
    formatters = _formatters_by_column(table, options.formatters)
    if options.columns is not None:
        if absent := [name for name in options.columns if name not in table.columns]:
            raise ValueError(f"columns names {absent[0]!r}, which is not a column of the table.")
        table = table[list(options.columns)]
    columns = _index_columns(table.index, options) if flag("index", options.index) else []
    is_labelled = bool(columns)
    sides = "l" * len(columns)
    for header, (name, column) in zip(_headers(table, options), table.items(), strict=True):
        columns.append([header, *_cells(column, formatters.get(name), options)])
        sides += "r" if column.dtype.kind in "fiu" else "l"
    rows = [single_lines(row) for row in zip(*columns, strict=True)] or [[""]]
    has_header = options.header is not False
    return Grid(rows, is_labelled, sides=sides, is_whole=True, has_header=has_header)


def _formatters_by_column(
    table: pd.DataFrame, formatters: Mapping[Hashable, Formatter] | Sequence[Formatter] | None
) -> Mapping[Hashable, Formatter]:
    if formatters is None:
        return {}
    if isinstance(formatters, Mapping):
        if absent := [name for name in formatters if name not in table.columns]:
            raise ValueError(f"formatters names {absent[0]!r}, which is not a column of the table.")
        return formatters
    if not isinstance(formatters, list | tuple) or len(formatters) != table.shape[1]:
        raise ValueError("formatters must be a dict, or a list with one item for each column.")
    return dict(zip(table.columns, formatters, strict=True))


def _headers(table: pd.DataFrame, options: CellOptions) -> list[str]:
    count = table.shape[1]
    if options.header is True:
        return [" ".join(map(str, n if isinstance(n, tuple) else [n])) for n in table.columns]
    if options.header is False:
        return [""] * count
    if not pd.api.types.is_list_like(options.header) or len(options.header) != count:
        raise ValueError(f"header must be True, False, or {count} names: one for each column.")
    return list(map(str, options.header))


def _index_columns(index: pd.Index, options: CellOptions) -> list[list[str]]:
    shows_names = flag("index_names", options.index_names) and options.header is not False
    columns = []
    for position, name in enumerate(index.names):
        level = index.get_level_values(position)
        texts = np.where(level.isna(), options.na_rep, level.astype(str)).tolist()
        columns.append([str(name) if shows_names and name is not None else "", *texts])
    return columns


def _cells(column: pd.Series, formatter: Formatter | None, options: CellOptions) -> list[str]:
    is_present = column.notna().to_numpy()
    present = column[is_present]
    if formatter is not None:
        texts = [_formatted(value, formatter) for value in present]
    elif column.dtype.kind == "f":
        texts = _numbers(present.tolist(), column.name, options)
    elif column.dtype == object:
        texts = [
            _numbers([value], column.name, options)[0] if isinstance(value, float) else str(value)
            for value in present
        ]
    else:
        texts = present.astype(str).tolist()
    cells = np.full(len(column), str(options.na_rep), dtype=object)
    cells[is_present] = texts
    return list(cells)


def _numbers(values: list[float], name: Hashable, options: CellOptions) -> list[str]:
    if options.float_format is None:
        texts = format_numbers(values, settings.digits)
    else:
        texts = [_formatted(value, options.float_format) for value in values]
        if _P_VALUE.match(str(name)):  # "0.000" would claim that the result is impossible
            texts = [
                format_number(value, 2) if value and not _NONZERO_DIGIT.search(text) else text
                for value, text in zip(values, texts, strict=True)
            ]
    return [text.replace(".", options.decimal) for text in texts]


def _formatted(value: Any, formatter: Formatter) -> str:
    if callable(formatter):
        return str(formatter(value))
    try:
        return formatter.format(value) if "{" in formatter else formatter % value
    except (TypeError, ValueError, LookupError):
        raise ValueError(
            f"{formatter!r} can't format {value!r}. As float_format, or in formatters, "
            'give a function or a pattern such as "%.3f" or "{:.3f}".'
        ) from None
