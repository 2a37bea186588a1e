"""Whole documents: models side by side, and a page about one model."""
