"""Judging and tuning any model. Nothing here knows a family."""
