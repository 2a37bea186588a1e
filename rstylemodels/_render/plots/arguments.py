"""R's graphical arguments: their names, and how each is read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rstylemodels._base.errors import choose, flag, number, whole_number
from rstylemodels._render.plots import codes

Reader = Callable[[str, Any], Any]

TEXT_PARTS = ("main", "sub", "lab", "axis")


def vector(read: Reader, argument: str, value: Any) -> pd.Series:
    """One value or several, each read once. As in R, a factor stands for its codes."""
    if isinstance(value, Mapping | set) or getattr(value, "ndim", 1) > 1:
        raise TypeError(f"{argument} takes one value or a list, not a {type(value).__name__}.")
    is_one = not pd.api.types.is_list_like(value) or (read is codes.colour and _is_rgb(value))
    values = pd.Series([value] if is_one else value)
    if values.empty:
        raise ValueError(f"{argument} needs at least one value.")
    if isinstance(values.dtype, pd.CategoricalDtype) and read is not _text:
        values = (values.cat.codes + 1).where(values.notna())
    places, distinct = pd.factorize(values, use_na_sentinel=False)
    meanings = pd.Series([read(argument, item) for item in distinct.tolist()], dtype=object)
    # Only a Series has labels to match, so only its name is set.
    name = argument if isinstance(value, pd.Series) else None
    return pd.Series(meanings.to_numpy()[places], values.index, dtype=object, name=name)


def _is_rgb(value: Any) -> bool:
    is_short = isinstance(value, tuple) and len(value) in (3, 4)
    return is_short and all(isinstance(part, Real) and 0 <= float(part) <= 1 for part in value)


def _text(argument: str, value: Any) -> str:
    return "" if pd.isna(value) is True else str(value)


def _size(argument: str, value: Any) -> float:
    return number(argument, value, 0, 100)


def _pair(argument: str, value: Any) -> tuple[Any, Any]:
    if not pd.api.types.is_list_like(value) or len(ends := list(value)) != 2:
        raise ValueError(f"{argument} needs two values, not {value!r}.")
    return ends[0], ends[1]


def _limits(argument: str, value: Any) -> tuple[Any, Any]:
    """Ends that aren't numbers may be dates, which only the axis can tell."""
    low, high = (number(argument, e) if isinstance(e, Real) else e for e in _pair(argument, value))
    if low == high:
        raise ValueError(f"{argument} needs two different values, not {low!r} twice.")
    return low, high


def _inches(argument: str, value: Any) -> tuple[float, ...]:
    return tuple(number(argument, side, 0, 200, strict=True) for side in _pair(argument, value))


def _log(argument: str, value: Any) -> str:
    if not isinstance(value, str) or set(value) - set("xy"):
        raise ValueError(f"{argument} must be 'x', 'y', 'xy' or '', not {value!r}.")
    return value


def _aspect(argument: str, value: Any) -> float | None:
    return None if pd.isna(value) is True else number(argument, value, 0, np.inf, strict=True)


READERS: dict[str, Reader] = {
    **dict.fromkeys(("main", "sub", "xlab", "ylab"), partial(vector, _text)),
    **dict.fromkeys(("xlim", "ylim"), _limits),
    **dict.fromkeys(("col", "bg"), partial(vector, codes.colour)),
    "pch": partial(vector, codes.symbol),
    "cex": partial(vector, _size),
    "lty": partial(vector, codes.line_type),
    "lwd": partial(vector, _size),
    "las": partial(whole_number, low=0, high=3),
    "log": _log,
    "asp": _aspect,
    "add": flag,
    "figsize": _inches,
    "ax": lambda _, value: value,
    **{f"cex_{part}": _size for part in TEXT_PARTS},
    **{f"col_{part}": codes.colour for part in TEXT_PARTS},
    **{f"font_{part}": partial(whole_number, low=1, high=4) for part in TEXT_PARTS},
    **dict.fromkeys(("xaxs", "yaxs"), partial(choose, choices=("r", "i"))),
    **dict.fromkeys(("xaxt", "yaxt"), partial(choose, choices=("s", "n"))),
    "bty": lambda argument, value: choose(argument, str(value).lower(), tuple("ol7cu]n")),
    "axes": flag,
}
