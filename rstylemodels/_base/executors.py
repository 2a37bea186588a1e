"""Spread jobs over any `concurrent.futures.Executor`, sending the data to each worker once.

An executor can't be told which worker to use. So a job travels as a token and a number, and a worker
that doesn't know the token says so. A courier then brings it the parcel: the function, with the data
that it closes over. A worker that replaces a lost one is served in the same way.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import os
import pickle
import platform
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from rstylemodels._base.errors import counted, overhearing, warn
from rstylemodels._base.progress import advance, count_in
from rstylemodels._base.threads import parallel_map

T = TypeVar("T")
R = TypeVar("R")

_AHEAD = 512  # jobs in flight: enough to fill a cluster, and a bound on the results that wait
_PIECE = 1 << 28  # bytes; one of Dask's messages can't pass 2 GB


def spread(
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
    return _in_order(lambda number: function(items[number]), len(items), unit, executor)


def _in_order(job: Callable[[int], R], count: int, unit: str, executor: Executor) -> Iterator[R]:
    count_in(unit, count)
    is_dask = type(executor).__module__.startswith("distributed.")
    done = 0
    try:
        with ExitStack() as cleanup:
            courier = (_DaskCourier if is_dask else _Courier)(job, executor, cleanup)
            for result, warnings in courier.results(count):
                for message in warnings:
                    warn(message)
                advance(unit)
                done += 1
                yield result
    except BrokenExecutor:  # a process pool doesn't outlive any of its workers
        warn(
            f"the executor lost a worker and stopped, leaving {counted(count - done, 'job')} to run here."
        )
        yield from parallel_map(job, range(done, count), unit)


class _Lacking(NamedTuple):
    """A worker's answer when it doesn't have the parcel."""

    worker: str
    ticket: int


class _Courier:
    """Leaves the parcel in a private file. A worker on another machine gets it with a job."""

    def __init__(self, job: Callable[[int], Any], executor: Executor, cleanup: ExitStack) -> None:
        self.job, self.executor, self.cleanup = job, executor, cleanup
        self.token, self.tickets = uuid.uuid4().hex, itertools.count()
        self.running: dict[Future[Any], int] = {}
        self.served: dict[str, int] = {}  # the ticket at which each worker was last sent the parcel
        self.file: _File | None = None
        self.filed_at = 0
        _jobs[self.token] = job  # threads find it here, so for them nothing is pickled
        cleanup.callback(self.stop)

    def stop(self) -> None:
        for future in self.running:
            future.cancel()
        _forget(self.token)

    @functools.cached_property
    def parcel(self) -> bytes:
        import cloudpickle

        try:
            return cloudpickle.dumps(self.job)
        except (TypeError, pickle.PicklingError) as error:
            raise TypeError(
                f"an argument can't be sent to the executor's workers: {error}."
            ) from None

    def results(self, count: int) -> Iterator[tuple[Any, list[str]]]:
        finished: dict[int, Future[Any]] = {}
        waiting = iter(range(count))
        for number in range(count):
            for new in itertools.islice(waiting, 1 if number else _AHEAD):
                self.submit(new)
            while number not in finished:
                finished |= self._collect()
            yield finished.pop(number).result()

    def _collect(self) -> dict[int, Future[Any]]:
        """The jobs that end within a moment, so that Ctrl-C is heard. Those turned away go again."""
        ended = wait(self.running, 0.2, FIRST_COMPLETED).done
        futures = {self.running.pop(future): future for future in ended}
        lacking = {
            number: futures.pop(number).result()
            for number in sorted(futures)
            if not futures[number].exception() and isinstance(futures[number].result(), _Lacking)
        }
        if lacking:
            self.answer(lacking)
        return futures

    def submit(self, number: int, parcel: bytes | None = None) -> None:
        order = self.token, next(self.tickets), number, parcel or self.file
        self.running[self.executor.submit(_attempt, self.worker_name, *order)] = number

    @staticmethod
    def worker_name() -> str:
        return f"{platform.node()}:{os.getpid()}"

    def is_news(self, lack: _Lacking) -> bool:
        """A job that left before the parcel did says nothing about whether it arrived."""
        return lack.ticket > self.served.get(lack.worker, -1)

    def answer(self, lacking: dict[int, _Lacking]) -> None:
        if self.file is None:
            folder = self.cleanup.enter_context(
                tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            )
            self.file, self.filed_at = _File.of(self.parcel, Path(folder)), next(self.tickets)
        for number, lack in lacking.items():
            carries = lack.ticket > self.filed_at and self.is_news(lack)
            if carries:
                self.served[lack.worker] = next(self.tickets)
            self.submit(number, self.parcel if carries else None)


class _DaskCourier(_Courier):
    """Dask's client can reach a worker by its address."""

    def __init__(self, job: Callable[[int], Any], executor: Any, cleanup: ExitStack) -> None:
        self.client = executor._client
        self.failures: dict[str, Exception] = {}
        super().__init__(job, executor, cleanup)

    def stop(self) -> None:
        super().stop()
        if self.served and self.client.status == "running":
            self.client.run(_forget, self.token, on_error="ignore")

    @staticmethod
    def worker_name() -> str:
        from distributed import get_worker

        return get_worker().address

    def answer(self, lacking: dict[int, _Lacking]) -> None:
        workers = list({lack.worker for lack in lacking.values() if self.is_news(lack)})
        for worker in self.failures.keys() & workers:  # it answers, so that was no lost worker
            raise self.failures[worker]
        self.served |= dict.fromkeys(workers, next(self.tickets))
        starts = range(0, len(self.parcel), _PIECE)
        for start in starts if workers else ():
            piece = self.parcel[start : start + _PIECE]
            replies = self.client.run(
                _receive, self.token, start, piece, len(starts), workers=workers, on_error="return"
            )
            self.failures |= {worker: error for worker, error in replies.items() if error}
        for number in lacking:
            self.submit(number)


