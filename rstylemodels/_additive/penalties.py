"""The penalties of a model, in coordinates where any smoothing parameters are safe to use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from rstylemodels._additive.layout import Layout
from rstylemodels._additive.matrices import invert, product_traces, traces
from rstylemodels._base.arrays import EPSILON, FloatArray, qr_triangle
from rstylemodels._fit.least_squares import independent_columns, triangular_inverse


@dataclass(frozen=True, eq=False)
class Penalty:
    label: str
    span: slice
    matrix: FloatArray
    fixed: float | None  # its smoothing parameter, unless that is to be estimated


def model_penalties(layout: Layout, given: Any) -> list[Penalty]:
    """As in mgcv, a negative entry of `given` is estimated, and s(sp=) overrides an entry."""
    found = [
        (smooth, span, matrix)
        for smooth, span in zip(layout.smooths, layout.smooth_spans, strict=True)
        for matrix in smooth.penalties
    ]
    values = np.full(len(found), -1.0) if given is None else np.atleast_1d(np.asarray(given, float))
    if values.shape != (len(found),) or not np.isfinite(values).all():
        raise ValueError(
            f"sp needs {len(found)} finite numbers, one for each penalised smooth. "
            "A negative one is estimated."
        )
    penalties = []
    for (smooth, span, matrix), value in zip(found, values.tolist(), strict=True):
        own = smooth.spec.smoothing_parameter
        fixed = own if own is not None else value if value >= 0 else None
        penalties.append(Penalty(smooth.label, span, matrix, fixed))
    return penalties


def starting_parameters(penalties: Sequence[Penalty], information: FloatArray) -> FloatArray:
    """Values at which coefficients have about half a degree of freedom each (?initial.sp).

    `information` is the diagonal of X'WX. The criterion can have several minima, so starting where
    mgcv starts is what finds the one that it finds.
    """
    guesses, shrinkage = np.empty(len(penalties)), np.zeros(len(information))
    for k, penalty in enumerate(penalties):
        diagonal = np.diag(penalty.matrix)
        touched = diagonal > EPSILON**0.8 * diagonal.max()
        guesses[k] = information[penalty.span][touched].mean() / diagonal[touched].mean()
        shrinkage[penalty.span] += guesses[k] * diagonal * touched
    if not (penalised := (shrinkage > 0) & (information > 0)).any():
        return guesses
    ratios, factor = shrinkage[penalised] / information[penalised], 1.0
    while np.mean(1 / (1 + factor * ratios)) > 0.4:
        factor *= 10
    while np.mean(1 / (1 + factor * ratios)) < 0.4:
        factor /= 10
    return guesses * factor


class Coordinates:
    """Working coefficients: first the unpenalised directions, then each smooth's penalised ones.

    The first are made orthonormal over the data, and the rest orthogonal to them. A huge smoothing
    parameter then can't leak into what it doesn't penalise, and a badly scaled column does no harm.
    """

    def __init__(self, layout: Layout, penalties: Sequence[Penalty], triangle: FloatArray) -> None:
        identity = np.eye(layout.width)
        free, ranges, groups = [identity[:, : layout.plan.width]], [], []
        for smooth, span in zip(layout.smooths, layout.smooth_spans, strict=True):
            own = [k for k, p in enumerate(penalties) if p.span == span and p.fixed != 0]
            total = sum(penalties[k].matrix / np.linalg.norm(penalties[k].matrix) for k in own)
            vectors = np.linalg.eigh(total)[1] if own else np.eye(smooth.width)
            unpenalised = smooth.null_dimension if own else smooth.width
            free.append(identity[:, span] @ vectors[:, :unpenalised])
            ranges.append(identity[:, span] @ vectors[:, unpenalised:])
            groups.append((own, vectors[:, unpenalised:]))
        self._whiten(np.hstack(free), np.hstack([identity[:, :0], *ranges]), triangle)
        self.groups: list[tuple[slice, list[int], FloatArray]] = []
        stop = self.free_count
        for own, vectors in groups:
            if own:
                matrices = np.array([vectors.T @ penalties[k].matrix @ vectors for k in own])
                self.groups.append((slice(stop, stop := stop + vectors.shape[1]), own, matrices))

    def _whiten(self, free: FloatArray, penalised: FloatArray, triangle: FloatArray) -> None:
        rotated = qr_triangle(triangle @ np.hstack([free, penalised]))
        kept, reduced = independent_columns(rotated, free.shape[1], 1e-7)
        count = self.free_count = len(kept)
        upper, overlap = (
            reduced[:count, :count],
            reduced[:count, reduced.shape[1] - penalised.shape[1] :],
        )
        self.from_model = np.vstack([upper @ free[:, kept].T + overlap @ penalised.T, penalised.T])
        if count:
            penalised = penalised - free[:, kept] @ solve_triangular(upper, overlap)
        self.to_model = np.hstack([free[:, kept] @ triangular_inverse(upper), penalised])
        self.log_jacobian = -float(np.log(np.abs(np.diag(upper))).sum())

    @property
    def width(self) -> int:
        return self.to_model.shape[1]

    def scaled(self, parameters: FloatArray) -> FloatArray:
        """Each penalty times its smoothing parameter, as a stack of full matrices."""
        stack = np.zeros((len(parameters), self.width, self.width))
        for span, own, matrices in self.groups:
            stack[own, span, span] = parameters[own, None, None] * matrices
        return stack

    def log_determinant(self, scaled: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        """Of the total penalty over its range, with derivatives by the log parameters."""
        block = scaled[:, self.free_count :, self.free_count :]
        inverse, value = invert(block.sum(axis=0))
        shares = inverse @ block
        gradient = traces(shares)
        return value, gradient, np.diag(gradient) - product_traces(shares, shares)
