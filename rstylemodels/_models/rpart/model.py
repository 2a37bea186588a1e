"""A fitted `rpart` tree."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.errors import choose, number
from rstylemodels._base.tables import Data
from rstylemodels._core.components import component, copied_field
from rstylemodels._core.model import Model
from rstylemodels._formula.blueprint import Rows
from rstylemodels._models.rpart.splits import Split, node_splits, splits_frames
from rstylemodels._models.rpart.targets import Classes, Rates, Target
from rstylemodels._models.rpart.text import TreeSummary, cp_blocks, summarise_tree, tree_blocks
from rstylemodels._r.arguments import r_function
from rstylemodels._r.collation import collation_key
from rstylemodels._render.blocks import Block
from rstylemodels._render.exporting import ResultTable, ResultVector
from rstylemodels._solvers.cart.features import Features
from rstylemodels._solvers.cart.routing import Trees, all_rows, end_nodes, feature_of
from rstylemodels._solvers.cart.tree import Tree


@dataclass(frozen=True, eq=False, repr=False)
class Rpart(Model):
    features: Features
    target: Target
    tree: Tree
    cptable: pd.DataFrame = copied_field(wrap=ResultTable)
    control: Mapping[str, Any] = copied_field()

    @property
    def method(self) -> str:
        return self.target.method

    @cached_property
    def numbers(self) -> dict[int, int]:
        return self.tree.numbered()

    @cached_property
    def node_splits(self) -> dict[int, list[Split]]:
        """For each node that is split: the split, its competitors, then its surrogates."""
        return node_splits(self.tree, self.features, list(self.numbers), self.method == "anova")

    @component
    def complexities(self) -> FloatArray:
        return self.tree.nodes["complexity"] / (self.tree.nodes["risk"][0] or np.nan)

    @property
    def frame(self) -> pd.DataFrame:
        """A row for each node, by R's node numbers. The columns after ``nsurrogate`` are R's yval2."""
        tree, nodes, is_split = self.tree, self.tree.nodes, self.tree.is_split
        names = np.array([*self.features.names, "<leaf>"], dtype=object)
        columns = {
            "var": names[np.where(is_split, nodes["feature"], -1)],
            "n": tree.sizes,
            "wt": nodes["weight"],
            "dev": nodes["risk"],
            "yval": self.node_values,
            "complexity": self.complexities,
            "ncompete": nodes["competitors"] * is_split,
            "nsurrogate": nodes["surrogates"] * is_split,
        } | dict(list(self._node_details().items())[1:])
        return ResultTable(columns).iloc[list(self.numbers)].set_axis(list(self.numbers.values()))

    @component
    def node_values(self) -> FloatArray:
        """R's yval, in which classes count from 1."""
        return self.target.values(self.tree) + isinstance(self.target, Classes)

    def _node_details(self) -> dict[str, FloatArray]:
        target, details = self.target, {"yval": self.node_values}
        if isinstance(target, Rates):
            details["events"] = self.tree.totals[:, 0]
        if isinstance(target, Classes):
            for title, table in (
                ("count", self.tree.totals),
                ("prob", target.probabilities(self.tree)),
            ):
                details |= {
                    f"{title}.{level}": table[:, k] for k, level in enumerate(target.levels)
                }
            details["nodeprob"] = target.joint_probabilities(self.tree).sum(axis=1)
        return details

    @property
    def splits(self) -> pd.DataFrame:
        return splits_frames(self.node_splits)[0]

    @property
    def csplit(self) -> pd.DataFrame:
        return splits_frames(self.node_splits)[1]

    @property
    def where(self) -> pd.Series:
        """For each training row, the row of `frame` where it ends, counted from 1."""
        places = np.empty(len(self.numbers), dtype=int)
        places[list(self.numbers)] = np.arange(len(places)) + 1
        return self.model_frame.unpadded(places[self._ends(self.model_frame)])

    @property
    def variable_importance(self) -> pd.Series:
        """Each split credits its variable with its gain, and each surrogate with a share of that."""
        totals, names = [0.0] * len(self.features), self.features.names
        rules = self.tree.rules[["feature", "gain", "adjusted"]].tolist()
        inner = self.tree.nodes[["feature", "rule", "competitors", "surrogates"]][
            self.tree.is_split
        ]
        for feature, rule, competitors, surrogates in inner.tolist():
            gain, first = rules[rule][1], rule + 1 + competitors
            totals[feature] += gain
            for stored, _, adjusted in rules[first : first + surrogates]:
                totals[feature_of(stored)] += gain * adjusted
        # Those that are equal but for rounding, as with a perfect surrogate, go by name.
        top, used = max(totals), [j for j, total in enumerate(totals) if total > 0]
        used.sort(key=lambda j: (-round(totals[j] / top, 12), collation_key(names[j])))
        return ResultVector(
            np.array(totals)[used], pd.Index([names[j] for j in used], dtype=object)
        )

    @cached_property
    def _routing(self) -> Trees:
        return self.tree.for_new_rows(self.control["usesurrogate"], self.features)

    def _ends(self, rows: Rows) -> IntArray:
        in_training = rows is self.model_frame
        routing = (
            self.tree.routing(self.control["usesurrogate"], True) if in_training else self._routing
        )
        return end_nodes(routing, self.features.matrix(rows), all_rows(len(rows)))[0]

    @cached_property
    def _probabilities(self) -> FloatArray:
        assert isinstance(self.target, Classes)
        return self.target.probabilities(self.tree)

    @r_function
    def predict(self, newdata: Data = None, type: str | None = None) -> Any:
        """Values ("vector"), or for classes "prob" (the default) or "class". "matrix" is yval2."""
        target, frame = self.target, self.model_frame
        kinds = ("prob", "class") * isinstance(target, Classes) + ("vector", "matrix")
        kind = kinds[0] if type is None else choose("type", type, kinds)
        rows = frame if newdata is None else frame.blueprint.rows(newdata)
        ends = self._ends(rows)
        if kind == "matrix" and len(details := self._node_details()) > 1:
            return rows.labelled(np.column_stack(list(details.values()))[ends], list(details))
        if kind in ("vector", "matrix") or not isinstance(target, Classes):
            return rows.labelled(self.node_values[ends])
        if kind == "prob":
            return rows.labelled(self._probabilities[ends], list(target.levels))
        return rows.classes(
            target.values(self.tree).astype(int)[ends], target.levels, frame.blueprint
        )

    @r_function
    def resid(self, type: str = "usual") -> pd.Series:
        """Residuals of type "usual", "pearson" or "deviance", as ?residuals.rpart defines them."""
        kind, target = choose("type", type, ("usual", "pearson", "deviance")), self.target
        ends, rows = self._ends(self.model_frame), np.arange(len(target.y))
        predicted = target.values(self.tree)[ends]
        errors, values = target.errors(rows, predicted), target.y - predicted
        with np.errstate(divide="ignore", invalid="ignore"):
            if isinstance(target, Classes):
                chance = self._probabilities[ends, target.classes]
                errors = target.losses[target.classes, predicted.astype(int)]
                values = {
                    "usual": errors,
                    "pearson": (1 - chance) / chance,
                    "deviance": -2 * np.log(chance),
                }[kind]
            elif isinstance(target, Rates):
                raw = target.y - (expected := predicted * target.times)
                deviance = np.copysign(np.sqrt(np.maximum(errors, 0)), raw)
                values = {"usual": raw, "pearson": raw / np.sqrt(expected), "deviance": deviance}[
                    kind
                ]
        return self.model_frame.labelled(values)

    @r_function
    def prune(self, cp: float) -> Rpart:
        """The tree without the splits whose complexity is `cp` or less."""
        threshold = number("cp", cp)
        keeps_split = self.tree.is_split & (self.complexities > threshold + 1e-13)
        call = self.call
        if threshold > call.arguments.get("cp", self.control["cp"]):
            call = call.changed({"cp": threshold})  # so that a refit is pruned alike
        if np.array_equal(keeps_split, self.tree.is_split):
            return self if call is self.call else replace(self, call=call)
        size = np.count_nonzero(self.cptable["nsplit"].to_numpy() <= np.count_nonzero(keeps_split))
        table = self.cptable.iloc[:size].copy()
        table.iat[size - 1, 0] = threshold
        return replace(self, tree=self.tree.pruned(keeps_split), cptable=table, call=call)

    def predict_response(self, newdata: Data) -> Any:
        return self.predict(newdata, "class" if self.method == "class" else "vector")

    def class_probabilities(self, newdata: Data) -> Any:
        return self.predict(newdata, "prob") if self.method == "class" else None

    @property
    def predicts_counts(self) -> bool:
        return self.method == "poisson"

    def nobs(self) -> int:
        return int(self.tree.sizes[0])

    def blocks(self) -> list[Block]:
        return tree_blocks(self)

    def cp_blocks(self, digits: int) -> list[Block]:
        return cp_blocks(self, digits)

    @r_function
    def summary(self, cp: float = 0) -> TreeSummary:
        """Every node in detail, down to splits of complexity `cp`."""
        return summarise_tree(self, number("cp", cp))

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        from rstylemodels._models.rpart.plots import rpart_plot

        return rpart_plot(self, *args, **kwargs)
