"""Fits and predictions on Dask frames. Each pass runs the in-memory code on every partition."""
