"""A fitted random forest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, flag
from rstylemodels._base.settings import settings
from rstylemodels._base.tables import Data
from rstylemodels._core.call_text import call_text
from rstylemodels._core.model import Model
from rstylemodels._core.response import by_class
from rstylemodels._formula.blueprint import Rows
from rstylemodels._models.forest.growth import Grown
from rstylemodels._models.forest.results import Results, winners
from rstylemodels._r.arguments import r_function
from rstylemodels._r.numbers import format_number
from rstylemodels._render.blocks import BLANK, Block, Heading, Lines, Preformatted
from rstylemodels._render.exporting import ResultTable
from rstylemodels._render.printable import Report, summary_digits
from rstylemodels._render.tables import number_table
from rstylemodels._solvers.cart.features import Features
from rstylemodels._solvers.cart.routing import Trees, all_rows, end_nodes, level_order
from rstylemodels._solvers.cart.voting import summed_votes


def read_cutoff(cutoff: Any, classes: tuple[str, ...]) -> FloatArray:
    if cutoff is None:
        return np.full(max(len(classes), 1), 1 / max(len(classes), 1))
    if not classes:
        raise ValueError("cutoff applies only to classification.")
    values = by_class("cutoff", cutoff, classes)
    if not np.all(values > 0) or values.sum() > 1 + 1e-9:
        raise ValueError("cutoff must be positive and sum to at most 1.")
    return values


@dataclass(frozen=True, eq=False)
class AllPredictions:
    aggregate: Any
    individual: pd.DataFrame


def _from_oob(name: str) -> Any:
    return property(lambda self: getattr(self.oob, name), doc=f"The out-of-bag {name}.")


@dataclass(frozen=True, eq=False, repr=False)
class RandomForest(Model):
    features: Features
    ntree: int
    mtry: int
    grown: Grown
    oob: Results
    test: Results | None

    predicted, votes = _from_oob("predicted"), _from_oob("votes")
    err_rate, confusion = _from_oob("err_rate"), _from_oob("confusion")
    mse, rsq = _from_oob("mse"), _from_oob("rsq")

    @property
    def classes(self) -> tuple[str, ...]:
        return self.oob.classes

    @property
    def type(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def trees(self) -> Trees:
        if self.grown.trees is None:
            raise ValueError(
                "this needs the trees, but the forest was grown with keep_forest=False."
            )
        return self.grown.trees

    @property
    def y(self) -> pd.Series:
        rows, y = self.oob.rows, np.asarray(self.oob.y)
        if not self.classes:
            return rows.labelled(y.copy())
        return rows.classes(y.astype(int), self.classes, self.blueprint)

    @property
    def oob_times(self) -> pd.Series:
        return self.oob.rows.labelled(self.oob.times.copy())

    @property
    def inbag(self) -> Any:
        counts = self.grown.inbag
        if counts is None:
            return None
        return self.oob.rows.labelled(counts.copy(), range(1, self.ntree + 1))

    @property
    def proximity(self) -> Any:
        shares, index = self.grown.proximity, self.oob.rows.index
        return None if shares is None else ResultTable(shares, index, index, copy=True)

    @property
    def importance(self) -> pd.DataFrame:
        """R's component, which is not scaled. See `importance` for the usual table."""
        table = ResultTable(index=list(self.features.names))
        if self.grown.permuted is not None:
            table = self._by_permutation(self.grown.permuted[0])
        return table.assign(
            **{"MeanDecreaseGini" if self.classes else "IncNodePurity": self.grown.gains}
        )

    @property
    def importanceSD(self) -> Any:
        if self.grown.permuted is None:
            return None
        mean, squares = self.grown.permuted
        return self._by_permutation(np.sqrt(np.maximum(squares - mean**2, 0) / self.ntree))

    def _by_permutation(self, values: FloatArray) -> pd.DataFrame:
        columns = [*self.classes, "MeanDecreaseAccuracy"] if self.classes else ["%IncMSE"]
        return ResultTable(
            values[:, -len(columns) :], list(self.features.names), columns, copy=True
        )

    def scaled_importance(self) -> pd.DataFrame:
        table, errors = self.importance, self.importanceSD
        if errors is not None:
            table[errors.columns] /= errors.where(errors > 0, 1)
        return table

    def mean_votes(self, x: FloatArray) -> FloatArray:
        """For each column of `x`, the mean prediction or each class's share of the votes."""
        totals = summed_votes(self.trees, self.grown.values, x, len(self.oob.cutoff))
        totals[np.isnan(x).any(axis=0)] = np.nan
        return totals / self.ntree

    @r_function
    def predict(
        self,
        newdata: Data = None,
        type: str = "response",
        norm_votes: bool = True,
        predict_all: bool = False,
        *,
        nodes: bool = False,
        cutoff: Any = None,
    ) -> Any:
        """Classes or values ("response" or "class"), or the votes ("prob" or "vote").

        Without `newdata` these are out of bag. `predict_all` adds each tree's prediction, and `nodes`
        puts each tree's leaf in ``.attrs["nodes"]``.
        """
        kind = choose(
            "type",
            type,
            ("response", "class", "prob", "vote") if self.classes else ("response", "class"),
        )
        thresholds = self.oob.cutoff if cutoff is None else read_cutoff(cutoff, self.classes)
        blueprint = self.blueprint
        if newdata is None:
            if predict_all or nodes:
                raise ValueError("predict_all and nodes need newdata.")
            rows, shares, counts = self.oob.rows, self.oob.means, self.oob.totals.copy()
        else:
            rows = blueprint.rows(newdata)
            shares = self.mean_votes(x := self.features.matrix(rows))
            counts = np.rint(shares * self.ntree)
        if not self.classes:
            result = rows.labelled(shares[:, 0])
        elif kind in ("prob", "vote"):
            as_counts = kind == "vote" and not flag("norm_votes", norm_votes)
            result = rows.labelled(counts if as_counts else shares, list(self.classes))
        else:
            result = rows.classes(
                winners(np.nan_to_num(counts), thresholds), self.classes, blueprint
            )
        if flag("nodes", nodes):
            result.attrs["nodes"] = self._by_tree(rows, x, level_order(self.trees) + 1)
        if flag("predict_all", predict_all):
            leaves = self.grown.values
            if self.classes:
                leaves = blueprint.class_values(self.classes).to_numpy(object)[leaves.astype(int)]
            return AllPredictions(result, self._by_tree(rows, x, leaves))
        return result

    def _by_tree(self, rows: Rows, x: FloatArray, by_node: Any) -> pd.DataFrame:
        table = rows.labelled(
            by_node[end_nodes(self.trees, x, all_rows(len(rows))).T], range(1, self.ntree + 1)
        )
        return table.mask(np.broadcast_to(np.isnan(x).any(axis=0, keepdims=True).T, table.shape))

    def class_probabilities(self, newdata: Data) -> Any:
        return self.predict(newdata, "prob") if self.classes else None

    def nobs(self) -> int:
        return len(self.oob.rows)

    def blocks(self) -> list[Block]:
        setup = {"Type of random forest": self.type, "Number of trees": self.ntree}
        blocks: list[Block] = [
            BLANK,
            Heading("Call:"),
            Lines(" " + call_text(self.call).replace("\n", " ") + " "),
        ]
        blocks += [_facts(setup | {"No. of variables tried at each split": self.mtry}), BLANK]
        for results in filter(None, (self.oob, self.test)):
            if results.errors is not None:
                blocks += _result_blocks(results)
        return blocks

    @r_function
    def summary(self) -> Report:
        """The forest's errors, and the importance of each predictor."""
        table = self.scaled_importance()
        ranked = table.sort_values(table.columns[-1], ascending=False)
        return Report(
            [*self.blocks(), BLANK, Heading("Importance:"), number_table(ranked, summary_digits())]
        )

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        from rstylemodels._models.forest.plots import plot

        return plot(self, *args, **kwargs)


def _facts(facts: dict[str, Any], width: int = 36) -> Block:
    return Preformatted("\n".join(f"{title:>{width}}: {value}" for title, value in facts.items()))


def _result_blocks(results: Results) -> list[Block]:
    is_test = results.title == "Test"
    if results.classes:
        rate = format_number(round(100 * float(results.err_rate.iloc[-1, 0]), 2))
        title = "Test set error rate" if is_test else "OOB estimate of  error rate"
        table = number_table(results.confusion, settings.digits)
        return [_facts({title: f"{rate}%"}, 35), Heading("Confusion matrix:"), table]
    mse, explained = float(results.mse.iloc[-1]), round(100 * float(results.rsq.iloc[-1]), 2)
    title, shown = (
        ("Test set MSE", round(mse, 2)) if is_test else ("Mean of squared residuals", mse)
    )
    return [
        _facts(
            {
                title: format_number(shown, settings.digits),
                "% Var explained": format_number(explained),
            },
            35,
        )
    ]
