"""Elastic-net paths."""
