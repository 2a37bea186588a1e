"""The only code that touches matplotlib. It draws data that the models compute."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

# Each kind of result, and the module here whose `plot` draws it.
_MODULES = {"GAM": "additive"}


def plot_model(model: Any, *args: Any, **kwargs: Any) -> Any:
    if (kind := type(model).__name__) not in _MODULES:
        raise TypeError(f"plot() is not supported for a model from {model.call.function}().")
    draw: Callable[..., Any] = import_module(f"{__name__}.{_MODULES[kind]}").plot
    return draw(model, *args, **kwargs)
