"""The importance of predictors, as models made of trees report it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

import pandas as pd

from rstylemodels._core.documents import Figure
from rstylemodels._render.exporting import ResultTable

_MOST_BARS = 20


def ranked_importance(
    importance: pd.Series, terms: Iterable[str], **others: pd.Series
) -> pd.DataFrame:
    """For `tidy`: every term, the most important first. One that no split uses has zero."""
    table = pd.DataFrame({"importance": importance, **others}).reindex(list(terms), fill_value=0.0)
    ranked = table.sort_values("importance", ascending=False, kind="stable")
    return ResultTable(ranked.rename_axis("term").reset_index())


def importance_figures(ranked: pd.DataFrame, measure: str) -> Iterator[Figure]:
    """Bars of a table from `ranked_importance`, unless no term has any importance."""
    from rstylemodels._render.plots import charts

    if ranked["importance"].any():
        values = ranked.set_index("term")["importance"].iloc[:_MOST_BARS]
        yield Figure("The importance of the predictors", partial(charts.bars, values, measure))
