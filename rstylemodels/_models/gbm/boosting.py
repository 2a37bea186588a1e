"""Stochastic gradient boosting (Friedman 2002)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._models.gbm.losses import Gaussian, Leaves
from rstylemodels._runtime.jit import kernel
from rstylemodels._runtime.progress import advance
from rstylemodels._solvers.cart.best_first import (
    GROWING,
    append_tree,
    describe_nodes,
    grow_best_first,
)
from rstylemodels._solvers.cart.presorted import Sample, key_room, repeat_keys
from rstylemodels._solvers.cart.routing import NODE, Trees, plain_trees
from rstylemodels._solvers.cart.small_trees import sweep
from rstylemodels._solvers.cart.subsets import SQUARES
from rstylemodels._solvers.cart.tree import new_work

_TRAINS, _HELD, _UNUSED = range(3)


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
    size = int(plan.bag_fraction * len(training))
    grower = _Grower(plan, size)
    before, errors = loss.losses(y, scores), np.empty((plan.rounds, 3))
    roles = np.full(len(y), _UNUSED, np.int8)
    roles[training], roles[held] = _TRAINS, _HELD
    for done, figures in enumerate(errors, 1):
        bag = (
            training
            if size == len(training)
            else training[rng.choice(len(training), size, replace=False, shuffle=False)]
        )
        drawn = np.zeros(len(y), np.int32)
        drawn[bag] = 1
        gradients = loss.gradients(y, scores)
        for k in range(plan.width):
            grower.add_tree(bag, drawn, gradients[k], scores[k])
        after = loss.losses(y, scores)
        _average(before, after, weights, roles, drawn, figures)
        before = after
        if verbose and (done <= 10 or done % 20 == 0 or done == plan.rounds):
            _report(done, figures, plan.shrinkage)
        advance("rounds")
    return Boosted(start, *grower.grown.trimmed(), errors)


@kernel
def _average(
    before: FloatArray,
    after: FloatArray,
    weights: FloatArray,
    roles: IntArray,
    drawn: IntArray,
    out: FloatArray,
) -> None:
    """Write the mean loss in training and held out, and its mean fall out of bag."""
    training = held = fall = training_weight = held_weight = unseen_weight = 0.0
    for row in range(len(roles)):
        weight = weights[row]
        if roles[row] == _TRAINS:
            unseen = weight * (1 - drawn[row])
            training, training_weight = training + weight * after[row], training_weight + weight
            fall, unseen_weight = fall + unseen * (before[row] - after[row]), unseen_weight + unseen
        elif roles[row] == _HELD:
            held, held_weight = held + weight * after[row], held_weight + weight
    out[0], out[1], out[2] = training / training_weight, held / held_weight, fall / unseen_weight


@kernel
def _add_steps(by_node: FloatArray, ends: IntArray, scores: FloatArray) -> None:
    for row in range(len(scores)):
        scores[row] += by_node[ends[row], 0]


def _report(done: int, errors: FloatArray, shrinkage: float) -> None:
    if done == 1:
        print("Iter   TrainDeviance   ValidDeviance   StepSize   Improve")
    print(f"{done:6d} {errors[0]:13.4f} {errors[1]:15.4f} {shrinkage:10.4f} {errors[2]:9.4f}")


class _Grown:
    """The trees so far, in arrays with room for more."""

    def __init__(self) -> None:
        self.trees = plain_trees(np.empty(0, NODE), np.empty(0, np.int32), np.empty(0, np.int32))
        self.by_node = np.empty((0, 3))
        self.roots: list[int] = []
        self.node_count = self.free = 0

    def append(self, growing: Any, subsets: IntArray) -> tuple[int, FloatArray]:
        """Gives the new tree's root, and its rows of `by_node` to fill."""
        trees, root = self.trees, self.node_count
        self.node_count += len(growing)
        if self.node_count > len(trees.nodes):
            nodes, fallbacks, self.by_node = (
                _resized(array, 2 * self.node_count)
                for array in (trees.nodes, trees.fallbacks, self.by_node)
            )
            self.trees = trees._replace(nodes=nodes, fallbacks=fallbacks)
        if (needed := self.free + len(subsets)) > len(trees.subsets):
            self.trees = self.trees._replace(subsets=_resized(trees.subsets, 2 * needed))
        self.free = append_tree(growing, subsets, self.trees, root, self.free)
        self.roots.append(root)
        return root, self.by_node[root : self.node_count]

    def trimmed(self) -> tuple[Trees, FloatArray]:
        trees, count = self.trees, self.node_count
        return trees._replace(
            nodes=_resized(trees.nodes, count),
            subsets=_resized(trees.subsets, self.free),
            roots=np.array(self.roots, np.int32),
            fallbacks=_resized(trees.fallbacks, count),
        ), self.by_node[:count].T.copy()


def _resized(array: Any, length: int) -> Any:
    resized = np.zeros((length, *array.shape[1:]), array.dtype)
    resized[: len(array)] = array[:length]
    return resized


class _Grower:
    def __init__(self, plan: Plan, bag_size: int) -> None:
        count = len(plan.y)
        self.plan, self.grown, self.ends = plan, _Grown(), np.empty(count, np.int32)
        terms = np.column_stack([plan.weights, plan.weights])
        self.sample = Sample(
            plan.x, plan.level_counts, SQUARES, terms, np.zeros(count, np.int32), plan.weights
        )
        self.room, keys = key_room(len(plan.keys), bag_size)
        self.work, self.growing = (
            new_work(self.sample, keys, 2),
            np.empty(3 * plan.splits + 1, GROWING),
        )
        self.subsets = np.zeros(len(self.growing) * (plan.level_counts.max() + 2), np.int32)

    def add_tree(
        self, bag: IntArray, drawn: IntArray, gradients: FloatArray, scores: FloatArray
    ) -> None:
        """Fit a tree to the gradients in `bag`, and add its shrunken steps to `scores`."""
        plan, ends = self.plan, self.ends
        np.multiply(plan.weights, gradients, out=self.sample.terms[:, 1])
        repeat_keys(plan.keys.ravel(), drawn, self.room)
        count = grow_best_first(
            self.sample, self.work, plan.least_rows, plan.monotone, self.growing, self.subsets
        )
        growing = self.growing[:count]
        root, by_node = self.grown.append(growing, self.subsets)
        sweep(self.grown.trees, root, plan.x, plan.level_counts, 0, ends)
        ends -= root
        leaves = Leaves(
            ends[bag], count, plan.y[bag], plan.weights[bag], scores[bag], gradients[bag]
        )
        steps = plan.shrinkage * plan.loss.steps(leaves)
        describe_nodes(growing, plan.least_rows, steps, leaves.leaf, leaves.weights, by_node)
        _add_steps(by_node, ends, scores)
