"""Compile inner loops with numba, once for each installation, and say so when that happens."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
_COMPILING = threading.RLock()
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
        with _COMPILING:
            return compile_signature(signature)

    dispatcher.compile = compile_in_turn
    return cast(F, dispatcher)


def subroutine(function: F) -> F:
    """A loop that only kernels call, and that allocates nothing: no reference is counted."""
    return cast(F, register_jitable(_nrt=False, **_OPTIONS)(function))


def vectorised(function: F) -> F:
    """A subroutine that may fuse multiplications with additions, and never meets a NaN."""
    flags = {"contract", "nnan", "nsz"}
    return cast(
        F, register_jitable(_nrt=False, fastmath=flags, forceinline=True, **_OPTIONS)(function)
    )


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


event.register("numba:compile", _Announcer())
