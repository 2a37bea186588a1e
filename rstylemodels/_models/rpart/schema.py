"""A single tree in the schema of trees, with the figures of its nodes and of all its splits."""

from __future__ import annotations

import numpy as np

from rstylemodels._base.arrays import IntArray
from rstylemodels._base.schema import Schema
from rstylemodels._solvers.cart import schema as trees
from rstylemodels._solvers.cart.features import Features
from rstylemodels._solvers.cart.growth import GROWN
from rstylemodels._solvers.cart.presorted import RULE
from rstylemodels._solvers.cart.routing import LEAF, UNKNOWN
from rstylemodels._solvers.cart.tree import Tree

# From each column in a file to its field.
_OF_NODES = {"weight": "weight", "deviance": "risk", "value": "value", "complexity": "complexity"}
_OF_SPLITS = {"improvement": "gain", "adjusted": "adjusted", "count": "count"}


def tree_schema(tree: Tree, digits: IntArray, has_totals: bool) -> Schema:
    nodes, is_split = tree.nodes, tree.is_split
    splits = trees.splits_schema(tree.rules) | {"reversed": tree.rules["reversed"]}
    splits |= {name: tree.rules[field] for name, field in _OF_SPLITS.items()} | {"digits": digits}
    primary = np.where(is_split, nodes["rule"], -1)
    columns = {name: np.append(column, 0)[primary] for name, column in splits.items()}
    columns["feature"][~is_split] = LEAF
    columns |= {"child": nodes["child"], "n": tree.sizes, "majority": nodes["default"]}
    columns |= {name: nodes[field] for name, field in _OF_NODES.items()}
    competitors = nodes["competitors"] * is_split
    surrogates = nodes["surrogates"] * is_split
    return {
        "roots": np.zeros(1, np.int32),
        "nodes": columns | ({"totals": tree.totals} if has_totals else {}),
        "subsets": tree.subsets,
        "competitors": trees.rows_by_node(splits, primary + 1, competitors),
        "surrogates": trees.rows_by_node(splits, primary + 1 + competitors, surrogates),
    }


def read_tree(schema: Schema, features: Features) -> tuple[Tree, IntArray]:
    """The tree, and the digits that each of its cuts needs."""
    routing, columns = trees.read_trees(schema, features), schema["nodes"]
    inner = np.flatnonzero(routing.nodes["feature"] != LEAF)
    splits = _splits_in_order(schema, inner)
    rules = np.zeros(len(splits["node"]), RULE)
    checked = trees.read_splits(splits, routing.subsets, features)
    rules[["feature", "cut"]] = checked[["feature", "cut"]]
    rules["reversed"] = splits["reversed"] != 0
    for name, field in _OF_SPLITS.items():
        rules[field] = splits[name]
    nodes = np.zeros(len(routing.nodes), GROWN)
    for name, field in (_OF_NODES | {"n": "stop", "feature": "feature"}).items():
        nodes[field] = columns[name]
    nodes["default"] = np.clip(columns.get("majority", UNKNOWN), UNKNOWN, 1)
    nodes["child"] = nodes["parent"] = -1
    nodes["child"][inner] = children = routing.nodes["child"][inner]
    nodes["parent"][children] = nodes["parent"][children + 1] = inner
    nodes["rule"] = np.searchsorted(splits["node"], np.arange(len(nodes)))
    for role in ("competitors", "surrogates"):
        np.add.at(nodes[role], schema[role]["node"], 1)
    totals = columns.get("totals", np.zeros((len(nodes), 1)))
    return Tree(nodes, totals, rules, routing.subsets), splits["digits"]


def _splits_in_order(schema: Schema, inner: IntArray) -> Schema:
    """One table, which has each node's own split, then its competitors, then its surrogates."""
    primary = {name: column[inner] for name, column in schema["nodes"].items()} | {"node": inner}
    tables = [primary, schema["competitors"], schema["surrogates"]]
    tables = [{"digits": np.ones_like(table["node"])} | table for table in tables]
    owners = np.concatenate([table["node"] for table in tables])
    trees.require_within(owners, 0, len(schema["nodes"]["feature"]))
    order = np.argsort(owners, kind="stable")
    names = ("node", "feature", "cut", "reversed", "digits", *_OF_SPLITS)
    return {name: np.concatenate([table[name] for table in tables])[order] for name in names}
