"""Bagged trees (Breiman 1996)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._base.errors import choose, flag, whole_number
from rstylemodels._base.tables import Data
from rstylemodels._core.call_text import call_text
from rstylemodels._core.classes import best_codes
from rstylemodels._core.model import Model
from rstylemodels._core.recorder import model_function
from rstylemodels._core.training import Training
from rstylemodels._models.rpart.control import merged_control
from rstylemodels._models.rpart.grower import Grower
from rstylemodels._models.rpart.rpart import tree_frame
from rstylemodels._models.rpart.targets import Classes, Target, read_target
from rstylemodels._r.arguments import r_function
from rstylemodels._r.numbers import format_number
from rstylemodels._render.blocks import BLANK, Block, Heading, Lines
from rstylemodels._render.printable import Report
from rstylemodels._runtime.executors import spread
from rstylemodels._runtime.threads import parallel_map, row_blocks
from rstylemodels._solvers.cart.features import Features, read_features
from rstylemodels._solvers.cart.routing import Trees, all_rows, end_nodes, joined
from rstylemodels._solvers.cart.sampling import sampler, seeds


@model_function
def bagging(
    formula: str,
    data: Data = None,
    subset: Any = None,
    na_action: Any = "na.rpart",
    *,
    nbagg: int = 25,
    coob: bool = False,
    control: Mapping[str, Any] | None = None,
    ns: int | None = None,
    keepX: bool = True,
    env: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
) -> Bagging:
    """Average `nbagg` trees grown on bootstrap samples, as R's ``ipred::bagging`` does.

    `coob` reports the out-of-bag error. Without `control`, classification trees are grown in full and
    regression trees with `rpart`'s defaults. `ns` rows, if fewer than all, are drawn without replacement.
    `executor` grows the trees elsewhere, with the same result.

    >>> model = bagging("Species ~ .", data("iris"), nbagg=10)
    >>> predict(model, data("iris").head(2)).tolist()
    ['setosa', 'setosa']
    """
    flag("keepX", keepX)
    tree_count = whole_number("nbagg", nbagg, 1, 10**6)
    frame = tree_frame(formula, data, subset, na_action, env)
    features, target = read_features(frame), read_target(frame, None, None)
    if target.method == "poisson":
        raise ValueError("bagging needs a response of one column.")
    in_full = {"minsplit": 2, "cp": 0} if target.method == "class" else {}
    settings = merged_control(in_full if control is None else control, {})
    grower = Grower(features.matrix(frame), features, target, settings, np.ones(len(features)))
    size = len(frame) if ns is None else whole_number("ns", ns, 1, len(frame))
    draws = sampler(len(frame), size, None, None, replace=size == len(frame))

    def grow(seed: np.random.SeedSequence) -> tuple[Trees, FloatArray, Any]:
        [repeats] = draws.draw(np.random.default_rng(seed), 1)
        risk = _resampled(target, repeats).root_risk()
        tree = grower.grow(repeats, settings["cp"] * risk, competitors=False, surrogates=True)
        values = (
            target.probabilities(tree)
            if isinstance(target, Classes)
            else target.values(tree)[:, None]
        )
        routing = tree.for_new_rows(settings["usesurrogate"], features)
        return routing, values, np.packbits(repeats == 0)

    trees, values, unused = zip(*spread(grow, seeds(tree_count), "trees", executor), strict=True)
    return Bagging(
        frame.blueprint,
        Training(frame),
        features,
        target,
        joined(trees),
        np.vstack(values),
        np.array(unused),
        flag("coob", coob),
    )


def _resampled(target: Target, repeats: Any) -> Target:
    sample = target.take(np.repeat(np.arange(len(repeats)), repeats))
    return replace(sample, prior=sample.shares) if isinstance(sample, Classes) else sample


@dataclass(frozen=True, eq=False, repr=False)
class Bagging(Model):
    features: Features
    target: Target
    trees: Trees
    values: FloatArray  # for each node, the mean or the class probabilities
    out_of_bag: Any  # for each tree, a bit for each training row
    OOB: bool

    def _averaged(self, x: FloatArray, values: FloatArray, out_of_bag: bool) -> FloatArray:
        def average(rows: slice) -> FloatArray:
            ends = end_nodes(
                self.trees, np.ascontiguousarray(x[:, rows]), all_rows(rows.stop - rows.start)
            )
            if not out_of_bag:
                return np.asarray(sum(values[leaves] for leaves in ends)) / len(ends)
            at = np.arange(rows.start, rows.stop)
            votes = self.out_of_bag[:, at >> 3] >> (7 - at % 8) & 1
            total = sum(
                values[leaves] * counts[:, None] for leaves, counts in zip(ends, votes, strict=True)
            )
            with np.errstate(invalid="ignore"):
                return total / votes.sum(axis=0)[:, None]

        return np.vstack(list(parallel_map(average, row_blocks(x.shape[1], len(self.trees.roots)))))

    @r_function
    def predict(
        self, newdata: Data = None, type: str | None = None, aggregation: str = "average"
    ) -> Any:
        """Values, classes, or with ``type="prob"`` probabilities; out of bag without `newdata`.

        `aggregation` is "average", of the trees' probabilities, or "majority", of their votes.
        """
        target, frame, values = self.target, self.model_frame, self.values
        is_class = isinstance(target, Classes)
        kind = choose("type", type or "response", ("response", "class", "prob")[: 1 + 2 * is_class])
        if (
            choose("aggregation", aggregation, ("average", "majority")[: 1 + is_class])
            == "majority"
        ):
            values = np.eye(values.shape[1])[values.argmax(axis=1)]
        rows = frame if newdata is None else frame.blueprint.rows(newdata)
        means = self._averaged(self.features.matrix(rows), values, newdata is None)
        if not isinstance(target, Classes):
            return rows.labelled(means[:, 0])
        if kind == "prob":
            return rows.labelled(means, list(target.levels))
        return rows.classes(best_codes(means, axis=1), target.levels, frame.blueprint)

    @cached_property
    def err(self) -> float:
        """The out-of-bag misclassification rate, or root mean squared error."""
        means = self._averaged(self.features.matrix(self.model_frame), self.values, True)
        scored = ~np.isnan(means[:, 0])
        if not scored.any():
            return math.nan
        if isinstance(self.target, Classes):
            return float(np.mean((means.argmax(axis=1) != self.target.y)[scored]))
        return math.sqrt(np.mean((means[:, 0] - self.target.y)[scored] ** 2))

    def class_probabilities(self, newdata: Data) -> Any:
        return self.predict(newdata, "prob") if isinstance(self.target, Classes) else None

    def nobs(self) -> int:
        return len(self.model_frame)

    def blocks(self, with_error: bool = False) -> list[Block]:
        is_class = isinstance(self.target, Classes)
        kind = "classification" if is_class else "regression"
        title = Heading(
            f"Bagging {kind} trees with {len(self.trees.roots)} bootstrap replications "
        )
        blocks: list[Block] = [BLANK, title, BLANK, Lines(f"Call: {call_text(self.call)}"), BLANK]
        if self.OOB or with_error:
            measure = "misclassification error" if is_class else "root mean squared error"
            blocks += [
                Lines(f"Out-of-bag estimate of {measure}:  {format_number(round(self.err, 4))} "),
                BLANK,
            ]
        return blocks

    @r_function
    def summary(self) -> Report:
        return Report(self.blocks(with_error=True))

    def plot(self, *args: Any, **kwargs: Any) -> Any:
        from rstylemodels._models.bagging.plots import plot

        return plot(self, *args, **kwargs)
