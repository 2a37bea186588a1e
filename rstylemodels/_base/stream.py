"""R's default random stream: Mersenne Twister, inversion and rejection sampling."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from scipy.special import ndtri

from rstylemodels._base.arrays import FloatArray, IntArray
from rstylemodels._base.threads import parallel_map, row_blocks

_COMPILED_FROM = 50_000


class Stream:
    """Draws come in batches, but never consume more of the stream than R would."""

    def __init__(self, seed: int | None = None) -> None:
        self._twister = np.random.MT19937()
        if seed is not None:
            self.seed(seed)

    def seed(self, seed: int) -> None:
        words = []
        for _ in range(51 + 624):  # a congruential generator fills the state, after a warm-up
            seed = (69069 * seed + 1) & 0xFFFFFFFF
            words.append(seed)
        self._set(words[51:], 624)

    def _set(self, words: Any, position: int) -> None:
        self._twister.state = {"bit_generator": "MT19937", "state": {"key": words, "pos": position}}

    @contextmanager
    def lent(self) -> Iterator[IntArray]:
        """The twister's words and then its position, for compiled code to draw from."""
        with self._twister.lock:
            inner: Any = self._twister.state["state"]
            state = np.append(inner["key"], inner["pos"]).astype(np.int64)
            yield state
            self._set(state[:624].tolist(), int(state[624]))

    def uniform(self, count: int) -> FloatArray:
        return _as_uniform(self._twister.random_raw(count).view(np.int64))

    def normal(self, count: int) -> FloatArray:
        pairs, out = (
            self._twister.random_raw(2 * count).view(np.int64).reshape(count, 2),
            np.empty(count),
        )

        def invert(rows: slice) -> None:
            coarse, fine = pairs[rows].T
            ndtri(((coarse >> 5) + _as_uniform(fine)) / 2**27, out=out[rows])

        list(parallel_map(invert, row_blocks(count, 2)))
        return out

    def integers(self, bound: int, count: int) -> IntArray:
        """`count` independent draws from 0 to `bound` - 1."""
        batches: list[IntArray] = [np.empty(0, dtype=np.int64)]
        while count:
            candidates = self._candidates(bound, count)
            batches.append(candidates[candidates < bound])
            count -= len(batches[-1])
        return np.concatenate(batches)

    def distinct_integers(self, bound: int, count: int) -> IntArray:
        """`count` different draws from 0 to `bound` - 1."""
        if bound > 10**7 and count <= bound / 2:
            return self._without_repeats(bound, count)
        is_long = count >= _COMPILED_FROM
        take = _compiled_take() if is_long else _take
        shifts: Any = np.zeros(bound, dtype=np.int64) if is_long else defaultdict(int)
        drawn, last = np.empty(count, dtype=np.int64), bound - count
        while missing := bound - last:
            with_as_many_bits = bound - (1 << (bound - 1).bit_length() >> 1)
            places = self._candidates(bound, min(missing, with_as_many_bits))
            bound = take(places if is_long else places.tolist(), bound, shifts, drawn[-missing:])
        return drawn

    def _without_repeats(self, bound: int, count: int) -> IntArray:
        drawn: dict[int, None] = {}
        while missing := count - len(drawn):
            drawn.update(dict.fromkeys(self.integers(bound, missing).tolist()))
        return np.array(list(drawn), dtype=np.int64)

    def _candidates(self, bound: int, count: int) -> IntArray:
        """Numbers below the power of two that covers `bound`, 16 bits from each draw."""
        bits = (bound - 1).bit_length()
        pieces = self._twister.random_raw(count * (bits // 16 + 1)).astype(np.int64) >> 16
        value = np.zeros(count, dtype=np.int64)
        for piece in pieces.reshape(count, -1).T:
            value = value << 16 | piece
        return value & ((1 << bits) - 1)

    def weighted_integers(self, weights: FloatArray, count: int, replace: bool) -> IntArray:
        chances = weights / np.cumsum(weights)[-1]
        if replace and np.count_nonzero(len(chances) * chances > 0.1) > 200:
            share, alias = _alias_table(chances)
            slots = (self.integers(len(chances), 1)[0] for _ in range(count))
            return np.array([k if self.uniform(1)[0] < share[k] else alias[k] for k in slots], int)
        draws = self.uniform(count)
        order = _descending_heap_order(chances.tolist())
        chances = chances[order]
        if replace:
            return order[np.searchsorted(np.cumsum(chances)[:-1], draws)]
        picked, remaining = np.empty(count, dtype=np.int64), 1.0
        for i, draw in enumerate(draws):
            at = np.searchsorted(np.cumsum(chances)[:-1], remaining * draw)
            picked[i], remaining = order[at], remaining - chances[at]
            order, chances = np.delete(order, at), np.delete(chances, at)
        return picked


def _as_uniform(words: IntArray) -> FloatArray:
    return np.maximum(words * 2.0**-32, 0.5 / (2.0**32 - 1))


def _take(places: Any, bound: int, shifts: Any, drawn: IntArray) -> int:
    """Draw from an urn that holds ``i + shifts[i]`` at each place below `bound`. Gives its new size."""
    size = bound
    for place in places:
        if place < size:
            drawn[bound - size] = place + shifts[place]
            size -= 1
            shifts[place] = size + shifts[size] - place
    return size


@functools.cache
def _compiled_take() -> Callable[..., int]:
    from rstylemodels._base.jit import kernel  # numba is slow to load, so only long draws do

    return kernel(_take)


def _descending_heap_order(keys: list[float]) -> IntArray:
    """Heapsort isn't stable, and R's draws depend on where it leaves equal probabilities."""
    heap = list(range(len(keys)))

    def sink(item: int, at: int, size: int) -> None:
        while (child := 2 * at + 1) < size:
            child += child + 1 < size and keys[heap[child]] > keys[heap[child + 1]]
            if keys[item] <= keys[heap[child]]:
                break
            heap[at], at = heap[child], child
        heap[at] = item

    for at in reversed(range(len(heap) // 2)):
        sink(heap[at], at, len(heap))
    for size in reversed(range(1, len(heap))):
        last, heap[size] = heap[size], heap[0]
        sink(last, 0, size)
    return np.array(heap, dtype=np.int64)


def _alias_table(chances: FloatArray) -> tuple[FloatArray, IntArray]:
    """Walker's alias method (Ripley 1987, Stochastic Simulation, algorithm 3.13)."""
    size = len(chances)
    share = chances * size
    poor, rich = np.flatnonzero(share < 1), np.flatnonzero(share >= 1)
    queue, donor = np.concatenate([poor, rich[::-1]]), len(poor)
    alias = np.arange(size)
    for taker in queue[:-1] if len(poor) else ():
        if donor == size:
            break
        alias[taker] = queue[donor]
        share[queue[donor]] += share[taker] - 1
        donor += int(share[queue[donor]] < 1)
    return share, alias


_current = ContextVar("stream", default=Stream())  # noqa: B039  (sharing the default is the point)
current_stream = _current.get


@contextmanager
def drawing_from(stream: Stream) -> Iterator[None]:
    """Give this thread a stream of its own for a while."""
    token = _current.set(stream)
    try:
        yield
    finally:
        _current.reset(token)
