"""What the formula and the options say of the response, before there is any data."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rstylemodels._base.errors import choose
from rstylemodels._families.families import as_family
from rstylemodels._formula.parser import parse_formula
from rstylemodels._formula.syntax import Node

_TWO_CLASSES = re.compile(r"binomial|bernoulli|adaboost|binary")
_ANY_CLASSES = re.compile(r"class|(?:c|nu)-class|multi")
_SAYS_WHICH = ("family", "method", "type", "distribution", "objective")


def declared_mode(formula: str, mode: str | None, options: Mapping[str, Any]) -> str | None:
    if mode is not None:
        return choose("mode", mode, ("classification", "regression"))
    response = parse_formula(formula).response
    is_factor = response is not None and is_factor_call(response)
    has_classes = is_factor or is_binary(options) or _says(_ANY_CLASSES, options)
    return "classification" if has_classes else None


def is_binary(options: Mapping[str, Any]) -> bool:
    with suppress(TypeError, ValueError):  # there may be no family, or one of glmnet's own
        return as_family(options.get("family", "")).support == "successes"
    return _says(_TWO_CLASSES, options)


def is_factor_call(node: Node) -> bool:
    return node.is_call("factor", "as.factor") and len(node.children) == 1


def _says(pattern: re.Pattern[str], options: Mapping[str, Any]) -> bool:
    options = {**(options.get("params") or {}), **options}
    return any(pattern.match(str(options.get(name)).lower()) for name in _SAYS_WHICH)
