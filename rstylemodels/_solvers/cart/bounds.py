"""The kernels that walk trees don't check their indices, so a file's trees are checked once here."""

from __future__ import annotations

from typing import Any

import numpy as np


def check_bounds(name: str, model: Any) -> None:
    if name == "Rpart":
        _check_trees(model.tree.routing(model.control["usesurrogate"]), model.features)
    elif name == "Bagging":
        _check_trees(model.trees, model.features)
    elif name == "GBM":
        _check_trees(model.boosted.trees, model.features)
        _require(model.boosted.by_node.shape == (3, len(model.boosted.trees.nodes)))
    elif name == "RandomForest" and model.grown.trees is not None:
        _check_trees(model.trees, model.features)
        values, width = model.grown.values, len(model.oob.cutoff)
        _require(values.shape == model.trees.nodes.shape)
        if width != 1:
            _require_within(values[model.trees.nodes["feature"] == -1], 0, width)


def _require(holds: Any) -> None:
    if not np.all(holds):
        raise ValueError("a tree points outside itself")


def _require_within(values: Any, low: Any, stop: Any) -> None:
    _require((low <= values) & (values < stop))


def _check_trees(trees: Any, features: Any) -> None:
    from rstylemodels._solvers.cart.routing import FACTOR, LEAF, NODE, feature_numbers

    nodes, count = trees.nodes, len(trees.nodes)
    _require(nodes.dtype == trees.surrogates.dtype == NODE)
    _require_within(trees.roots, 0, count)
    splits = np.flatnonzero(nodes["feature"] != LEAF)
    _require_within(nodes["child"][splits], splits + 1, count - 1)  # onwards, so every walk ends
    surrogates = trees.surrogates[:0]
    if len(trees.fallbacks):
        _require(trees.fallbacks.shape == (count, 3))
        first, stop, default = trees.fallbacks[splits].T
        _require((default < 0) | ((splits < default) & (default < count)))
        first, stop, size = first[first < stop], stop[first < stop], len(trees.surrogates) + 1
        _require((first >= 0) & (stop < size))
        in_use = np.cumsum(np.bincount(first, minlength=size) - np.bincount(stop, minlength=size))
        surrogates = trees.surrogates[in_use[:-1] > 0]
        _require_within(surrogates["child"], 0, 2)
    for stored, cuts in (
        (nodes["feature"][splits], nodes["cut"][splits]),
        (surrogates["feature"], surrogates["cut"]),
    ):
        _require_within(feature_numbers(stored), 0, len(features))
        _require_within(cuts[stored <= FACTOR], 0, len(trees.subsets) - 1)
        starts = cuts[stored <= FACTOR].astype(int)
        _require_within(trees.subsets[starts], 0, len(trees.subsets) - starts - 1)
        _require_within(trees.subsets[starts + 1], -1, 2)
