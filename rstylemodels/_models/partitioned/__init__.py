"""Regressions on a Dask frame."""
