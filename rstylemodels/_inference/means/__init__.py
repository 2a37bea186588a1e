"""Estimated marginal means and their contrasts (Searle, Speed and Milliken 1980)."""
