"""An analysis of variance with several error terms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NoReturn, Self

import pandas as pd

from rstylemodels._base.errors import did_you_mean
from rstylemodels._base.schema import Schema, fields_of
from rstylemodels._base.settings import settings
from rstylemodels._base.tables import Data
from rstylemodels._core.call_text import call_blocks
from rstylemodels._core.capabilities import ErrorStrata, LinearPredictors
from rstylemodels._core.training import SavedTraining, Training
from rstylemodels._formula.blueprint import Blueprint
from rstylemodels._formula.design import INTERCEPT, ColumnPlan
from rstylemodels._formula.schema import plan_schema, read_plan
from rstylemodels._models.linear.aov.combined import combine
from rstylemodels._models.linear.aov.splits import Split, split_columns
from rstylemodels._models.linear.aov.tables import Decomposition, VarianceTable
from rstylemodels._r.arguments import r_function
from rstylemodels._r.numbers import format_number
from rstylemodels._render.blocks import BLANK, Block, Heading, Lines
from rstylemodels._render.exporting import ResultTable, ResultVector
from rstylemodels._render.printable import Printable
from rstylemodels._solvers.least_squares import Solution


@dataclass(frozen=True, eq=False, repr=False)
class StrataSummary(Printable, Mapping[str, VarianceTable]):
    """The table of each stratum, under R's name for it, such as "Error: Within"."""

    tables: dict[str, VarianceTable]

    def __getitem__(self, name: str) -> VarianceTable:
        if name not in self.tables:
            raise KeyError(f"there is no table {name!r}.{did_you_mean(str(name), self.tables)}")
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def blocks(self) -> list[Block]:
        parts = ([BLANK, Heading(name), *table.blocks()] for name, table in self.items())
        return [block for part in parts for block in part]

    @r_function
    def tidy(self) -> pd.DataFrame:
        tables = {name.removeprefix("Error: "): table.tidy() for name, table in self.items()}
        joined = pd.concat(tables, names=["stratum"]).reset_index("stratum")
        return ResultTable(joined.reset_index(drop=True))


@dataclass(frozen=True, eq=False, repr=False)
class MultistratumAOV(ErrorStrata, kind="aov strata"):
    plan: ColumnPlan
    strata: dict[str, Decomposition]  # the first is the intercept's, if there is one
    count: int

    @property
    def error_strata(self) -> dict[str, Decomposition]:
        return {name: fit for name, fit in self.strata.items() if name != INTERCEPT}

    def nobs(self) -> int:
        return self.count

    def predict(self, newdata: Data = None) -> NoReturn:
        raise TypeError(
            "a model with Error() strata has a fit in each stratum, so it gives no predictions. "
            "Fit it without Error() for those."
        )

    def combined(self) -> LinearPredictors:
        return combine(self, self.plan, self.strata)

    def coef(self) -> dict[str, pd.Series]:
        """For each stratum, the coefficients that it can estimate."""
        names = pd.Index(self.plan.names, dtype=object)
        solutions = {name: fit.solution for name, fit in self.strata.items()}
        return {
            name: ResultVector(solution.coefficients[solution.kept], names[solution.kept])
            for name, solution in solutions.items()
        }

    def blocks(self) -> list[Block]:
        blocks = call_blocks(self.call)[:-1]
        if self.plan.intercept:
            mean = format_number(self.strata[INTERCEPT].solution.coefficients[0], settings.digits)
            blocks += [BLANK, Lines(f"Grand Mean: {mean}")]
        for number, (name, fit) in enumerate(self.error_strata.items(), 1):
            blocks += [BLANK, Heading(f"Stratum {number}: {name}"), BLANK, *fit.blocks()]
        return blocks

    @r_function
    def summary(self, *, split: Split | None = None, expand_split: bool = True) -> StrataSummary:
        """In each stratum, the test of each term after those before it."""
        parts = split_columns(self.plan, split, expand_split)
        fits = self.error_strata.items()
        return StrataSummary({f"Error: {name}": fit.table(splits=parts) for name, fit in fits})

    @r_function
    def tidy(self) -> pd.DataFrame:
        return self.summary().tidy()

    def fit_schema(self) -> Schema:
        strata = [
            {
                "name": name,
                "qr": fields_of(fit.solution),
                "residual_sum": fit.residual_sum,
                "df_residual": fit.df_residual,
                "column_count": fit.column_count,
            }
            for name, fit in self.strata.items()
        ]
        return {"columns": plan_schema(self.plan), "strata": strata, "count": self.count}

    @classmethod
    def from_fit_schema(
        cls, schema: Schema, blueprint: Blueprint, training: SavedTraining | None
    ) -> Self:
        plan = read_plan(schema["columns"])
        strata = {
            each["name"]: Decomposition(
                plan,
                Solution(**each["qr"]),
                each["residual_sum"],
                each["df_residual"],
                each["column_count"],
            )
            for each in schema["strata"]
        }
        rows = None if training is None else Training(training.frame)
        return cls(blueprint, rows, plan, strata, schema["count"])
