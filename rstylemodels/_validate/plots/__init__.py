"""Plots of scores, tuning and effects."""
