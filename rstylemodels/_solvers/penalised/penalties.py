"""The penalties of a model, and the smoothing parameters that multiply them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rstylemodels._base.arrays import EPSILON, FloatArray, IntArray


@dataclass(frozen=True, eq=False)
class Penalty:
    label: str
    span: slice
    matrix: FloatArray
    scale: float  # of `matrix`, against the basis's own measure of wiggliness
    parameter: int  # which smoothing parameter it has


@dataclass(frozen=True, eq=False)
class Penalties:
    items: tuple[Penalty, ...]
    given: FloatArray  # each smoothing parameter; a negative one is estimated

    @property
    def free(self) -> IntArray:
        return np.flatnonzero(self.given < 0)

    @property
    def owners(self) -> list[int]:
        return [penalty.parameter for penalty in self.items]

    @property
    def first_of_each(self) -> list[Penalty]:
        """A smoothing parameter is named after its first penalty."""
        return [self.items[self.owners.index(k)] for k in range(len(self.given))]

    def stack(self, parameters: FloatArray, width: int) -> FloatArray:
        """For each smoothing parameter, the matrix that it adds to the information."""
        stack = np.zeros((len(parameters), width, width))
        for item in self.items:
            stack[item.parameter, item.span, item.span] = parameters[item.parameter] * item.matrix
        return stack

    def starting_position(self, information: FloatArray) -> FloatArray:
        """The logs of the free smoothing parameters at which coefficients have about half a degree
        of freedom each (?initial.sp). `information` is the diagonal of X'WX.

        The criterion can have several minima, so starting where mgcv starts finds the same one.
        """
        starts = np.empty(len(self.items))
        total = np.zeros(len(information))
        for k, penalty in enumerate(self.items):
            diagonal = np.diag(penalty.matrix)
            touched = diagonal > EPSILON**0.8 * diagonal.max()
            starts[k] = (information[penalty.span][touched].mean() or 1) / diagonal[touched].mean()
            total[penalty.span] += starts[k] * diagonal * touched
        if (penalised := (total > 0) & (information > 0)).any():
            starts *= _common_factor(total[penalised] / information[penalised])
        owners = np.array(self.owners, dtype=int)
        return (np.bincount(owners, np.log(starts)) / np.bincount(owners))[self.free]


def _common_factor(ratios: FloatArray) -> float:
    """The largest power of ten that leaves the coefficients a mean edf of 0.4 or more."""
    factor = 1.0
    while np.mean(1 / (1 + factor * ratios)) > 0.4:
        factor *= 10
    while np.mean(1 / (1 + factor * ratios)) < 0.4:
        factor /= 10
    return factor
