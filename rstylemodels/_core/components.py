"""The public parts of a result, which are handed out as copies so that no edit reaches a model."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rstylemodels._base.arrays import FloatArray

M = TypeVar("M")


def copied(value: Any) -> Any:
    """A value as it is now, which later edits can't reach."""
    if isinstance(value, Mapping):
        return {key: copied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [copied(item) for item in value]
    return value.copy() if isinstance(value, np.ndarray | pd.Series | pd.DataFrame) else value


def read_only(values: FloatArray) -> FloatArray:
    """A view of an array that is too long to copy for each reader."""
    view = values.view()
    view.flags.writeable = False
    return view


class component(functools.cached_property[M]):
    """A public part of a result. It is computed once, and each reader gets a copy to edit."""

    def __get__(self, instance: Any, owner: type | None = None) -> M:  # type: ignore[override]
        value = super().__get__(instance, owner)
        return value if instance is None else copied(value)

    def __set__(self, instance: Any, value: M) -> None:
        raise AttributeError(f"{self.attrname} is a result of the fit, so it can't be set.")


class _Copied:
    def __init__(self, wrap: Callable[[Any], Any]) -> None:
        self.wrap = wrap

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            raise AttributeError(self.name)  # which tells a dataclass that there is no default
        value = copied(vars(instance)[self.name])
        return None if value is None else self.wrap(value)

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self.name] = value


def copied_field(wrap: Callable[[Any], Any] = lambda value: value) -> Any:
    """Declare a public field of a dataclass, of which each reader gets a copy to edit."""
    return _Copied(wrap)
