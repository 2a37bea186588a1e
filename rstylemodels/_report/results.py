"""Numbers and frames that also print as R prints them."""

from __future__ import annotations

from typing import Any, ClassVar

import pandas as pd

from rstylemodels._base.numbers import format_number, zap_small
from rstylemodels._base.settings import settings
from rstylemodels._report.blocks import Block, Heading, Lines
from rstylemodels._report.printable import Printable, summary_digits
from rstylemodels._report.tables import statistics_table


class AnovaTable(Printable, pd.DataFrame):
    """A table of tests under a heading. Whatever is derived from it is a plain frame."""

    _metadata: ClassVar[list[str]] = ["heading"]
    heading: str = ""

    @classmethod
    def titled(cls, heading: str, columns: dict[str, Any], index: Any) -> AnovaTable:
        table = cls(columns, index=index, dtype=float)
        table.heading = heading
        return table

    def blocks(self) -> list[Block]:
        digits = summary_digits(fewer=2)
        shown = pd.DataFrame(self, copy=True)
        statistics = [j for j, name in enumerate(shown) if name in ("F value", "Cp", "Chisq")]
        for j, name in enumerate(map(str, shown)):
            if name.startswith(("Sum ", "Mean ", "Deviance")) or name.endswith("Df"):
                shown.iloc[:, j] = zap_small(shown.iloc[:, j], digits)
        title, _, rest = self.heading.partition("\n")
        table = statistics_table(shown, digits, statistics=statistics, missing="")
        return [Heading(title), Lines(rest), *table]


class LogLikelihood(float):
    """A float that knows the parameters and observations behind it."""

    df: float
    nobs: int

    def __new__(cls, value: float, df: float = 0, nobs: int = 0) -> LogLikelihood:
        self = super().__new__(cls, value)
        self.df, self.nobs = df, nobs
        return self

    def __repr__(self) -> str:
        value, df = (format_number(x, settings.digits) for x in (self, self.df))
        return f"'log Lik.' {value} (df={df})"
