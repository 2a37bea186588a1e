"""The xgboost library itself: its version, its threads and its errors."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_OLDEST = (3, 1)  # 3.0 drops the intercept of a model that a later version saved
_FEW_CELLS = 200_000  # below this, a second thread saves nothing
_is_forked = False


def threads_for(cells: int, most: int) -> int:
    """A round has hundreds of barriers, and at each one a thread may wait for a busy core."""
    return 1 if cells < _FEW_CELLS or _is_forked else most


@functools.cache
def _imported() -> Any:
    """OpenMP's threads spin while they wait, which is 30 times slower when the cores are shared.

    It reads its policy as it loads, so the environment can be put back at once.
    """
    is_unset = "OMP_WAIT_POLICY" not in os.environ
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    try:
        import xgboost
    except ImportError:
        raise ImportError("this needs the xgboost library: pip install xgboost") from None
    finally:
        if is_unset:
            os.environ.pop("OMP_WAIT_POLICY", None)
    if tuple(map(int, re.findall(r"\d+", xgboost.__version__)[:2])) < _OLDEST:
        raise ImportError(
            f"this needs xgboost {_OLDEST[0]}.{_OLDEST[1]} or later, but {xgboost.__version__} is "
            "installed: pip install --upgrade xgboost"
        )
    return xgboost


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _after_fork() -> None:
    """A fork copies OpenMP's record of its threads but not the threads, so a team of two would hang."""
    global _is_forked
    if sys.modules.get("xgboost"):  # unpickling a model starts its threads too
        _is_forked = True
        _openmp().limit(limits=1)  # for what the library does unasked


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def limited_threads(most: int) -> Iterator[None]:
    """Limit this thread's calls of a trained booster. Threads share it, so it can't hold the count."""
    _imported()
    with _openmp().limit(limits=1 if _is_forked else most):
        yield


@contextmanager
def library() -> Iterator[Any]:
    """The xgboost module, with its errors turned into ours."""
    xgboost = _imported()
    try:
        yield xgboost
    except xgboost.core.XGBoostError as error:
        message = re.sub(r"^\[[\d:]+\] \S+ ", "", str(error).partition("Stack trace")[0])
        raise ValueError(f"xgboost: {' '.join(message.split())}") from None
