"""A call in a saved file: its settings, and apart from them its vectors and its data."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from rstylemodels._base.default_contrasts import STANDARD_CONTRASTS
from rstylemodels._base.schema import Omitted, Saveable, Schema, env_schema, restored, saved
from rstylemodels._base.tables import dimensions, is_table
from rstylemodels._core.call import Call
from rstylemodels._core.call_text import LONGEST_PRINTED
from rstylemodels._core.refitting import ROW_OPTIONS
from rstylemodels._formula.blueprint import Blueprint


def call_schema(call: Call) -> Schema:
    """Without any value that could be a row's."""
    objects = {name: v for name, v in call.arguments.items() if isinstance(v, Saveable)}
    return {
        "function": call.function,
        "arguments": without_vectors(_plain_arguments(call)),
        "objects": {name: saved(item) for name, item in objects.items()},
        "contrasts": call.contrasts,
        "warnings": call.warnings,
    }


def call_data_schema(call: Call) -> Schema:
    return {
        "arguments": _plain_arguments(call),
        "data": call.data,
        "lacks_excluded_rows": call.learned is not None,
    }


def read_call(schema: Schema, training: Schema, blueprint: Blueprint | None) -> Call:
    arguments = (training or schema)["arguments"]
    objects = {name: restored(item, Saveable) for name, item in schema.get("objects", {}).items()}
    return Call(
        function=schema["function"],
        arguments=arguments | objects,
        data=training.get("data"),
        warnings=schema.get("warnings", ()),
        contrasts=schema.get("contrasts", STANDARD_CONTRASTS),
        learned=blueprint if training.get("lacks_excluded_rows") else None,
    )


def without_vectors(value: Any, name: str = "") -> Any:
    """A setting without the vectors and tables in it."""
    if isinstance(value, Mapping):
        return {key: without_vectors(item, key) for key, item in value.items()}
    is_short = isinstance(value, list | tuple) and (
        len(value) <= LONGEST_PRINTED or name == "formula"
    )
    if is_short and name not in ROW_OPTIONS:
        return type(value)(map(without_vectors, value))
    return Omitted() if is_table(value) or dimensions(value) else value


def _plain_arguments(call: Call) -> Schema:
    """An object, such as a family, only keeps its place in the order."""
    arguments = {n: None if isinstance(v, Saveable) else v for n, v in call.arguments.items()}
    if env := call.arguments.get("env"):
        arguments["env"] = env_schema({n: v for n, v in env.items() if _is_spelt_in(call, n)})
    return arguments


def _is_spelt_in(call: Call, name: object) -> bool:
    """`env` may be a whole namespace, of which a file keeps only what the expressions name."""
    return bool(re.search(rf"(?<![\w.]){re.escape(str(name))}(?![\w.])", call.expressions))
