"""R's colours, plotting symbols and line types, as matplotlib knows them."""

from __future__ import annotations

import functools
import re
from importlib.resources import files
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.errors import did_you_mean, whole_number

# R's default palette, which colours given as numbers refer to.
PALETTE = ("black", "#DF536B", "#61D04F", "#2297E6", "#28E2E5", "#CD0BBC", "#F5C710", "#9E9E9E")

# In the order of R's numbers. A pair of digits is the length of a dash and of the gap after it.
_LINE_TYPES = {
    "blank": "None",
    "solid": "-",
    "dashed": "--",
    "dotted": ":",
    "dotdash": "-.",
    "longdash": (0, (7, 3)),
    "twodash": (0, (2, 2, 6, 2)),
}

# For each `pch` from 0, the matplotlib markers that are laid over one another to make it.
_SYMBOLS = "s o ^ + x D v sx +x D+ o+ ^v s+ ox s^ s o ^ D o o o s D ^ v".split()
_SIZES = {18: 0.75, 20: 2 / 3, ".": 0.3}


@functools.cache
def named_colours() -> dict[str, str]:
    """What R's ``col2rgb`` gives for each name in ``colors()``."""
    lines = files(__package__).joinpath("colours.txt").read_text(encoding="ascii").splitlines()
    return dict(line.split() for line in lines) | {"transparent": "none"}


def colour(argument: str, value: Any) -> str:
    """One of R's names, a number in R's palette, or else any colour that matplotlib knows."""
    from matplotlib.colors import is_color_like, to_hex

    if value is None or pd.isna(value) is True:
        return "none"
    if isinstance(value, str):
        if known := named_colours().get(value.replace(" ", "").lower()):
            return known
        value = int(value) if value.isdecimal() else value
    if isinstance(value, Real | np.bool_):
        place = whole_number(argument, float(value))
        return PALETTE[(place - 1) % len(PALETTE)] if place else "none"
    if not is_color_like(value):
        hint = did_you_mean(str(value), named_colours())
        raise ValueError(f"{argument} is not a colour: {value!r}.{hint}")
    return value if isinstance(value, str) else to_hex(value, keep_alpha=True)


def line_type(argument: str, value: Any) -> Any:
    """One of R's numbers or names, or its hexadecimal lengths of dashes and gaps, such as "44"."""
    if not isinstance(value, str):
        place = whole_number(argument, value)
        return list(_LINE_TYPES.values())[place and (place - 1) % 6 + 1]
    if re.fullmatch(r"([1-9A-Fa-f]{2}){1,4}", value):
        return 0, tuple(int(digit, 16) for digit in value)
    if value not in _LINE_TYPES:
        raise ValueError(
            f"{argument} is not a line type: {value!r}.{did_you_mean(value, _LINE_TYPES)} "
            f"Give a number from 0 to 6, or one of {', '.join(_LINE_TYPES)}."
        )
    return _LINE_TYPES[value]


def symbol(argument: str, value: Any) -> int | str:
    """One of R's numbers from 0 to 25, or a character. A missing value is a blank."""
    if value is None or pd.isna(value) is True:
        return " "
    if isinstance(value, str):
        return value[:1] or " "
    code = whole_number(argument, value, 0, 126)
    if len(_SYMBOLS) <= code < 32:
        raise ValueError(f"{argument} must be from 0 to 25, or a character, not {code}.")
    return code if code < 32 else chr(code)


def marker(pch: int | str, background: str) -> tuple[dict[str, Any], float]:
    """The keywords of `Axes.plot` that draw a symbol, and its size beside that of a circle."""
    from matplotlib.markers import MarkerStyle
    from matplotlib.path import Path
    from matplotlib.textpath import TextPath

    size = _SIZES.get(pch, 1.0)
    solid = {"markerfacecolor": "auto", "markeredgewidth": 0}
    if isinstance(pch, str):
        if pch == "." or pch.isspace():
            return solid | {"marker": "s" if pch == "." else "None"}, size
        glyph = TextPath((0, 0), pch.replace("$", r"\$"))
        centre = glyph.get_extents().get_points().mean(axis=0)
        return solid | {"marker": Path(glyph.vertices - centre, glyph.codes)}, 1.4
    shape: Any = _SYMBOLS[pch]
    if len(shape) > 1:
        parts = [MarkerStyle(part) for part in shape]
        shape = Path.make_compound_path(
            *(p.get_path().transformed(p.get_transform()) for p in parts)
        )
    fill = "none" if pch < 15 else "auto" if pch <= 20 else background
    return {"marker": shape, "markerfacecolor": fill}, size
