"""Spread jobs over any `concurrent.futures.Executor`, in chunks."""

from __future__ import annotations

import functools
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from typing import Any, TypeVar

from rstylemodels._base.default_contrasts import default_contrasts, using_contrasts
from rstylemodels._base.errors import collecting_warnings, counted, warn
from rstylemodels._runtime.progress import advance, count_in
from rstylemodels._runtime.threads import parallel_map

T = TypeVar("T")
R = TypeVar("R")
_Results = list[tuple[Any, list[str]]]  # each job's result and its warnings

_MOST_CHUNKS = 64  # the data travels with each chunk, and an executor doesn't tell its size


def map_on_executor(
    function: Callable[[T], R], items: Sequence[T], unit: str, executor: Executor | None
) -> Iterator[R]:
    """`parallel_map` on `executor`, if there is one. `function` must have no side effects."""
    if executor is None:
        return parallel_map(function, items, unit)
    if not isinstance(executor, Executor):
        raise TypeError(
            "executor must be a concurrent.futures.Executor, such as ProcessPoolExecutor() or a Dask "
            f"client's get_executor(), not {type(executor).__name__}."
        )
    return _in_chunks(function, items, unit, executor)


def _in_chunks(
    function: Callable[[T], R], items: Sequence[T], unit: str, executor: Executor
) -> Iterator[R]:
    count_in(unit, len(items))
    size = max(-(-len(items) // _MOST_CHUNKS), 1)
    chunks = [range(len(items))[start : start + size] for start in range(0, len(items), size)]
    done = 0
    try:
        for results in executor.map(_Jobs(function, items, default_contrasts()), chunks):
            for result, warnings in results:
                for message in warnings:
                    warn(message)
                advance(unit)
                done += 1
                yield result
    except BrokenExecutor:  # a process pool doesn't outlive any of its workers
        left = counted(len(items) - done, "job")
        warn(f"the executor lost a worker and stopped, leaving {left} to run here.")
        yield from parallel_map(function, items[done:], unit)


class _Jobs:
    """Runs the jobs of a chunk. It is pickled only if it has to leave the process, and then once."""

    def __init__(
        self, function: Callable[[Any], Any], items: Sequence[Any], contrasts: Sequence[str]
    ) -> None:
        self.function = function
        self.items = items
        self.contrasts = contrasts  # another process has options of its own

    def __call__(self, chunk: range) -> _Results:
        # On one of our own worker threads, so that it runs just as it would without an executor.
        return list(parallel_map(self._run, chunk, "jobs", most_threads=1))

    def _run(self, number: int) -> tuple[Any, list[str]]:
        with collecting_warnings() as warnings, using_contrasts(self.contrasts):
            return self.function(self.items[number]), warnings

    @functools.cached_property
    def _pickled(self) -> bytes:
        import cloudpickle  # unlike pickle, it takes lambdas and closures

        try:
            return cloudpickle.dumps((self.function, self.items, self.contrasts))
        except (TypeError, pickle.PicklingError) as error:
            raise TypeError(
                f"an argument can't be sent to the executor's workers: {error}."
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (_run_pickled, self._pickled)


def _run_pickled(jobs: bytes, chunk: range) -> _Results:
    return _Jobs(*pickle.loads(jobs))(chunk)
