"""Smooth terms: what s() asks for, the bases, and their penalties and constraints."""

from rstylemodels._smooths.bases import (  # noqa: F401  (each registers its bases)
    cubic,
    factor_smooth,
    p_spline,
    random_effect,
    thin_plate,
)
