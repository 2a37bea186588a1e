"""Trees in a saved model: tables of nodes and of surrogates, each as a dict of columns.

The kernels that walk trees don't check their indices, so reading a schema checks every one.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.schema import Schema
from rstylemodels._solvers.cart.features import Features
from rstylemodels._solvers.cart.routing import FACTOR, LEAF, NODE, Trees, feature_numbers

_NO_SURROGATES = dict.fromkeys(("node", "feature", "cut", "reversed"), np.empty(0, np.int32))


def trees_schema(trees: Trees, **figures: Any) -> Schema:
    """`figures` are the model's own columns in the table of nodes."""
    nodes = splits_schema(trees.nodes) | {"child": trees.nodes["child"]} | figures
    schema = {"roots": trees.roots, "nodes": nodes, "subsets": trees.subsets}
    if len(trees.fallbacks):
        first, stop, nodes["default"] = trees.fallbacks.T
        table = splits_schema(trees.surrogates) | {"reversed": trees.surrogates["child"]}
        schema["surrogates"] = rows_by_node(table, first, stop - first)
    return schema


def splits_schema(splits: Any) -> Schema:
    return {"feature": feature_numbers(splits["feature"]), "cut": splits["cut"]}


def rows_by_node(table: Schema, first: IntArray, counts: IntArray) -> Schema:
    """For each node in turn, `counts` rows of the table from row `first` on."""
    node = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    rows = first[node] + np.arange(len(node)) - np.searchsorted(node, node)
    return {"node": node} | {name: column[rows] for name, column in table.items()}


def read_trees(schema: Schema, features: Features) -> Trees:
    columns, others = schema["nodes"], schema.get("surrogates", _NO_SURROGATES)
    roots = np.array(schema["roots"], np.int32)
    subsets = np.array(schema["subsets"], np.int32)
    nodes = read_splits(columns, subsets, features, lowest=LEAF)
    nodes["child"] = columns["child"]
    require_within(roots, 0, len(nodes))
    splits = np.flatnonzero(nodes["feature"] != LEAF)
    require_within(nodes["child"][splits], splits + 1, len(nodes) - 1)  # so every walk ends
    surrogates = read_splits(others, subsets, features)
    surrogates["child"] = others["reversed"] != 0
    fallbacks = np.empty((len(nodes) if "default" in columns else 0, 3), np.int32)
    if len(fallbacks):
        starts = np.searchsorted(others["node"], np.arange(len(nodes) + 1))
        require_within(starts, 0, len(surrogates) + 1)
        fallbacks.T[:] = starts[:-1], starts[1:], columns["default"]
        has_default = splits[fallbacks[splits, 2] >= 0]
        require_within(fallbacks[has_default, 2], has_default + 1, len(nodes))
    return Trees(nodes, subsets, roots, fallbacks, surrogates)


def read_splits(table: Schema, subsets: IntArray, features: Features, lowest: int = 0) -> Any:
    feature = table["feature"]
    require_within(feature, lowest, len(features))
    numbers = np.arange(len(features))
    stored = np.append(np.where(features.level_counts, FACTOR - numbers, numbers), LEAF)
    splits = np.zeros(len(feature), NODE)
    splits["feature"], splits["cut"] = stored.astype(np.int32)[feature], table["cut"]
    starts = splits["cut"][splits["feature"] <= FACTOR]
    require_within(starts, 0, len(subsets) - 1)
    starts = starts.astype(int)
    require_within(subsets[starts], 1, len(subsets) - starts - 1)
    require_within(subsets[starts + 1], -1, 2)
    return splits


def node_column(schema: Schema, name: str) -> Any:
    """One of the model's own columns, with a number or a row of them for every node."""
    column = np.ascontiguousarray(schema["nodes"][name], dtype=float)
    require_within(len(schema["nodes"]["feature"]), len(column), len(column) + 1)
    return column


def require_within(values: Any, low: Any, stop: Any) -> None:
    if not np.all((low <= values) & (values < stop)):
        raise ValueError("a tree points outside itself")
