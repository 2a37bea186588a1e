"""Names that a formula can use without backticks."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any
from unicodedata import category

import pandas as pd

from rstylemodels._base.call import r_function
from rstylemodels._base.errors import flag
from rstylemodels._formula.syntax import RESERVED
from rstylemodels._formula.values import label_of

_IN_WORDS = ("L", "M", "Nd")  # letters, the marks that many scripts write vowels with, and digits


@r_function
def make_names(names: Any, unique: bool = False, allow_: bool = True) -> Any:
    """Valid R names, as ``read.csv`` makes of a header: a list, or a string for a string.

    With `unique`, repeats get a number, and names that were already valid are the last to change.

    >>> make_names(["birth weight", "2nd", "if", "birth.weight"], unique=True)
    ['birth.weight.1', 'X2nd', 'if.', 'birth.weight']
    """
    if not pd.api.types.is_list_like(names):
        return make_names([names], unique, allow_)[0]
    keeps_underscores = flag("allow_", allow_)
    given = ["NA" if pd.isna(name) is True else label_of(name) for name in names]
    valid = [_valid(name, keeps_underscores) for name in given]
    if not flag("unique", unique):
        return valid
    return _distinct(valid, sorted(range(len(valid)), key=lambda i: valid[i] != given[i]))


def _valid(name: str, keeps_underscores: bool) -> str:
    if not (name[:1].isalpha() or re.match(r"\.(?!\d)", name)):
        name = f"X{name}"
    name = "".join(c if c == "_" or category(c).startswith(_IN_WORDS) else "." for c in name)
    name = name if keeps_underscores else name.replace("_", ".")
    return name + "." * (name in RESERVED)


def _distinct(names: list[str], order: Iterable[int]) -> list[str]:
    result, taken = list(names), set(names)
    last_number: dict[str, int] = {}
    for i in order:
        if (name := names[i]) in last_number:
            while result[i] in taken:
                last_number[name] += 1
                result[i] = f"{name}.{last_number[name]}"
            taken.add(result[i])
        last_number.setdefault(name, 0)
    return result
