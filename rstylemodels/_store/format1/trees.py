"""Format 1's records of rpart, bagging, randomForest and gbm."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from rstylemodels._base.schema import Omitted, Schema
from rstylemodels._store.format1 import formula
from rstylemodels._store.format1.records import Record

_METHODS = {"target.Mean": "anova", "target.Classes": "class", "target.Rates": "poisson"}


def features(old: Record) -> Schema:
    kept = {name: old[name] for name in ("variables", "names", "levels")}
    return kept | {"unordered": (old["level_counts"] > 0).tolist()}


def _splits(old: Any) -> Schema:
    """A leaf had the feature -1, and a split on a set of levels had -2 less its feature."""
    stored = old["feature"]
    return {"feature": np.where(stored <= -2, -2 - stored, stored), "cut": old["cut"]}


def _by_node(table: Schema, first: Any, counts: Any) -> Schema:
    if counts.sum() > len(table["cut"]):
        raise ValueError("a tree points outside itself")
    node = np.repeat(np.arange(len(counts)), counts)
    rows = first[node] + np.arange(len(node)) - np.searchsorted(node, node)
    return {"node": node} | {name: column[rows] for name, column in table.items()}


def _trees(old: Record, **figures: Any) -> Schema:
    nodes = _splits(old["nodes"]) | {"child": old["nodes"]["child"]} | figures
    trees = {"roots": old["roots"], "nodes": nodes, "subsets": old["subsets"]}
    if len(old["fallbacks"]):
        first, stop, nodes["default"] = old["fallbacks"].T
        table = _splits(old["surrogates"]) | {"reversed": old["surrogates"]["child"]}
        trees["surrogates"] = _by_node(table, first, stop - first)
    return trees


def _single_tree(old: Record, values: Any, has_totals: bool) -> Schema:
    nodes, rules = old["nodes"], old["rules"]
    splits = _splits(rules) | {name: rules[name] for name in ("reversed", "adjusted", "count")}
    splits["improvement"] = rules["gain"]
    is_split = nodes["child"] >= 0
    primary = np.where(is_split, nodes["rule"], -1)
    columns = {name: np.append(column, 0)[primary] for name, column in splits.items()}
    columns["feature"][~is_split] = -1
    columns |= {name: nodes[name] for name in ("child", "weight", "complexity")}
    columns |= {"n": nodes["stop"] - nodes["start"], "majority": nodes["default"]}
    columns |= {"deviance": nodes["risk"], "value": values}
    competitors = nodes["competitors"] * is_split
    return {
        "roots": np.zeros(1, np.int32),
        "nodes": columns | ({"totals": old["totals"]} if has_totals else {}),
        "subsets": old["subsets"],
        "competitors": _by_node(splits, primary + 1, competitors),
        "surrogates": _by_node(splits, primary + 1 + competitors, nodes["surrogates"] * is_split),
    }


def _rpart(old: Record) -> Schema:
    target, frame = old["target"], old["model_frame"]
    method = _METHODS[target.type]
    values = old["tree"]["nodes"]["value"]
    if formula.has_rows(old):
        dropped = len(frame["chosen"]) - len(frame["index"])
        if method == "anova":  # the means were kept less the first response that had weight
            values = values + target["y"][np.argmax(target["weights"] > 0)]
    else:
        note = re.search(r"\(([\d,]+) observations? deleted", old.recalled["blocks"][0]["text"])
        dropped = int(note[1].replace(",", "")) if note else 0
        if method == "anova":
            values = old.recalled["node_values"]
    parms = {}
    if method == "class":
        parms = {"prior": target["prior"], "loss": target["losses"], "split": target["split"]}
    elif method == "poisson":
        parms = {"shrink": target["shrink"]}
    fit = {
        "method": method,
        "classes": target.get("levels", ()),
        "parms": parms,
        "control": old["control"],
        "features": features(old["features"]),
        "trees": _single_tree(old["tree"], values, has_totals=method != "anova"),
        "cptable": old["cptable"],
        "n_dropped": dropped,
    }
    return formula.model(old, "rpart", fit, {"y": target["y"], "times": target.get("times")})


def _bagging(old: Record) -> Schema:
    fit = {
        "classes": old["target"].get("levels", ()),
        "features": features(old["features"]),
        "trees": _trees(old["trees"], value=old["values"]),
        "coob": old["OOB"],
    }
    if formula.has_rows(old):
        fit["nobs"] = len(old["model_frame"]["index"])
    else:
        importance = old.recalled["tidy"].set_index("term")["importance"]
        fit["importance"] = importance[list(old["features"]["names"])].to_numpy()
        fit |= {name: old.recalled[name] for name in ("nobs", "err")}
    training = {"y": old["target"]["y"], "out_of_bag": old["out_of_bag"]}
    return formula.model(old, "bagging", fit, training)


def _forest_errors(results: Record | None, printed: list[Record]) -> Schema | None:
    """A lean file has the confusion matrix and the share of variance only in its `printed` blocks."""
    if results is None or results["errors"] is None:
        return None
    errors, size, y = results["errors"], len(results["classes"]), results["y"]
    if not size:
        if not isinstance(y, Omitted):
            return {"error": errors[:, :1], "variance": float(np.var(y))}
        explained = float(printed[0]["text"].rpartition(":")[2]) / 100
        return {"error": errors[:, :1], "variance": _variance(errors[-1, 0], explained)}
    if isinstance(y, Omitted):
        counts = np.array(printed[2]["columns"][:size], dtype=float).T.astype(int)
    else:
        voted = results["totals"].any(axis=1)
        predicted = np.argmax(results["totals"] / results["cutoff"], axis=1)
        cells = (y.astype(int) * size + predicted)[voted]
        counts = np.bincount(cells, minlength=size**2).reshape(size, size)
    return {"error": errors, "confusion": counts}


def _variance(mse: float, r_squared: float) -> float:
    return np.inf if r_squared == 1 else float(mse / (1 - r_squared))


def _votes(results: Record) -> Schema:
    return {name: results[name] for name in ("y", "totals", "times")}


def _forest(old: Record) -> Schema:
    grown, oob, test = old["grown"], old["oob"], old["test"]
    classes = oob["classes"]
    printed = old.recalled.get("blocks", [])[5:]
    fit: Schema = {
        "ntree": old["ntree"],
        "mtry": old["mtry"],
        "classes": classes,
        "cutoff": oob["cutoff"],
        "features": features(old["features"]),
        "trees": grown["trees"] and _trees(grown["trees"], value=grown["values"]),
        "impurity_importance": grown["gains"],
        "oob": _forest_errors(oob, printed),
        "test": _forest_errors(test, printed[3 if classes else 1 :]),
    }
    if grown["permuted"] is not None:
        mean, squares = grown["permuted"][:, :, -len(classes) - 1 :]
        fit["permutation_importance"] = mean
        fit["permutation_sd"] = np.sqrt(np.maximum(squares - mean**2, 0) / old["ntree"])
    if formula.has_rows(old):
        fit["nobs"] = len(oob["times"])
    else:
        fit["nobs"] = old.recalled["nobs"]
        if not classes:
            r_squared = old.recalled["glance"]["oob_r_squared"].iloc[0]
            fit["oob"]["variance"] = _variance(oob["errors"][-1, 0], r_squared)
    training: Schema = {
        "oob": _votes(oob),
        "inbag": grown["inbag"],
        "proximity": grown["proximity"],
    }
    if test is not None:
        training["test"] = _votes(test) | {"index": test["rows"]["index"]}
    return formula.model(old, "randomForest", fit, training)


def _gbm(old: Record) -> Schema:
    boosted = old["boosted"]
    value, weight, improvement = boosted["by_node"]
    train_error, valid_error, oobag_improve = boosted["errors"].T
    fit = {
        "distribution": dict(old["loss"]),
        "classes": old["levels"],
        "features": features(old["features"]),
        "initF": boosted["start"],
        "shrinkage": old["shrinkage"],
        "trees": _trees(boosted["trees"], value=value, weight=weight, improvement=improvement),
        "train_error": train_error,
        "valid_error": valid_error,
        "oobag_improve": oobag_improve,
        "cv_error": old["cv_errors"],
        "nobs": len(old["training"]) if formula.has_rows(old) else old.recalled["nobs"],
    }
    return formula.model(old, "gbm", fit, {"y": old["y"], "trained_rows": old["training"]})


MODELS: dict[str, Callable[[Record], Schema]] = {
    "Rpart": _rpart,
    "Bagging": _bagging,
    "RandomForest": _forest,
    "GBM": _gbm,
}
