"""Format 1's records of families and links."""

from __future__ import annotations

from rstylemodels._base.schema import Schema
from rstylemodels._store.format1.records import Record

# For a family with a theta: its kind if it is extended, and otherwise.
_KINDS = {
    "family.NegativeBinomial": ("nb", "negbin"),
    "family.Tweedie": ("tw", "Tweedie"),
    "family.Beta": ("betar", "betar"),
    "family.ScaledT": ("scat", "scat"),
}
_OWN_KEYS = {"tw": ("limits", "limits"), "betar": ("eps", "margin"), "scat": ("min_df", "least_df")}


def family(record: Record) -> Schema:
    name = record["family"]
    schema: Schema = {"kind": name.replace(".", "_"), "link": link(record["link_function"])}
    if record.type in _KINDS:
        extended, plain = _KINDS[record.type]
        kind = extended if record["is_extended"] else plain
        schema |= {"kind": kind, "family": name}
        schema |= {"theta": record["theta"], "estimates_theta": record["estimates_theta"]}
        if kind in _OWN_KEYS:
            key, field = _OWN_KEYS[kind]
            schema[key] = record[field]
    elif record.type == "family.Gamma":
        schema |= {"kind": "Gamma", "family": name}
    elif name == "quasi":
        schema["varfun"] = record["variance_function"]["name"]
    return schema


def link(record: Record) -> str | float:
    return record["exponent"] if record["name"].startswith("mu^") else record["name"]
