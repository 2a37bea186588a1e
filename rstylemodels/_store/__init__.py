"""Saved models: a zip of JSON and NumPy arrays. docs/saving.md describes the format."""
