"""The contrasts of a factor that names none: those of `options`, or those of a model being refitted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

STANDARD_CONTRASTS = ("contr.treatment", "contr.poly")  # for unordered and for ordered factors
chosen_contrasts = list(STANDARD_CONTRASTS)
_of_refit: ContextVar[Sequence[str] | None] = ContextVar("contrasts", default=None)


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
