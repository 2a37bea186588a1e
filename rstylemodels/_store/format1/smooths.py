"""Format 1's records of smooths, and of the model matrix of an additive model."""

from __future__ import annotations

from rstylemodels._base.schema import Schema
from rstylemodels._store.format1.formula import plan, source
from rstylemodels._store.format1.records import Record

_FUNCTIONS = {"basis.Piecewise": "piecewise", "basis.Radial": "radial"}


def layout(old: Record) -> Schema:
    return {"parametric": plan(old["plan"]), "smooths": list(map(_smooth, old["smooths"]))}


def _smooth(old: Record) -> Schema:
    spec = old["spec"]
    return {
        "function": spec["function"],
        "bs": [margin["basis"] for margin in spec["margins"]],
        "covariates": [list(map(source, margin["covariates"])) for margin in spec["margins"]],
        "by": None if spec["by"] is None else source(spec["by"]),
        "by_level": old["level"],
        "id": spec["link"],
        "sp": spec["smoothing_parameters"],
        "margins": list(map(_margin, old["margins"])),
        "constraint": old["constraint"],
        "penalties": old["penalties"],
        "penalty_scales": old["penalty_scales"],
        "null_space_dim": old["null_dimension"],
    }


def _margin(old: Record) -> Schema:
    if old.type == "smooth.RandomMargin":
        return {"kind": "level margin", "variables": old["variables"], "columns": old["width"]}
    functions = {"kind": _FUNCTIONS[old["basis"].type], **old["basis"]}
    return {"kind": "spline margin", "variables": old["variables"], "functions": functions}