class _File(NamedTuple):
    path: Path
    digest: bytes  # on another machine, a file of that name would be someone else's

    @classmethod
    def of(cls, parcel: bytes, folder: Path) -> _File:
        (path := folder / "parcel").write_bytes(parcel)
        return cls(path, hashlib.sha256(parcel).digest())

    def read(self) -> bytes | None:
        try:
            parcel = self.path.read_bytes()
        except OSError:
            return None
        return parcel if hashlib.sha256(parcel).digest() == self.digest else None


# The rest runs on the workers.

_jobs: dict[str, Callable[[int], Any]] = {}  # by token, until forgotten
_latest: dict[str, Callable[[int], Any]] = {}  # a pool's workers can't be told to forget
_pieces: dict[str, dict[int, bytes]] = {}
_arrived: dict[str, bytes] = {}
_unpacking = threading.Lock()


def _receive(token: str, start: int, piece: bytes, count: int) -> None:
    pieces = _pieces.setdefault(token, {})
    pieces[start] = piece
    if len(pieces) == count:
        _arrived[token] = b"".join(piece for _, piece in sorted(_pieces.pop(token).items()))


def _forget(token: str) -> None:
    for store in (_jobs, _pieces, _arrived):
        store.pop(token, None)


def _unpacked(token: str, source: bytes | _File | None) -> Callable[[int], Any] | None:
    with _unpacking:
        if token in _arrived:
            _jobs[token] = pickle.loads(_arrived.pop(token))
        if job := _jobs.get(token) or _latest.get(token):
            return job
        if parcel := source.read() if isinstance(source, _File) else source:
            _latest.clear()
            _latest[token] = pickle.loads(parcel)
        return _latest.get(token)


def _attempt(
    worker_name: Callable[[], str],
    token: str,
    ticket: int,
    number: int,
    source: bytes | _File | None,
) -> tuple[Any, list[str]] | _Lacking:
    if (job := _unpacked(token, source)) is None:
        return _Lacking(worker_name(), ticket)

    def overheard(number: int) -> tuple[Any, list[str]]:
        with overhearing() as warnings:
            return job(number), warnings

    # On one of our own worker threads, so that it runs just as it would without an executor.
    [outcome] = parallel_map(overheard, [number], "jobs")
    return outcome
