"""What an additive model's residuals should look like (Augustin et al. 2012, CSDA 56, 2404-2409)."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rstylemodels._base.arrays import FloatArray
from rstylemodels._core.response import Response
from rstylemodels._core.training import required
from rstylemodels._models.additive.model import GAM
from rstylemodels._r.stream import Stream, drawing_from
from rstylemodels._runtime.memory import require_memory


def simulated_residuals(model: GAM, kind: str, count: int) -> FloatArray | None:
    """A sorted row for each of `count` simulations, or by default of enough for their mean.

    They have a stream of their own, so that a plot changes no later draw.
    """
    family, response = model.family, model.response[model.positive_weight]
    if not family.can_simulate(response.weights):
        return None
    count = count or int(np.clip(100_000 // len(response), 2, 50))
    require_memory(20 * count * len(response), f"{count} simulations")
    weights, eta = (
        np.tile(response.weights, count),
        np.tile(model.eta[model.positive_weight], count),
    )
    spreads = np.ones(len(eta)) if family.weights_are_frequencies else weights
    with drawing_from(Stream(1)):
        y = family.simulate(family.link_function.linkinv(eta), spreads, model.sig2)
    residuals = replace(required(model.training), response=Response(y, weights), eta=eta).residuals(
        kind
    )
    return np.sort(residuals.reshape(count, -1), axis=1)
