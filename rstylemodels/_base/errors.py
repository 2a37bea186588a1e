"""The wording of errors and warnings, and the checks that any argument may need."""

from __future__ import annotations

import difflib
import math
import numbers
import sys
import unicodedata
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np


class FormulaError(ValueError):
    """A formula that can't be read. The message points at the character.

    >>> try:
    ...     lm("mpg ~ wt + * hp", data("mtcars"))
    ... except FormulaError as error:
    ...     print(error)
    at character 12, expected a name, a number or '(' but found '*'.
      mpg ~ wt + * hp
                 ^
    """


class NewLevelError(ValueError):
    """New data has a level that training never saw."""

    rows: Any  # a mask of the rows that have it


class AbsentColumnError(ValueError):
    """The data lacks a column that a formula names."""


class ModelWarning(UserWarning):
    """A result came back, but something about it deserves a look.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=ModelWarning):
    ...     separated = glm("y ~ x", binomial, {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]})
    """


_NOT_THE_USERS = ("rstylemodels", "contextlib")
_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings, for work that runs far from the user."""
    warned: list[str] = []
    token = _collected.set(warned)
    try:
        yield warned
    finally:
        _collected.reset(token)


@contextmanager
def recording_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings, and raise them when the work is done."""
    with collecting_warnings() as warned:
        yield warned
    for message in warned:
        warn(message)


def warn(message: str) -> None:
    """Warn at the user's line, however deep in the package the cause lies."""
    if (warned := _collected.get()) is not None:
        warned.append(message)
        return
    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USERS):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, ModelWarning, stacklevel=level)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, or nothing if none is near."""
    by_key = {_letters(candidate): candidate for candidate in known}
    key = _letters(name)
    nearest = (
        difflib.get_close_matches(key, by_key, n=1, cutoff=0.8)
        or [other for other in by_key if len(key) > 1 and other.startswith(key)]
        or difflib.get_close_matches(key, by_key, n=1)
    )
    if not nearest:
        return ""
    found = by_key[nearest[0]]
    if found != name and _composed(found) == _composed(name):
        return f" Did you mean {found!a}? It stores its accents another way than {name!a} does."
    return f" Did you mean {found!r}?"


def require_known(argument: str, names: Iterable[Any], known: Collection[str], noun: str) -> None:
    for name in names:
        if name not in known:
            hint = did_you_mean(str(name), known)
            raise ValueError(f"{argument} names {name!r}, which is no {noun}.{hint}")


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, _composed(name).casefold())) or name


def listing(items: Iterable[Any], joiner: str = "and", most: int = 10) -> str:
    """``'a', 'b' and 'c'``, cut short if there are many."""
    shown = [repr(item) for item in items]
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    return f" {joiner} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int | np.integer[Any], noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def choose(argument: str, value: Any, choices: Sequence[str]) -> str:
    """The choice that `value` names in full or by an unambiguous prefix."""
    if isinstance(value, str):
        matches = [value] if value in choices else [c for c in choices if c.startswith(value)]
        if len(matches) == 1:
            return matches[0]
    hint = did_you_mean(value, choices) if isinstance(value, str) else ""
    raise ValueError(f"{argument} must be {listing(choices, 'or', 20)}, not {value!r}.{hint}")


def number(
    argument: str, value: Any, low: float = -math.inf, high: float = math.inf, strict: bool = False
) -> float:
    """`value` as a finite float from `low` to `high`; `strict` excludes both ends."""
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{argument} must be a number, not {value!r}.")
    result = float(value)
    if math.isfinite(result) and (low < result < high if strict else low <= result <= high):
        return result
    words = ("above", "below") if strict else ("at least", "at most")
    bounds = [f"{w} {b:.10g}" for w, b in zip(words, (low, high), strict=True) if math.isfinite(b)]
    raise ValueError(f"{argument} must be {' and '.join(bounds) or 'finite'}, not {value}.")


def whole_number(argument: str, value: Any, low: float = 0, high: float = math.inf) -> int:
    result = number(argument, value, low, high)
    if not result.is_integer():
        raise ValueError(f"{argument} must be a whole number, not {value}.")
    return int(result)


def flag(argument: str, value: Any) -> bool:
    """`value` as a bool. Text is refused, since ``"FALSE"`` would count as true."""
    if isinstance(value, bool | np.bool_ | numbers.Real) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{argument} must be True or False, not {value!r}.")


def either(**spellings: Any) -> Any:
    """The one that was given, if any, of several names for one argument."""
    given = {name: value for name, value in spellings.items() if value is not None}
    if len(given) > 1:
        raise TypeError(f"give only one of {' and '.join(given)}.")
    return next(iter(given.values()), None)
