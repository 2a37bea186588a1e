"""The contrasts of a factor that names none: those of `options`, or those of a model being refitted."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rstylemodels._base.errors import choose

SCHEMES = ("contr.treatment", "contr.sum", "contr.helmert", "contr.poly", "contr.SAS")
STANDARD_CONTRASTS = ("contr.treatment", "contr.poly")  # for unordered and for ordered factors
chosen_contrasts = list(STANDARD_CONTRASTS)
_of_refit: ContextVar[Sequence[str] | None] = ContextVar("contrasts", default=None)


def scheme_named(given: str | Callable[..., object]) -> str:
    """From R's name, with or without its ``contr.``, or from our function of that name."""
    name = str(getattr(given, "__name__", given)).replace("_", ".")
    return choose("a contrast", name if name.startswith("contr") else f"contr.{name}", SCHEMES)


def default_contrasts() -> tuple[str, ...]:
    return tuple(_of_refit.get() or chosen_contrasts)


@contextmanager
def using_contrasts(defaults: Sequence[str]) -> Iterator[None]:
    """Fits inside it take these defaults, whatever the options are by now."""
    token = _of_refit.set(defaults)
    try:
        yield
    finally:
        _of_refit.reset(token)
