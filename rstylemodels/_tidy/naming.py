"""How a method presents itself, and how R's column names are spelt here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd

from rstylemodels._r.arguments import r_function


def verb(function: Callable[..., Any]) -> Callable[..., Any]:
    """An `r_function` whose errors speak of ``tidy()``, and not of ``tidy_gam()``."""
    function.__name__ = function.__name__.partition("_")[0]
    return r_function(function)


def by_term(table: pd.DataFrame, name: str = "term") -> pd.DataFrame:
    """The table with its row labels as a first column."""
    return pd.DataFrame(table).set_axis(list(map(str, table.index))).rename_axis(name).reset_index()
