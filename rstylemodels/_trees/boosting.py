"""Stochastic gradient boosting (Friedman 2002)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.progress import advance
from rstylemodels._cart.best_first import BUD, grow_best_first
from rstylemodels._cart.presorted import Sample, repeated_keys
from rstylemodels._cart.routing import FACTOR, NODE, Trees, all_rows, end_nodes, joined
from rstylemodels._cart.subsets import SQUARES
from rstylemodels._cart.tree import new_work
from rstylemodels._trees.losses import Gaussian, Leaves


@dataclass(frozen=True, eq=False)
class Plan:
    """All that the main fit and its folds have in common."""

    x: FloatArray
    keys: IntArray
    level_counts: IntArray
    monotone: IntArray
    y: FloatArray
    weights: FloatArray
    offset: FloatArray
    loss: Gaussian
    width: int  # trees in each round
    rounds: int
    splits: int
    least_rows: int
    shrinkage: float
    bag_fraction: float


@dataclass(frozen=True, eq=False)
class Boosted:
    start: float
    trees: Trees
    by_node: FloatArray  # each node's value, its weight, and the gain of its split
    errors: FloatArray  # for each round: in training, held out, and the gain out of bag


def boost(
    plan: Plan, training: IntArray, held: IntArray, seed: Any, verbose: bool = False
) -> Boosted:
    loss, y, weights, rng = plan.loss, plan.y, plan.weights, np.random.default_rng(seed)
    start = loss.start(y[training], weights[training], plan.offset[training])
    scores = np.tile(start + plan.offset, (plan.width, 1))
    grower, size = _Grower(plan), int(plan.bag_fraction * len(training))
    grown, errors, before = [], np.empty((plan.rounds, 3)), loss.losses(y, scores)
    shares = np.zeros((3, len(y)))
    shares[0, training], shares[1, held] = weights[training], weights[held]
    for done in range(1, plan.rounds + 1):
        bag = (
            training
            if size == len(training)
            else rng.choice(training, size, replace=False, shuffle=False)
        )
        grown += [
            grower.add_tree(bag, *pair)
            for pair in zip(loss.gradients(y, scores), scores, strict=True)
        ]
        after, shares[2] = loss.losses(y, scores), shares[0]
        shares[2, bag] = 0
        with np.errstate(invalid="ignore"):
            errors[done - 1] = np.append(
                shares[:2] @ after, shares[2] @ (before - after)
            ) / shares.sum(axis=1)
        before = after
        if verbose and (done <= 10 or done % 20 == 0 or done == plan.rounds):
            _report(done, errors[done - 1], plan.shrinkage)
        advance("rounds")
    trees, by_node = zip(*grown, strict=True)
    return Boosted(start, joined(trees), np.hstack(by_node), errors)


def _report(done: int, errors: FloatArray, shrinkage: float) -> None:
    if done == 1:
        print("Iter   TrainDeviance   ValidDeviance   StepSize   Improve")
    print(f"{done:6d} {errors[0]:13.4f} {errors[1]:15.4f} {shrinkage:10.4f} {errors[2]:9.4f}")


class _Grower:
    def __init__(self, plan: Plan) -> None:
        count = len(plan.y)
        self.plan, self.rows = plan, all_rows(count)
        terms = np.column_stack([plan.weights, plan.weights])
        self.sample = Sample(
            plan.x, plan.level_counts, SQUARES, terms, np.zeros(count, np.int32), plan.weights
        )
        self.work, self.buds = (
            new_work(self.sample, plan.keys, 2),
            np.empty(3 * plan.splits + 1, BUD),
        )
        self.subsets = np.zeros(len(self.buds) * (plan.level_counts.max() + 2), np.int32)

    def add_tree(
        self, bag: IntArray, gradients: FloatArray, scores: FloatArray
    ) -> tuple[Trees, FloatArray]:
        """Fit a tree to the gradients in `bag`, and add its shrunken steps to `scores`."""
        plan, repeats = self.plan, np.zeros(len(scores), np.int32)
        repeats[bag], self.sample.terms[:, 1] = 1, plan.weights * gradients
        work = self.work._replace(keys=repeated_keys(plan.keys, repeats, len(bag)))
        buds = self.buds[
            : grow_best_first(
                self.sample, work, plan.least_rows, plan.monotone, self.buds, self.subsets
            )
        ]
        tree = self._routing(buds)
        ends = end_nodes(tree, plan.x, self.rows)[0]
        leaves = Leaves(
            ends[bag], len(buds), plan.y[bag], plan.weights[bag], scores[bag], gradients[bag]
        )
        values = (plan.shrinkage * plan.loss.steps(leaves)).tolist()
        weights = np.bincount(leaves.leaf, leaves.weights, len(buds)).tolist()
        sizes = buds["stop"] - buds["start"]
        for child, at in sorted(
            ((c, at) for at, c in enumerate(buds["child"].tolist()) if c >= 0), reverse=True
        ):
            low, high, missing = child, child + 1, child + 2
            if sizes[missing] < plan.least_rows:  # too few to have a value of their own
                total = weights[low] * values[low] + weights[high] * values[high]
                values[missing] = total / (weights[low] + weights[high])
            weights[at] = sum(weights[low : missing + 1])
            values[at] = sum(weights[k] * values[k] for k in (low, high, missing)) / weights[at]
        by_node = np.array([values, weights, buds["gain"]])
        scores += by_node[0][ends]
        return tree, by_node

    def _routing(self, buds: Any) -> Trees:
        nodes, fallbacks = np.empty(len(buds), NODE), np.zeros((len(buds), 3), np.int32)
        nodes["cut"], nodes["feature"], nodes["child"] = buds["cut"], buds["feature"], buds["child"]
        fallbacks[:, 2], pieces = buds["child"] + 2, [self.subsets[:0]]
        for at in np.flatnonzero(buds["feature"] <= FACTOR):
            first, nodes["cut"][at] = int(buds["cut"][at]), sum(map(len, pieces))
            pieces.append(self.subsets[first : first + 2 + self.subsets[first]])
        return Trees(
            nodes, np.concatenate(pieces), np.zeros(1, np.int32), fallbacks, np.empty(0, NODE)
        )
