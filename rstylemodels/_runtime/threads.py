"""Spread work over the cores. Results come back in order, so the thread count never shows."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from rstylemodels._base.settings import settings
from rstylemodels._runtime.progress import advance, count_in, stop_when

T = TypeVar("T")
R = TypeVar("R")

_BLOCK_CELLS = 1 << 19
_local = threading.local()


def thread_count() -> int:
    """How many threads the caller may use: one, if it is itself a worker."""
    if getattr(_local, "is_worker", False):
        return 1
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return getattr(_local, "limit", None) or settings.threads or available or 1


@contextmanager
def at_most(count: int | None) -> Iterator[None]:
    """Override the `threads` option for this thread's work, if `count` is given."""
    before, _local.limit = getattr(_local, "limit", None), count
    try:
        yield
    finally:
        _local.limit = before


class _SerialBlas:
    """BLAS's own threads only compete with ours. The limit holds while any fit is running."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users: list[int] = []  # the thread of each fit that is running
        self.limit: Any = None

    @functools.cached_property
    def controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def __call__(self) -> Iterator[None]:
        user = threading.get_ident()
        with self.lock:
            if self.limit is None:
                self.limit = self.controller.limit(limits=1)
            self.users.append(user)
        try:
            yield
        finally:
            with self.lock:
                self.users.remove(user)
                self._restore_if_unused()

    def _restore_if_unused(self) -> None:
        if self.limit is not None and not self.users:
            self.limit.restore_original_limits()
            self.limit = None

    def after_fork_in_child(self) -> None:
        """Only the thread that forked lives on, so the others' fits will never end."""
        self.users = [user for user in self.users if user == threading.get_ident()]
        self.lock.release()
        self._restore_if_unused()


serial_blas = _SerialBlas()
if sys.platform != "win32":
    os.register_at_fork(
        before=serial_blas.lock.acquire,
        after_in_parent=serial_blas.lock.release,
        after_in_child=serial_blas.after_fork_in_child,
    )


def parallel_map(
    function: Callable[[T], R],
    items: Sequence[T],
    unit: str = "blocks",
    most_threads: int | None = None,
) -> Iterator[R]:
    """`map` on threads. Few results are in flight at once, which bounds memory and Ctrl-C."""
    workers = min(thread_count(), len(items), most_threads or len(items)) if len(items) > 1 else 1
    count_in(unit, len(items))
    # Work in a unit of its own can be long, and the main thread must stay free to hear Ctrl-C.
    inline = workers < 2 and (unit == "blocks" or not items or getattr(_local, "is_worker", False))
    results = map(function, items) if inline else _threaded(function, items, workers)
    for result in results:
        advance(unit)
        yield result


def _threaded(function: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    error_handling: Any = np.geterr()
    cancelled = threading.Event()

    def start_worker() -> None:
        _local.is_worker = True
        stop_when(cancelled)

    def run(item: T) -> R:
        with np.errstate(**error_handling):
            return function(item)

    pool = ThreadPoolExecutor(workers, initializer=start_worker)
    pending: deque[Future[R]] = deque()
    with serial_blas():
        try:
            for item in items:
                pending.append(pool.submit(run, item))
                if len(pending) > 2 * workers:
                    yield _awaited(pending.popleft())
            while pending:
                yield _awaited(pending.popleft())
        finally:
            cancelled.set()
            pool.shutdown(wait=False, cancel_futures=True)


def _awaited(future: Future[R]) -> R:
    """Wait in slices, since on Windows an endless wait doesn't hear Ctrl-C."""
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()


def row_blocks(row_count: int, column_count: int, fewest: int = 1024) -> list[slice]:
    """Split the rows of a matrix into even blocks that stay in cache."""
    size = max(_BLOCK_CELLS // (column_count + 8), fewest)
    count = max(-(-row_count // size), 1)
    edges = [row_count * i // count for i in range(count + 1)]
    return list(map(slice, edges, edges[1:]))
