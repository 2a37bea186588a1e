"""Format 1's records of formulas, model frames and calls, which every model had."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rstylemodels._base.schema import Omitted, Schema
from rstylemodels._formula.functions.factors import MERGES_LABELS
from rstylemodels._formula.parser import parse_expression
from rstylemodels._formula.syntax import Apply, Chain, exact_text, quoted
from rstylemodels._formula.user_functions import ANY_BATCH, batch_key
from rstylemodels._store.format1.families import family
from rstylemodels._store.format1.records import Record

_NO_FORMULA = {
    "formula": "~1",
    "variables": [],
    "terms": [],
    "intercept": True,
    "predictors": [],
    "columns": {},
    "inputs": [],
}


def model(record: Record, kind: str, fit: Schema, training: Schema | None = None) -> Schema:
    """A whole schema, from the model's own `fit` and its own part of the `training`."""
    settings, model_frame = call(record["call"]), record["model_frame"]
    per_row = {"arguments": settings["arguments"], "data": record["call"]["data"]}
    if has_rows(record):
        per_row |= {"frame": frame(model_frame), "fit": training or {}}
    return {
        "kind": kind,
        "formula": _NO_FORMULA if model_frame is None else blueprint(model_frame),
        "call": settings,
        "fit": fit,
        "training": per_row,
    }


def call(record: Record) -> Schema:
    objects = {name: v for name, v in record["arguments"].items() if isinstance(v, Record)}
    return {
        "function": record["function"],
        "arguments": {**record["arguments"], **dict.fromkeys(objects)},
        "objects": {name: family(item) for name, item in objects.items()},
    }


def has_rows(record: Record) -> bool:
    model_frame = record["model_frame"]
    return model_frame is not None and not isinstance(model_frame["index"], Omitted)


def source(node: Record) -> str:
    """The text of an expression."""
    match node.type.removeprefix("syntax."):
        case "Name":
            return quoted(node["name"])
        case "Constant":
            return node["spelling"] or exact_text(node["value"])
        case "Group":
            return f"({source(node['inner'])})"
        case "Unary":
            return node["operator"] + source(node["operand"])
        case "Chain":
            pairs = zip(("", *node["operators"]), node["operands"], strict=True)
            return "".join(f" {operator} {source(operand)}" for operator, operand in pairs).strip()
        case "Apply":
            names = [keyword and f"{quoted(keyword)} = " for keyword in node["keywords"]]
            arguments = [n + source(a) for n, a in zip(names, node["arguments"], strict=True)]
            return f"{node['function']}({', '.join(arguments)})"
    left = "" if node["response"] is None else source(node["response"])
    return f"{left} ~ {source(node['predictors'])}"


def value(item: Any) -> Any:
    if type(item) in (list, tuple):
        return type(item)(map(value, item))
    if not isinstance(item, Record):
        return item
    return {"type": item.type.partition(".")[2].lower()} | values(item)


def values(items: Mapping[str, Any]) -> Schema:
    return {name: value(item) for name, item in items.items()}


def blueprint(model_frame: Record) -> Schema:
    old = model_frame["blueprint"]
    terms = old["terms"]
    has_response = terms["formula"]["response"] is not None
    response = next(iter(model_frame["values"].values())) if has_response else None
    return {
        "formula": source(terms["formula"]),
        "variables": list(map(source, terms["variables"].values())),
        "terms": terms["terms"],
        "intercept": terms["intercept"],
        "formula_offsets": list(map(source, terms["offsets"])),
        "offsets": list(map(source, old["offsets"])),
        "has_vector_offset": old["has_vector_offset"],
        "predictors": [
            {"expression": source(v["node"]), "outline": value(v["empty"]), "seen": v["seen"]}
            for v in old["variables"].values()
        ],
        "response_outline": _outline(value(response)),
        "columns": values(old["schema"]),
        "inputs": old["inputs"],
        "plain_numbers": True,
        "state": values(old["state"]) | _marks(old),
        "env": old["env"],
    }


def _marks(old: Record) -> Schema:
    """Crossed levels with one label were one level, and a user's function took any rows."""
    marks: Schema = {}
    roots = [old["terms"]["formula"]["response"], *old["offsets"]]
    roots += [variable["node"] for variable in old["variables"].values()]
    for node in (part for root in roots if root for part in parse_expression(source(root)).walk()):
        if isinstance(node, Apply) and node.function in old["env"]:
            marks[batch_key(node)] = ANY_BATCH
        elif node.is_call("interaction") or (isinstance(node, Chain) and ":" in node.operators):
            marks[node.text + MERGES_LABELS] = True
    return marks


def _outline(response: Any) -> Any:
    if response is None:
        return None
    if not isinstance(response, dict):
        is_binary = np.isin(response, (0, 1)).all()
        return np.unique(response, axis=0) if is_binary else np.full_like(response[:1], np.nan)
    if "codes" in response:
        return response | {"codes": np.unique(response["codes"])}
    return response | {"values": _outline(response["values"])}


def rows(old: Record) -> Schema:
    return {"index": old["index"], "variables": values(old["variables"]), "offset": old["offset"]}


def frame(old: Record) -> Schema:
    kept = {name: old[name] for name in ("weights", "chosen", "positions", "complete", "pads")}
    return rows(old) | kept | {"values": values(old["values"])}


def plan(old: Record) -> Schema:
    return {"intercept": old["intercept"], "terms": old["parts"], "spans": old["spans"]}
