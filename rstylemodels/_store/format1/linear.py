"""Format 1's records of lm, glm and glm_nb, and the part that gam's shared with them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rstylemodels._base.schema import Omitted, Schema
from rstylemodels._store.format1 import formula
from rstylemodels._store.format1.families import family
from rstylemodels._store.format1.records import Record


def regression(record: Record, kind: str, fit: Schema, totals: Schema | None = None) -> Schema:
    """A whole schema, from the keys and the totals that a model adds to every regression's."""
    shared = {
        "columns": formula.plan(record["plan"]),
        "family": family(record["family"]),
        "coefficients": record["estimates"],
        "totals": _totals(record) | (totals or {}),
    }
    training = {
        "response": dict(record["response"]),
        "linear_predictors": record["eta"],
        "working_weights": record.get("working_weights"),
    }
    return formula.model(record, kind, shared | fit, training)


def _totals(record: Record) -> Schema:
    if formula.has_rows(record):
        return {}
    known = {"is_weighted": record["model_frame"]["weights"] is not None}
    if "totals" in record:
        return known | _dask_totals(record)
    recalled = record.recalled
    return known | {
        "count": recalled["nobs"],
        "deviance": recalled["deviance"],
        "null_deviance": recalled["null_deviance"],
        "log_likelihood": float(recalled["logLik"]),
    }


def _dask_totals(record: Record) -> Schema:
    old = dict(record["totals"])
    old["residual_quartiles"] = old.pop("quartiles")
    old["response_sums"] = np.append(old["weight"], old.pop("response_moments"))
    if not isinstance(sample := record["sample"], Omitted):
        old["dropped_count"] = len(sample["chosen"]) - len(sample["index"])
        old["has_unequal_weights"] = sample["weights"] is not None and np.ptp(sample["weights"]) > 0
    return old | {"is_from_dask": True}


def _linear(record: Record, kind: str, fit: Schema, totals: Schema) -> Schema:
    solution, search = record["solution"], record["search"]
    fit = fit | {
        "qr": {name: solution[name] for name in ("kept", "triangle", "effects", "aliases")},
        "step": search and {"path": search["path"], "heading": search["heading"]},
    }
    if record.recalled:
        totals = totals | {
            "weight": record.recalled["total_weight"],
            "dropped_count": record.recalled["summary"]["dropped_count"],
        }
    schema = regression(record, kind, fit, totals)
    if search and formula.has_rows(record):
        schema["training"]["fit"]["kept"] = _kept(search["kept"])
    return schema


def _kept(item: Any) -> Any:
    """What the `keep` function of `step` gave, which may hold models."""
    if isinstance(item, Record):
        if item.type in MODELS:
            return {"saved object": MODELS[item.type](item)}
        if item.type in ("LMSummary", "GLMSummary"):
            return {"saved object": _summary(item)}
        return Omitted(f"the {item.type} that keep= gave can't be read from an older file.")
    if isinstance(item, dict):
        return {key: _kept(value) for key, value in item.items()}
    return type(item)(map(_kept, item)) if type(item) in (list, tuple) else item


def _summary(record: Record) -> Schema:
    shared = record | {"call": formula.call(record["call"])}
    if record.type == "LMSummary":
        return shared | {"kind": "lm summary", "has_approximate_quartiles": False}
    return shared | {"kind": "glm summary", "family": family(record["family"])}


def _lm(record: Record) -> Schema:
    totals = {}
    if summary := record.recalled.get("summary"):
        residuals = summary["residuals"]
        totals["has_unequal_weights"] = summary["weighted"]
        if summary["df"][1] > 5 or "totals" in record:
            totals["residual_quartiles"] = residuals.to_numpy()
        else:
            totals["weighted_residuals"] = residuals
    return _linear(record, "lm", {}, totals)


def _glm(record: Record) -> Schema:
    fit = {name: record[name] for name in ("iter", "converged", "boundary", "control")}
    totals = {}
    if record.recalled and "totals" not in record:
        totals["pearson"] = record.recalled["dispersion"] * record.recalled["summary"]["df"][1]
    if "theta" not in record:
        return _linear(record, "glm", fit, totals)
    shape = {"theta": record["theta"], "SE_theta": record["SE_theta"]}
    return _linear(record, "glm_nb", fit | shape, totals)


MODELS: dict[str, Callable[[Record], Schema]] = {
    "LM": _lm,
    "PartitionedLM": _lm,
    "GLM": _glm,
    "PartitionedGLM": _glm,
    "NegativeBinomialGLM": _glm,
}
