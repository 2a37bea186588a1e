"""Compile inner loops with numba, once for each installation, and say so when that happens."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
_COMPILING = threading.RLock()
_LIGHT: set[Any] = set()
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

# An unsigned index spares numba its check for a negative one, which matters in the tightest loops.
unsigned: Any = numba.uint64
signed: Any = numba.int64


def kernel(function: F) -> F:
    """A loop that Python calls. numba's cache sees changes to this function's file only."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # a read-only installation, and no home folder to write to either
        _Announcer.news = (
            "compiling. To do that only once, set NUMBA_CACHE_DIR to a writable folder."
        )
    compile_signature = dispatcher.compile

    def compile_in_turn(signature: Any) -> Any:
        # Threads that all make a first call wait here, outside numba's process-wide bookkeeping.
        with _COMPILING, _collector_paused():
            return compile_signature(signature)

    dispatcher.compile = compile_in_turn
    return cast(F, dispatcher)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes millions of objects, and would spend a tenth of its time sweeping them."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def subroutine(function: F) -> F:
    """A loop that only kernels call, and that allocates nothing: no reference is counted."""
    return cast(F, register_jitable(_nrt=False, **_OPTIONS)(function))


def light_subroutine(function: F) -> F:
    """A subroutine of a large kernel, which is optimised in full only as a part of that.

    numba otherwise does so again within each caller. Some loops then fail to vectorise.
    """
    _LIGHT.add(function)
    options = {"forceinline": True, "no_rewrites": True, **_OPTIONS}
    return cast(F, register_jitable(_nrt=False, **options)(function))


def vectorised(function: F) -> F:
    """A subroutine that may fuse multiplications with additions, and never meets a NaN."""
    flags = {"contract", "nnan", "nsz"}
    return cast(
        F, register_jitable(_nrt=False, fastmath=flags, forceinline=True, **_OPTIONS)(function)
    )


def inlined(function: F) -> F:
    """A subroutine so short that calling it would cost more than its work."""
    return cast(F, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


def apart(function: F) -> F:
    """A subroutine that is seldom run. Unless told, numba inlines whatever an inlined one calls."""
    return cast(F, register_jitable(_nrt=False, forceinline=False, error_model="numpy")(function))


def allocating(function: F) -> F:
    """A subroutine that makes arrays."""
    return cast(F, register_jitable(_nrt=True, **_OPTIONS)(function))


class _Announcer(event.Listener):
    announced = False
    news = "compiling, for a few seconds and only once."

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("rstylemodels") and not self.announced:
            self.announced = True
            print(f"rstylemodels: {self.news}", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


class _LightSubroutines(event.Listener):
    """numba holds its lock around these events, so no other code meets the lower settings."""

    def __init__(self) -> None:
        self.outer: list[tuple[Any, Any]] = []

    def on_start(self, started: Any) -> None:
        config, is_light = numba.config, started.data["dispatcher"].py_func in _LIGHT
        if is_light or self.outer:  # what a light one calls gets the usual settings back
            self.outer.append((config.OPT, config.LOOP_VECTORIZE))
            config.OPT, config.LOOP_VECTORIZE = (1, 0) if is_light else self.outer[0]

    def on_end(self, ended: Any) -> None:
        if self.outer:
            numba.config.OPT, numba.config.LOOP_VECTORIZE = self.outer.pop()


event.register("numba:compile", _Announcer())
event.register("numba:compile", _LightSubroutines())
