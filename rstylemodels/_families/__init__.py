"""Families, with their links and variance functions."""

# These register themselves, so that ``family="poisson"`` finds them.
from rstylemodels._families import binomial, gamma, gaussian, inverse_gaussian, poisson, quasi

__all__ = ["binomial", "gamma", "gaussian", "inverse_gaussian", "poisson", "quasi"]
