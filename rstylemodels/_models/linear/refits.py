"""Many nearby glm fits at once: other columns, a coefficient held fixed, or some rows left out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rstylemodels._base.arrays import BoolArray, FloatArray, IntArray
from rstylemodels._core.response import Response
from rstylemodels._families.families import Family
from rstylemodels._runtime.threads import parallel_map, row_blocks
from rstylemodels._solvers.blocks import Held
from rstylemodels._solvers.irls import Control, deviance_floor, has_converged, irls, working_values

_BATCH_CELLS = 1 << 19
_MOST_STEPS = 12


class Problems(NamedTuple):
    """A row for each fit."""

    columns: IntArray
    start: FloatArray  # the coefficients of those columns
    free: BoolArray  # the others keep their starting values
    left_out: IntArray | None = None  # a fold

    def take(self, which: IntArray | slice) -> Problems:
        left_out = None if self.left_out is None else self.left_out[which]
        return Problems(self.columns[which], self.start[which], self.free[which], left_out)


@dataclass(frozen=True, eq=False)
class Refitter:
    x: FloatArray  # transposed
    family: Family
    response: Response
    offset: FloatArray | None
    control: Control
    folds: IntArray | None = None

    def fit(self, problems: Problems) -> tuple[FloatArray, FloatArray]:
        """The coefficients and the deviance of each problem; NaN where no valid fit exists."""
        count, width = problems.columns.shape
        size = max(_BATCH_CELLS // ((width + 8) * len(self.response)), 1)
        batches = [problems.take(slice(i, i + size)) for i in range(0, count, size)]
        with np.errstate(all="ignore"):
            results = list(parallel_map(self._fit_batch, batches))
        coefficients, deviances = map(np.concatenate, zip(*results, strict=True))
        return coefficients, deviances

    def _fit_batch(self, problems: Problems) -> tuple[FloatArray, FloatArray]:
        """Fisher scoring from the given starts. Any that doesn't settle begins again as glm does."""
        problems = problems._replace(start=problems.start.copy())
        count = len(problems.start)
        deviances = np.full(count, np.nan)
        last = np.full(count, np.inf)
        active = np.arange(count)
        # A clipped deviance can't tell whether a step gains.
        is_clipped = self.family.clips_zeros and not self.response.y.all()
        for _ in range(0 if is_clipped else _MOST_STEPS):
            deviance, step, gain = self._scoring_step(problems.take(active))
            problems.start[active] += step
            improving = (deviance < last[active]) & (gain >= 0)
            floor = deviance_floor(self.family, self.response, deviance)
            settled = improving & has_converged(
                deviance, deviance - gain, self.control.epsilon, floor
            )
            deviances[active[settled]] = (deviance - gain)[settled]
            last[active] = deviance
            if not len(active := active[improving & ~settled]):
                break
        for i in np.flatnonzero(np.isnan(deviances)):
            deviances[i] = self._fit_afresh(problems.take(slice(i, i + 1)))
        return problems.start, deviances

    def _scoring_step(self, problems: Problems) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The deviances now, the next steps, and what those should take off the deviances."""
        count, width = problems.columns.shape
        blocks = row_blocks(len(self.response), count * width)
        sums = zip(*(self._sums(problems, rows) for rows in blocks), strict=True)
        deviance, score, information = (np.sum(parts, axis=0) for parts in sums)
        free = problems.free
        diagonal = np.arange(width)
        score *= free
        information *= free[:, :, None] & free[:, None, :]
        pivots = information[:, diagonal, diagonal]
        information[:, diagonal, diagonal] = np.where(pivots > 0, pivots * (1 + 1e-14), 1)
        step = np.linalg.solve(information, score[..., None])[..., 0]
        step = np.where(free, step, 0)
        return deviance, step, np.sum(step * score, axis=1)

    def _sums(self, problems: Problems, rows: slice) -> tuple[FloatArray, FloatArray, FloatArray]:
        family = self.family
        response = self.response[rows]
        x = self.x[:, rows][problems.columns]
        if self.folds is not None and problems.left_out is not None:
            kept = self.folds[rows] != problems.left_out[:, None]
            response = replace(response, weights=response.weights * kept)
        eta = (problems.start[:, None] @ x)[:, 0]
        if self.offset is not None:
            eta += self.offset[rows]
        link, variance = family.link_function, family.variance_function
        mu = link.linkinv(eta)
        deviance = family.deviances(response, mu).sum(axis=1)
        if not (link.allows(eta) and variance.allows(mu)):
            valid = [link.allows(e) and variance.allows(m) for e, m in zip(eta, mu, strict=True)]
            deviance = np.where(valid, deviance, np.inf)
        residuals, weights = working_values(family, response, eta, mu)
        score = (x @ (residuals * weights)[..., None])[..., 0]
        x *= np.sqrt(weights)[:, None]
        return deviance, score, x @ x.transpose(0, 2, 1)

    def _fit_afresh(self, problem: Problems) -> float:
        """Write one problem's coefficients in the place of its start, and give its deviance."""
        [columns], [coefficients], [free] = problem.columns, problem.start, problem.free
        rows = slice(None) if problem.left_out is None else self.folds != problem.left_out[0]
        offset = coefficients[~free] @ self.x[columns[~free]]
        offset = offset if self.offset is None else offset + self.offset
        source = Held(self.x[columns[free]][:, rows])
        try:
            fit = irls(source, self.family, self.response[rows], offset[rows], self.control)
        except ValueError:
            coefficients[:] = np.nan
            return np.nan
        coefficients[free] = fit.coefficients
        return fit.deviance
