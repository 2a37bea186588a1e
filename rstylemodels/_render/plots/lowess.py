"""Robust locally linear smoothing (Cleveland 1979, JASA 74, 829-836)."""

from __future__ import annotations

import numpy as np

from rstylemodels._base.arrays import FloatArray

# Chebyshev's points. Twelve determine a tricube weight, of degree 9, times a square.
_NODES = np.cos(np.pi * (np.arange(12) + 0.5) / 12)
_MOMENTS_TO_MASSES = np.linalg.inv(np.vander(_NODES, increasing=True))


def lowess(x: FloatArray, y: FloatArray, span: float, iterations: int) -> FloatArray:
    """The corners of R's ``lowess`` curve, which is straight within 1% of the range."""
    order = np.argsort(x)
    x, y = x[order], y[order]
    fits = _LocalFits(x, int(np.clip(span * len(x) + 1e-7, min(2, len(x)), len(x))))
    heights = fits.heights(y, np.ones(len(x)))
    for _ in range(iterations):
        errors = np.abs(y - np.interp(x, fits.centres, heights))
        if (cutoff := 6 * np.median(errors)) <= 1e-10 * np.ptp(y):
            break  # most rows are fitted exactly, so rounding would choose the robustness weights
        heights = fits.heights(y, np.maximum(1 - (errors / cutoff) ** 2, 0) ** 2)
    return np.array([fits.centres, heights])


class _LocalFits:
    """A weighted line about each centre, for the cost of one pass over the sorted rows.

    The centres and the ends of their windows cut the rows into runs. Within a run every window's
    weight is a polynomial, so masses at twelve nodes with the run's moments stand for it exactly.
    """

    def __init__(self, x: FloatArray, neighbours: int) -> None:
        self._rows = _centre_rows(x)
        self._least_sd = 0.001 * (x[-1] - x[0])
        self.centres = centres = x[self._rows]
        radii = _radii(x, centres, neighbours)
        cuts = x.searchsorted([centres - radii, centres]), x.searchsorted(centres + radii, "right")
        self._starts = np.setdiff1d(np.append(*cuts), len(x))
        counts = np.diff(self._starts, append=len(x))
        low = x[self._starts]
        half = (x[self._starts + counts - 1] - low) / 2
        self._places = (x - low.repeat(counts)) / np.where(half, half, 1).repeat(counts) - 1
        self._offsets = low.repeat(len(_NODES)) - centres[:, None]
        self._offsets += np.outer(half, 1 + _NODES).ravel()
        far = np.abs(self._offsets) / np.where(radii, radii, 1e-9 * self._least_sd or 1)[:, None]
        near = np.maximum(1 - far * far * far, 0)
        self._weights = near * near * near

    def heights(self, y: FloatArray, robustness: FloatArray) -> FloatArray:
        masses = self._masses(np.array([robustness, robustness * y]))
        by_offset = self._weights * self._offsets
        (total, sum_y), (sum_x, sum_xy) = masses @ self._weights.T, masses @ by_offset.T
        with np.errstate(all="ignore"):
            mean_x, mean_y = sum_x / total, sum_y / total
            variance = (by_offset * self._offsets) @ masses[0] / total - mean_x**2
            slope = (sum_xy / total - mean_x * mean_y) / variance
            level = mean_y - mean_x * np.where(variance > self._least_sd**2, slope, 0)
        return np.where(total > 1e-9, level, y[self._rows])

    def _masses(self, values: FloatArray) -> FloatArray:
        moments = []
        for _ in _NODES:
            moments.append(np.add.reduceat(values, self._starts, axis=1))
            values *= self._places
        return np.reshape(np.stack(moments, axis=2) @ _MOMENTS_TO_MASSES, (len(values), -1))


def _centre_rows(x: FloatArray) -> list[int]:
    """Each is the last row within 1% of the range of the one before, or else the next value."""
    rows, step = [0], 0.01 * (x[-1] - x[0])
    while (here := x[rows[-1]]) < x[-1]:
        following, beyond = x.searchsorted([here, here + step], "right")
        rows.append(max(following, beyond - 1))
    return rows


def _radii(x: FloatArray, centres: FloatArray, neighbours: int) -> FloatArray:
    """The distance from each centre to the last of its nearest rows."""
    lows, highs = x[: len(x) - neighbours + 1], x[neighbours - 1 :]
    first = ((lows + highs) / 2).searchsorted(centres)
    windows = np.clip([first - 1, first], 0, len(lows) - 1)
    return np.asarray(np.maximum(centres - lows[windows], highs[windows] - centres).min(axis=0))
