"""Format 1's records of gam and bam."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rstylemodels._base.schema import Omitted, Schema
from rstylemodels._store.format1 import formula, smooths
from rstylemodels._store.format1.linear import regression
from rstylemodels._store.format1.records import Record


def _posterior(old: Record) -> Schema:
    search = old["smoothness"]
    return {
        "scale": old["scale"],
        "scale_is_known": old["scale_is_known"],
        "rank": old["rank"],
        "information": old["information"],
        "covariance": old["covariance"],
        "given_sp": search["penalties"]["given"],
        "sp": search["parameters"],
        "method": search["method"],
        "score": search["score"],
        "gradient": search["gradient"],
        "hessian": search["hessian"],
        "iterations": search["steps"],
        "likelihood_scale": search["likelihood_scale"],
        "is_nested": search["is_nested"],
        "coefficient_derivatives": search["moves"],
    }


def _additive(record: Record, kind: str, fit: Schema) -> Schema:
    fit = fit | {
        "smooths": smooths.layout(record["layout"])["smooths"],
        "posterior": _posterior(record["posterior"]),
        "converged": record["converged"],
    }
    totals = {}
    if (summary := record.recalled.get("summary")) and "totals" not in record:
        ratio = np.divide(summary["residual_df"], summary["n"] - 1)
        totals["unexplained"] = float((1 - summary["r_sq"]) * ratio)
    return regression(record, kind, fit, totals)


def _gam(record: Record) -> Schema:
    return _additive(record, "gam", {})


def _bam(record: Record) -> Schema:
    schema = _additive(record, "bam", {"rho": record["AR1_rho"]})
    if formula.has_rows(record):
        schema["training"]["fit"]["AR_start"] = record["AR_start"]
    if not isinstance(sample := record.get("sample_data"), Omitted):
        schema["training"]["sample"] = sample
    return schema


MODELS: dict[str, Callable[[Record], Schema]] = {"GAM": _gam, "BAM": _bam, "PartitionedBAM": _bam}
