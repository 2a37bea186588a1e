"""Families, with their links and variance functions."""
